apiVersion: v1
kind: Service
metadata:
  name: pvc-tether
  namespace: pvc-tether-system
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
