# Tests every change, and drafts a release from a tag.
# Deploys main once the repository has the variables that docs/tasks/aws.md lists.
name: pipeline

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        # Node 20 is past its end of life. It stays here for as long as the AWS SDK in package-lock.json runs on it.
        node: ["20.19", "22", "24"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
      - uses: mamba-org/setup-micromamba@v3
      - name: Run every check, as root for the test cluster
        run: sudo env "PATH=$PATH" .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker build --tag unstick .
      - name: Start it as the chart does
        run: docker run --rm --read-only --cap-drop ALL --network none unstick crd

  release:
    if: github.ref_type == 'tag'
    needs: [test, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    defaults:
      run:
        shell: bash
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: "24"
      - uses: azure/setup-helm@v5
      - uses: docker/setup-buildx-action@v4
      - run: npm ci

      - name: Name the image
        run: echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"

      # First, because it refuses a tag that is not the package's version.
      - name: Build the files
        run: npm run release -- "$GITHUB_REF_NAME" "$IMAGE"

      - name: Push the image and the chart
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$IMAGE:${GITHUB_REF_NAME#v}" --push \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          helm push release/unstick-chart-*.tgz "oci://$IMAGE/charts"

      - name: Draft the release
        run: gh release create "$GITHUB_REF_NAME" release/* --draft --verify-tag --generate-notes

  deploy:
    if: github.ref == 'refs/heads/main' && vars.AWS_ROLE_ARN != ''
    needs: [test, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    environment: production
    concurrency: deploy
    permissions:
      contents: read
      id-token: write
    defaults:
      run:
        shell: bash
    env:
      SETTINGS: ${{ vars.UNSTICK_SETTINGS }}
      VALUES: ${{ vars.UNSTICK_VALUES }}
      REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: "24"
      - uses: azure/setup-helm@v5
      - uses: docker/setup-buildx-action@v4
      - run: npm ci
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - uses: aws-actions/amazon-ecr-login@v2

      - name: Push the image
        run: docker buildx build --platform linux/amd64,linux/arm64 --tag "$REPOSITORY:$GITHUB_SHA" --push .

      - name: Deploy the stack
        run: |
          npx cdk deploy --context "settings=$SETTINGS" --require-approval never --outputs-file outputs.json
          jq --raw-output --exit-status '.[].HelmValues' outputs.json >stack-values.json

      - name: Deploy the chart
        run: |
          aws eks update-kubeconfig --name "$(jq --raw-output .clusterName stack-values.json)"
          helm upgrade --install unstick infra/chart --wait --timeout 10m \
            --namespace "$(yq '.namespace // "unstick"' "$SETTINGS")" --create-namespace \
            --values "${VALUES:-/dev/null}" --values stack-values.json \
            --set-string "image.repository=$REPOSITORY,image.tag=$GITHUB_SHA"
