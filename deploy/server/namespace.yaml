apiVersion: v1
kind: Namespace
metadata:
  name: pvc-tether-system
  labels:
    app.kubernetes.io/name: pvc-tether
    pod-security.kubernetes.io/enforce: restricted
    istio-injection: disabled
