{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: pvc-tether
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "pvc-tether.labels" . | fromYaml) (default dict .Values.serviceMonitor.labels) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pvc-tether
  endpoints:
    - port: http-metrics
      # Or Prometheus would put pvc-tether's own namespace in place of each team's.
      honorLabels: true
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: pvc-tether
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "pvc-tether.labels" . | fromYaml) (default dict .Values.prometheusRule.labels) | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
{{- if (.Values.grafanaDashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: pvc-tether-dashboard
  namespace: {{ default .Release.Namespace .Values.grafanaDashboard.namespace | quote }}
  labels:
    {{- merge (include "pvc-tether.labels" . | fromYaml) (default dict .Values.grafanaDashboard.labels) (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
  {{- with .Values.grafanaDashboard.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  pvc-tether.json: |
    {{- .Files.Get "dashboard.json" | nindent 4 }}
{{- end }}
