# docs/guide/deployment.md has examples.

# No image is published: build deploy/Dockerfile, and push it to a registry of yours.
image:
  repository: spanline
  tag: ""  # By default the chart's appVersion.
  pullSecrets: []

# The configuration file's two settings, which docs/reference/settings.md describes. Both go into a
# ConfigMap, so write a secret as a reference. With worker.cluster the workers are a Deployment;
# without it there is one, in a StatefulSet.
worker:
  # cluster: {bootstrap_servers: "kafka:9092", group: spanline}
  threads: 2
  memory: 256MiB
  log_format: json
connectors: []
# This one mirrors a database in BigQuery. docs/reference/bigquery-sink.md has the grants, and what
# max_staleness costs.
# connectors:
#   - name: bank
#     source:
#       type: spanner-change-stream
#       database: projects/acme/instances/main/databases/bank
#       stream: Everything
#       start: snapshot
#     sinks:
#       - name: warehouse
#         type: bigquery
#         dataset: projects/acme/datasets/bank
#         max_staleness: 1h

# Sets worker.shutdown_timeout, and a grace period that is 15 s longer.
shutdownSeconds: 25

# The number of workers in a cluster.
replicas: 3

# Secrets that you make, by name.
secrets:
  api: spanline-api  # Its key "token" is the admin API's bearer token.
  files: spanline-secrets  # Need not exist. Read a key with ${directory:/secrets:KEY}.

# The volume at /var/lib/spanline. A lone worker claims its own. A cluster has none, unless
# existingClaim names one with ReadWriteMany, which file sinks and dead letters need.
storage:
  size: 10Gi
  className: ""
  existingClaim: ""
  # The limit on each pod's /tmp. In a cluster, changes that wait for commit order spill there, so
  # keep it above worker.max_spill for all such sinks together.
  temporarySize: 10Gi

# Sink plugins, each copied from an image that has `cp`. The file mine.so is the type "mine".
# - {name: mine, image: registry.example.com/acme/my-sink:1.0, path: /mine.so}
plugins: []

# docs/guide/deployment.md works these out from the benchmark's figures.
resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {memory: 1Gi}

serviceAccount:
  # iam.gke.io/gcp-service-account: spanline@acme.iam.gserviceaccount.com
  annotations: {}

# For the Prometheus Operator. Without it, the pods still have prometheus.io annotations.
podMonitor:
  enabled: false
  labels: {}

networkPolicy:
  enabled: true
  # Who may reach the admin API and the metrics.
  from:
    - podSelector:
        matchLabels:
          spanline-client: "true"
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 443, protocol: TCP}                  # Google's APIs
        - {port: 8081, protocol: TCP}                 # Schema Registry
        - {port: 9092, endPort: 9094, protocol: TCP}  # Kafka
    # Workload Identity: GKE's metadata server, with Dataplane V2 and without.
    - to:
        - ipBlock: {cidr: 169.254.169.254/32}
      ports:
        - {port: 80, protocol: TCP}
    - to:
        - ipBlock: {cidr: 169.254.169.252/32}
      ports:
        - {port: 988, protocol: TCP}

# These go into the pod as they are.
env: []
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
