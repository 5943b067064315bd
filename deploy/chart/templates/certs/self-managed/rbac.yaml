{{- if eq .Values.certificates.mode "self-managed" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pvc-tether-certs
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
rules:
  # The Secret is made by server-side apply, so even "create" can be held to its name.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [pvc-tether-ca]
    verbs: [get, create, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pvc-tether-certs
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pvc-tether-certs
subjects:
  - kind: ServiceAccount
    name: pvc-tether
    namespace: {{ $.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pvc-tether-certs
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [pvc-tether]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pvc-tether-certs
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: pvc-tether-certs
subjects:
  - kind: ServiceAccount
    name: pvc-tether
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
