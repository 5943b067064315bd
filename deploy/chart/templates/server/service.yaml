apiVersion: v1
kind: Service
metadata:
  name: pvc-tether
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
spec:
  selector:
    app.kubernetes.io/name: pvc-tether
  ports:
    - name: https-webhook
      port: 443
      targetPort: webhook
    - name: http-metrics
      port: 8080
      targetPort: metrics
