# A backup that keeps owners restores a claim whose Workflow and Namespace have other UIDs by now, and the garbage
# collector would delete it within seconds. This is the only request of anyone's that pvc-tether refuses.
# It runs after the webhook, which removes such references where it can, and it needs no server.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pvc-tether-restored-claims
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - operations: [CREATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [persistentvolumeclaims]
  matchConditions:
    # A pipeline is never stopped.
    - name: is-no-account-of-its-namespace
      expression: "!request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':')"
    - name: is-a-claim-of-ours
      expression: object.metadata.?annotations[?'pvc-tether/reason'].orValue('') in ['tethered', 'expiring']
  validations:
    - message: >-
        this claim names a Namespace as its owner that is not the one it is being made in, so Kubernetes could delete it within seconds;
        remove metadata.ownerReferences from it, and create it again
      expression: >-
        !object.metadata.?ownerReferences.orValue([]).exists(o, o.apiVersion == 'v1' && o.kind == 'Namespace' &&
        !o.?controller.orValue(false) && o.uid != dyn(namespaceObject.metadata).uid)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pvc-tether-restored-claims
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
spec:
  policyName: pvc-tether-restored-claims
  validationActions: [Deny]
