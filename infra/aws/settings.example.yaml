# Settings for the ready app. docs/reference/settings.md lists them all.
clusterName: example

# From: aws eks describe-cluster --name example --query 'cluster.[endpoint, certificateAuthority.data]'
eks:
  endpoint: https://example.eks.invalid
  certificateAuthority: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCmV4YW1wbGUK

mode: observe

policy:
  publishLabels: [team]

routes:
  - name: scheduler
    match:
      types: [dev.unstick.job.failed.v1]
    webhook:
      url: https://scheduler.example.com/unstick
      signingKey: { secretsManager: unstick/scheduler-signing-key }
  - name: vision-team
    match:
      namespaces: [vision, vision-*]
    slack:
      url: { secretsManager: unstick/vision-slack-url }
