apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pvc-tether-certs
  namespace: pvc-tether-system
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
  namespace: pvc-tether-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pvc-tether-certs
subjects:
  - kind: ServiceAccount
    name: pvc-tether
    namespace: pvc-tether-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pvc-tether-certs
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
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: pvc-tether-certs
subjects:
  - kind: ServiceAccount
    name: pvc-tether
    namespace: pvc-tether-system
