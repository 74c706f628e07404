# Build the repository's Dockerfile and push it to your own registry. Required.
image: ""
imagePullSecrets: []

replicas: 2

# A Secret whose keys become variables. It needs DATABASE_URL, GATEWAY_ADMIN_KEY and GATEWAY_SECRET_KEY. Required.
existingSecret: ""

# Replicas share saved workspaces, so one of these is required.
workspaces:
  # Such as s3://bucket?region=eu-west-1
  url: ""
  # A ReadWriteMany PersistentVolumeClaim.
  existingClaim: ""

# Any other setting, such as GATEWAY_MODEL or OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}

drain:
  # How long a stopping pod still takes runs, while the Service learns that it is going.
  delaySeconds: 10
  # How long a run may then take to end its step, before it moves to another pod.
  timeoutSeconds: 30

# Every access level but none needs this. It lets bubblewrap make namespaces and mounts, by turning off seccomp, AppArmor and
# the masks of /proc. So the pod gets a user namespace of its own, which needs Kubernetes 1.33 and a namespace that admits such a pod.
sandbox:
  enabled: false

resources:
  requests: {cpu: "1", memory: 4Gi}
  limits: {memory: 8Gi}

# Live workspaces. A pod that passes the limit is evicted.
scratchSizeLimit: 20Gi

podDisruptionBudget:
  maxUnavailable: 1

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}

serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
