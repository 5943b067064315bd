# Patching a claim's owners is as strong as deleting it, and RBAC cannot tell
# one patch from another. This policy binds pvc-tether's own account, and no one else.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pvc-tether-claims
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - operations: [UPDATE, DELETE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [persistentvolumeclaims]
  matchConditions:
    - name: is-pvc-tether
      expression: request.userInfo.username == 'system:serviceaccount:{{ $.Release.Namespace }}:pvc-tether'
  variables:
    - name: deleting
      expression: request.operation == 'DELETE'
    - name: ourKeys
      expression: "['pvc-tether/reason', 'pvc-tether/workflow', 'pvc-tether/co-owners']"
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldLabels
      expression: oldObject.metadata.?labels.orValue({})
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: oldOwners
      expression: oldObject.metadata.?ownerReferences.orValue([])
    - name: owners
      expression: object.metadata.?ownerReferences.orValue([])
    - name: added
      expression: variables.owners.filter(o, !(o in variables.oldOwners))
    - name: removed
      expression: variables.oldOwners.filter(o, !(o in variables.owners))
    - name: wasTethered
      expression: variables.oldAnnotations[?'pvc-tether/reason'].orValue('') == 'tethered'
    - name: saysKeep
      expression: >-
        [variables.oldAnnotations, variables.oldLabels].exists(entries,
        entries[?'pvc-tether/policy'].orValue('').trim().lowerAscii() == 'keep')
    - name: ourOldOwners
      expression: >-
        variables.oldOwners.filter(o, (variables.wasTethered || variables.saysKeep) &&
        o.kind == 'Workflow' && o.apiVersion.startsWith('argoproj.io/') && !o.?controller.orValue(false))
  validations:
    - message: pvc-tether may not delete claims
      expression: "!variables.deleting"
    # Other labels and annotations are left free, since another webhook may stamp them on our every update.
    - message: pvc-tether may change only a claim's owner references and its own annotations, not its spec, finalizers or settings
      expression: >-
        variables.deleting || (object.spec == oldObject.spec &&
        object.metadata.?generateName.orValue('') == oldObject.metadata.?generateName.orValue('') &&
        object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([]) &&
        [[variables.labels, variables.oldLabels], [variables.oldLabels, variables.labels],
        [variables.annotations, variables.oldAnnotations], [variables.oldAnnotations, variables.annotations]].all(pair,
        pair[0] == pair[1] || pair[0].all(k, !k.startsWith('pvc-tether') || k in variables.ourKeys || pair[1][?k] == pair[0][?k])))
    - message: pvc-tether may not mark a claim as tethered
      expression: >-
        variables.deleting || variables.wasTethered || variables.annotations[?'pvc-tether/reason'].orValue('') != 'tethered'
    - message: pvc-tether may add only Workflows as owners, and only beside those it has
      expression: >-
        variables.deleting || size(variables.added) == 0 ||
        (variables.wasTethered && size(variables.ourOldOwners) > 0 && size(variables.removed) == 0 && variables.added.all(o,
        o.kind == 'Workflow' && o.apiVersion.startsWith('argoproj.io/') && !o.?controller.orValue(false)))
    # Removing some would let it add a dead owner and then take the live one away.
    - message: pvc-tether may remove only its own owner references, and all at once
      expression: >-
        variables.deleting || size(variables.removed) == 0 || variables.removed == variables.ourOldOwners
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pvc-tether-claims
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
spec:
  policyName: pvc-tether-claims
  validationActions: [Deny]
