# Lets a pipeline's account create claims with blockOwnerDeletion. Multi-user
# Kubeflow's default-editor gets it by aggregation; for any other account, see docs/install.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pvc-tether-workflow-finalizers
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.kubeflow.org/aggregate-to-kubeflow-edit: "true"
rules:
  - apiGroups: [argoproj.io]
    resources: [workflows/finalizers]
    verbs: [update]
{{- range .Values.pipelineAccounts }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pvc-tether-{{ .name }}
  namespace: {{ .namespace | quote }}
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: pvc-tether-workflow-finalizers
subjects:
  - kind: ServiceAccount
    name: {{ .name | quote }}
    namespace: {{ .namespace | quote }}
{{- end }}
