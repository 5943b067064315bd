apiVersion: v1
kind: Namespace
metadata:
  name: pvc-tether-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    istio-injection: disabled
