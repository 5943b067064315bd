# The metadata of claims, as release 968b1f1 left it. The test reads them at 2027-01-15T08:00:00Z.

# Another run asked for 30 days, and is gone.
- name: held
  annotations:
    pvc-tether/co-owners: 'gone-uid'
    pvc-tether/hold: '{"run":{"for":"1h"},"others":{"for":"30d"}}'
    pvc-tether/reason: 'tethered'
    pvc-tether/workflow: 'train/run-uid'
    record.pvc-tether/co-owner-names: 'gone'
    record.pvc-tether/lifetime: '{"claim":"claim-uid","runs":[{"name":"train","uid":"run-uid"}]}'
  ownerReferences:
    - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: train, uid: run-uid, blockOwnerDeletion: true}
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# Its deadline has been announced.
- name: expiring
  annotations:
    pvc-tether/expires: '2027-01-21T08:00:00Z'
    pvc-tether/hold: '{"namespace":{"for":"7d"},"since":1799913600,"seconds":604800}'
    pvc-tether/reason: 'expiring'
    pvc-tether/workflow: 'train/run-uid'
    record.pvc-tether/lifetime: '{"claim":"claim-uid","announced":1800518400,"reminder":1800432000,"warnings":1}'
  ownerReferences:
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# Its run succeeded, so keep-failed-for does not apply.
- name: succeeded
  annotations:
    pvc-tether/expires: '2027-01-16T08:00:00Z'
    pvc-tether/hold: '{"run":{"for":"2d","failedFor":"30d"},"succeeded":true,"since":1799913600,"seconds":172800}'
    pvc-tether/reason: 'expiring'
    pvc-tether/workflow: 'train/run-uid'
    record.pvc-tether/lifetime: '{"claim":"claim-uid","announced":1800086400,"warnings":1}'
  ownerReferences:
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# A run that is gone had failed.
- name: earlier-failure
  annotations:
    pvc-tether/hold: '{"run":{"for":"2d","failedFor":"30d"},"unproven":"gone"}'
    pvc-tether/reason: 'tethered'
    pvc-tether/workflow: 'train/run-uid'
    record.pvc-tether/lifetime: '{"claim":"claim-uid","runs":[{"name":"train","uid":"run-uid","succeeded":true}]}'
  ownerReferences:
    - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: train, uid: run-uid, blockOwnerDeletion: true}
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# Its run went unseen, and it has had the last notice for that.
- name: presumed
  annotations:
    pvc-tether/expires: '2027-01-16T07:00:00Z'
    pvc-tether/hold: '{"namespace":{"for":"0"},"since":1799996400}'
    pvc-tether/reason: 'expiring'
    pvc-tether/workflow: 'train/run-uid'
    record.pvc-tether/lifetime: '{"claim":"claim-uid","runs":[{"name":"train","uid":"run-uid","presumed":true}],"announced":1800082800,"warnings":1}'
  ownerReferences:
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# Its deadline passed while its namespace was off.
- name: void
  annotations:
    pvc-tether/expires: '2027-01-14T09:00:00Z'
    pvc-tether/hold: '{"namespace":{"for":"1h"},"since":1799913600,"seconds":3600}'
    pvc-tether/reason: 'expiring'
    pvc-tether/workflow: 'train/run-uid'
    record.pvc-tether/lifetime: '{"claim":"claim-uid","announced":1799917200,"warnings":1,"void":true}'
  ownerReferences:
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# Its run was deleted while its namespace was off.
- name: never-started
  annotations:
    pvc-tether/hold: '{"namespace":{"for":"0"}}'
    pvc-tether/reason: 'tethered'
    pvc-tether/workflow: 'train/run-uid'
    record.pvc-tether/lifetime: '{"claim":"claim-uid"}'
  ownerReferences:
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# A step that is gone had a mistake.
- name: mistyped
  annotations:
    pvc-tether/hold: '{"step":{"for":"forever"}}'
    pvc-tether/reason: 'tethered'
    pvc-tether/workflow: 'train/run-uid'
    record.pvc-tether/lifetime: '{"claim":"claim-uid","runs":[{"name":"train","uid":"run-uid"}],"mistyped":{"problem":"pvc-tether/keep-for=\"forever\" is not a length of time such as 0, 90m, 72h, 7d or 2w","on":"step-uid"}}'
  ownerReferences:
    - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: train, uid: run-uid, blockOwnerDeletion: true}
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# Its run had a mistyped key, and 30 days before that. Both have since been removed.
- name: mended-key
  annotations:
    pvc-tether/hold: '{"run":{"for":"key pvc-tether/keepfor"}}'
    pvc-tether/reason: 'tethered'
    pvc-tether/workflow: 'train/run-uid'
    record.pvc-tether/lifetime: '{"claim":"claim-uid","runs":[{"name":"train","uid":"run-uid"}],"mistyped":{"problem":"\"pvc-tether/keepfor\" is not a key of pvc-tether; did you mean pvc-tether/keep-for?","on":"run-uid","before":{"for":"30d"}}}'
  ownerReferences:
    - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: train, uid: run-uid, blockOwnerDeletion: true}
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# Its 6m was read as six minutes.
- name: months
  annotations:
    pvc-tether/hold: '{"step":{"for":"6m"}}'
    pvc-tether/reason: 'tethered'
    pvc-tether/workflow: 'train/run-uid'
    record.pvc-tether/lifetime: '{"runs":[{"name":"train","uid":"run-uid"}]}'
  ownerReferences:
    - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: train, uid: run-uid, blockOwnerDeletion: true}
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# Its record was written on another claim.
- name: copied
  annotations:
    pvc-tether/expires: '2027-01-21T08:00:00Z'
    pvc-tether/hold: '{"namespace":{"for":"7d"},"since":1799913600,"seconds":604800}'
    pvc-tether/reason: 'expiring'
    pvc-tether/workflow: 'train/run-uid'
    record.pvc-tether/lifetime: '{"claim":"other-uid","announced":1800518400}'
  ownerReferences:
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# Someone has expired it, and signed that.
- name: expired-by-hand
  annotations:
    pvc-tether/expires: '2027-01-28T08:00:00Z'
    pvc-tether/hold: '{"in":"14d","since":1799913600,"seconds":1209600}'
    pvc-tether/reason: 'expiring'
    record.pvc-tether/last-command: '{"command":"expire","user":"admin","note":"spring clean","reasonBefore":"none"}'
    record.pvc-tether/lifetime: '{"claim":"claim-uid","announced":1801123200,"warnings":1}'
  ownerReferences:
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}

# One step's "2 days" was a mistake, and had replaced another step's 30d.
- name: spelled-out
  annotations:
    pvc-tether/hold: '{"step":{"for":"2 days"}}'
    pvc-tether/reason: 'tethered'
    pvc-tether/workflow: 'train/run-uid'
    record.pvc-tether/lifetime: '{"claim":"claim-uid","runs":[{"name":"train","uid":"run-uid"}],"mistyped":{"problem":"pvc-tether/keep-for=\"2 days\" is not a length of time such as 0, 90m, 72h, 7d or 2w","on":"step-uid","before":{"for":"30d"}}}'
  ownerReferences:
    - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: train, uid: run-uid, blockOwnerDeletion: true}
    - {apiVersion: v1, kind: Namespace, name: team, uid: team-uid}
