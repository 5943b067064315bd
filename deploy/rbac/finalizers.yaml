# Lets a pipeline's account create claims with blockOwnerDeletion. Multi-user
# Kubeflow's default-editor gets it by aggregation; see pipeline-runner.yaml for standalone KFP.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pvc-tether-workflow-finalizers
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.kubeflow.org/aggregate-to-kubeflow-edit: "true"
rules:
  - apiGroups: [argoproj.io]
    resources: [workflows/finalizers]
    verbs: [update]
