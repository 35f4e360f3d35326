# Who looks at troubled jobs.
#   run:    one Deployment does everything, with no AWS.
#   lambda: an exporter here sends messages to SQS, and the stack's function reads them.
#   worker: an exporter and a worker here, with SQS between them.
# For the last two, pass the stack's output HelmValues as a values file.
host: run

# observe keeps incidents and publishes events, and is granted no write on a job or a pod. enforce also acts.
# Admission policies confine its right to suspend jobs, so enforce takes Kubernetes 1.30.
mode: observe
# With enforce: act only in these, which must exist, and observe elsewhere. Empty is every namespace.
# For a pattern such as team-*, see docs/tasks/enforce.md.
enforceNamespaces: []
# With enforce: taint a suspect node for a while, so that no new pod lands there. It grants the right to patch nodes,
# with an admission policy that confines it to that taint, which takes Kubernetes 1.30.
quarantineNodes: false

# The cluster's name in events.
clusterName: kubernetes

# The content of a policy file (docs/reference/policy.md). Quote "off", which Helm otherwise reads as false.
# The roles follow its kinds and allowSpecEdits. [Pod] there comes with an admission policy, which takes Kubernetes 1.30.
# unstick reads the logs of crashed pods where it enforces. readLogs: true here lets it read them everywhere.
policy: {}

# Webhooks and Slack channels (docs/tasks/notify.md), for host run. Give their secrets in extraEnv.
routes: []

aws:
  region: ""
  queueUrl: ""
  topicArn: ""
  nodeTopicArn: ""
  # For IRSA. With EKS Pod Identity, leave them empty.
  exporterRoleArn: ""
  workerRoleArn: ""

lambda:
  # The RBAC group that the stack's EKS access entry puts the function in.
  group: unstick:reconcile
  # Outside EKS the function uses a token. This makes the ServiceAccount unstick-lambda, with the function's rights.
  serviceAccount: false

worker:
  replicas: 1

# Splits the namespaces among this many Deployments of run, or of the exporter.
shards: 1
# How many batches of ten jobs each pod of run, or of the worker, looks at together.
concurrency: 10
logLevel: info

crd:
  # Turn it off if you apply the output of `unstick crd` yourself.
  install: true

rbac:
  # Turn it off if you grant the rights yourself. `helm template` with it on prints them.
  create: true
serviceAccount:
  create: true
  # For host run. With the other hosts the accounts have the names that the stack's roles trust.
  name: ""
  annotations: {}

# Before an upgrade stops anything, a pod of the new image checks the policy and the routes.
upgradeCheck:
  enabled: true

# Admits only scrapes, and lets out only DNS, these ports, that of policy.hangs.prometheus.url and, where it is used, EKS Pod Identity.
networkPolicy:
  enabled: false
  # Who may scrape, as NetworkPolicy peers. Empty is anyone.
  metricsFrom: []
  # The API server, AWS, Slack and webhooks. The API server's own port counts, not its Service's.
  egressPorts: [443, 6443]
  # Where those ports may be reached, as NetworkPolicy peers. Empty is anywhere.
  egressTo: []
  # Whole egress rules, such as one for a proxy.
  extraEgress: []

# Labels the metrics of stuck jobs with their namespace. Whoever can reach the port can then read those names.
metricsByNamespace: false
# A ConfigMap labelled grafana_dashboard, for Grafana's sidecar to find.
dashboard:
  enabled: false
  # By default, the release's.
  namespace: ""
  labels: {}
  annotations: {}

# These two need the Prometheus Operator. The labels are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  labels: {}
  # By default, Prometheus's own.
  interval: ""
  scrapeTimeout: ""
  relabelings: []
  metricRelabelings: []
alerts:
  enabled: false
  labels: {}

image:
  # A released chart names its image. In a clone, build the Dockerfile and name yours here.
  repository: unstick
  # By default, the chart's appVersion.
  tag: ""
  # sha256:..., which then decides in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Replaces unstick in the label app.kubernetes.io/name and in names. Selectors use it, so choose it before you install.
nameOverride: ""
# Replaces unstick in the names of objects, and the release's name in those of roles.
fullnameOverride: ""
# For every object of the chart, and every pod.
commonLabels: {}
# More objects to install. An object is taken as written, and a string as a Helm template.
extraObjects: []

# The rest is for every pod, in Kubernetes' own forms.
resources:
  requests:
    cpu: 50m
    memory: 256Mi
  limits:
    memory: 1Gi
# Where the platform assigns ids, as OpenShift does, set this to null. The pods stay restricted.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
