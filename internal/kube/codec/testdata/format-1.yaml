# The metadata of claims, as release e4bfe94 left it.

# Two runs own it.
- name: tethered
  annotations:
    pvc-tether/co-owners: 'eval-uid'
    pvc-tether/reason: 'tethered'
    pvc-tether/workflow: 'train/run-uid'
  ownerReferences:
    - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: train, uid: run-uid, blockOwnerDeletion: true}
    - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: eval, uid: eval-uid}

# A service has it.
- name: released
  annotations:
    pvc-tether/reason: 'used-by-service'
    pvc-tether/workflow: 'train/run-uid'
