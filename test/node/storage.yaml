# For local-path-provisioner, which runs beside the control plane and starts its helper pods in the guest.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: rancher.io/local-path
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: local-path-config
  namespace: default
data:
  config.json: |
    {"cmdTimeoutSeconds": 600, "nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": ["/volumes"]}]}
  setup: mkdir -p "$VOL_DIR"
  teardown: rm -rf "$VOL_DIR"
  helperPod.yaml: |
    apiVersion: v1
    kind: Pod
    metadata: {name: helper}
    spec:
      securityContext: {runAsUser: 0}
      containers: [{name: helper, image: "busybox:sandbox"}]
