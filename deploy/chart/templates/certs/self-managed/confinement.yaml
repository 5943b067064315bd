{{- if eq .Values.certificates.mode "self-managed" }}
# Whoever can edit a webhook configuration can intercept any request in the
# cluster. This policy leaves pvc-tether's own account just caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pvc-tether-ca-bundle
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - operations: [UPDATE]
        apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations]
  matchConditions:
    - name: is-pvc-tether
      expression: {{ include "pvc-tether.isOurAccount" $ }}
  variables:
    - name: hooks
      expression: dyn(object.webhooks)
    - name: oldHooks
      expression: dyn(oldObject.webhooks)
  validations:
    - message: pvc-tether may change only the caBundle of its webhooks
      expression: >-
        variables.hooks.map(h, h.name) == variables.oldHooks.map(h, h.name) &&
        variables.hooks.all(h, variables.oldHooks.exists(old, old.name == h.name &&
        h.clientConfig.?service == old.clientConfig.?service && h.clientConfig.?url == old.clientConfig.?url &&
        h.?rules == old.?rules && h.?matchConditions == old.?matchConditions && h.matchPolicy == old.matchPolicy &&
        h.namespaceSelector == old.namespaceSelector && h.objectSelector == old.objectSelector &&
        h.failurePolicy == old.failurePolicy && h.timeoutSeconds == old.timeoutSeconds && h.sideEffects == old.sideEffects &&
        h.reinvocationPolicy == old.reinvocationPolicy && h.admissionReviewVersions == old.admissionReviewVersions))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pvc-tether-ca-bundle
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
spec:
  policyName: pvc-tether-ca-bundle
  validationActions: [Deny]
{{- end }}
