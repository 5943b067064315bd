# The metadata of claims, as release 5ebabb5 left it. The test reads them at 2027-01-15T08:00:00Z.

# Its step asked for 30 days, and is gone.
- name: held
  annotations:
    pvc-tether/hold: '{"step":{"for":"30d"},"namespace":{"for":"7d"}}'
    pvc-tether/reason: 'tethered'
    pvc-tether/workflow: 'train/run-uid'
  ownerReferences:
    - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: train, uid: run-uid, blockOwnerDeletion: true}
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# Its countdown began a day ago.
- name: expiring
  annotations:
    pvc-tether/expires: '2027-01-21T08:00:00Z'
    pvc-tether/hold: '{"namespace":{"for":"7d"},"since":1799913600,"seconds":604800}'
    pvc-tether/reason: 'expiring'
    pvc-tether/workflow: 'train/run-uid'
  ownerReferences:
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# Its deadline has passed, and was never on record as announced.
- name: overdue
  annotations:
    pvc-tether/expires: '2027-01-14T09:00:00Z'
    pvc-tether/hold: '{"run":{"for":"1h"},"since":1799913600,"seconds":3600}'
    pvc-tether/reason: 'expiring'
    pvc-tether/workflow: 'train/run-uid'
  ownerReferences:
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# Its countdown began before it was made.
- name: copied
  annotations:
    pvc-tether/expires: '2027-01-21T08:00:00Z'
    pvc-tether/hold: '{"namespace":{"for":"7d"},"since":1700000000,"seconds":604800}'
    pvc-tether/reason: 'expiring'
    pvc-tether/workflow: 'train/run-uid'
  ownerReferences:
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# No server has seen it since kubectl tether expire.
- name: expired-by-hand
  annotations:
    pvc-tether/expires: '2027-01-29T08:00:00Z'
    pvc-tether/hold: '{"in":"14d"}'
    pvc-tether/reason: 'expiring'
  ownerReferences:
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# Its run went while no server ran.
- name: run-gone
  annotations:
    pvc-tether/hold: '{"namespace":{"for":"7d"}}'
    pvc-tether/reason: 'tethered'
    pvc-tether/workflow: 'train/run-uid'
  ownerReferences:
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# Someone has edited its record.
- name: unreadable
  annotations:
    pvc-tether/hold: '{"step":'
    pvc-tether/reason: 'tethered'
    pvc-tether/workflow: 'train/run-uid'
  ownerReferences:
    - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: train, uid: run-uid, blockOwnerDeletion: true}
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}
