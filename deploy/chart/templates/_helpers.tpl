{{- define "pvc-tether.labels" -}}
app.kubernetes.io/name: pvc-tether
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
