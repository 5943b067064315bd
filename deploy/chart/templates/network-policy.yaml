{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pvc-tether
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "pvc-tether.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: pvc-tether
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: {{ .Values.ports.webhook }}
      {{- with .Values.networkPolicy.webhookFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports:
        - port: {{ .Values.ports.metrics }}
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
