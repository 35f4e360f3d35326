version: 1
notice: 45s
causes:
  Hang: { action: fail, reportAfter: 1m, grace: 2m }
  PodsOutliveJob: { action: free }
nodes: { quarantineFor: 1h, maxPercent: 5 }
hangs:
  prometheus:
    url: https://prometheus.monitoring:9090
    labels: { cluster: east }
    query: sum by (namespace, pod) (increase(training_steps_total[$window]))
    bearerTokenFile: /etc/prometheus/token
    caFile: /etc/prometheus/ca.crt
    headers: { X-Scope-OrgID: ml }
kinds:
  - apiVersion: example.com/v1
    kind: Simulation
    resource: simulations
    podLabel: example.com/simulation
    succeeded: { condition: Complete }
    failed: { field: status.phase, in: [Failed, Aborted] }
    suspended: { field: status.phase, in: [Queued] }
overrides:
  - match: { kinds: [Simulation, Pod] }
    notice: 5m
allowSpecEdits: [Pod]
