# Install one release per cluster, in a namespace of its own.

image:
  # No image is published: build and push one with "make push".
  repository: pvc-tether
  # Empty means the chart's appVersion.
  tag: ""
  # Such as sha256:…, which then decides what is pulled.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# 0 pauses pvc-tether.
replicas: 2

# See docs/performance.md for larger clusters.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    cpu: "1"
    memory: 256Mi

# Adds metrics by namespace, for warnings and savings by team. Anyone who can read the metrics then sees those names.
namespaceMetrics: false

# More flags for the server, such as --log-level=warn.
extraArgs: []

# Labels for every object, and more for the pods.
commonLabels: {}
podLabels: {}
podAnnotations: {}
serviceAccount:
  annotations: {}
webhook:
  # AKS needs admissions.enforcer/disabled: "true".
  annotations: {}

# Merged over settings that meet the restricted Pod Security level.
podSecurityContext: {}
securityContext: {}

podDisruptionBudget:
  enabled: true
  # A count or a percentage. Give minAvailable to use that instead.
  maxUnavailable: 1

priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        app.kubernetes.io/name: pvc-tether
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        app.kubernetes.io/name: pvc-tether

ports:
  # A private GKE control plane reaches only ports 443 and 10250 by default.
  webhook: 9443
  metrics: 8080
  probes: 8081

# For a control plane that cannot reach pod addresses, as on EKS with Calico.
# The three ports must then be free on the nodes.
hostNetwork: false

certificates:
  # self-managed or cert-manager.
  mode: self-managed

# Service accounts to give the finalizer rule. Those bound to edit, admin or
# kubeflow-edit have it already. Standalone KFP needs:
#   - namespace: kubeflow
#     name: pipeline-runner
pipelineAccounts: []

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach each port. Empty admits everyone.
  webhookFrom: []
  metricsFrom: []

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap with dashboard.json, labelled grafana_dashboard=1 for Grafana's sidecar.
grafanaDashboard:
  enabled: false
  # Empty means the release's.
  namespace: ""
  labels: {}
  annotations: {}
