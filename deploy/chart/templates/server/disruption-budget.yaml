{{- $budget := merge (dict) (default dict .Values.podDisruptionBudget) }}
{{- if dig "enabled" true $budget }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pvc-tether
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
spec:
  {{- if hasKey $budget "minAvailable" }}
  minAvailable: {{ $budget.minAvailable }}
  {{- else }}
  maxUnavailable: {{ dig "maxUnavailable" 1 $budget }}
  {{- end }}
  # A broken install must not hold up a node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: pvc-tether
{{- end }}
