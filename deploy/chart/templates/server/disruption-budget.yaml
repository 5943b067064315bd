apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pvc-tether
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  # A broken install must not hold up a node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: pvc-tether
