# Standalone KFP's account has a Role of its own, which aggregation does not reach:
#   kubectl apply -n kubeflow -f deploy/rbac/pipeline-runner.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pvc-tether-pipeline-runner
  labels:
    app.kubernetes.io/name: pvc-tether
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: pvc-tether-workflow-finalizers
subjects:
  - kind: ServiceAccount
    name: pipeline-runner
