rule_files:
  - ../../deploy/chart/alerts.yaml
tests:
  # One replica is enough; then neither is ready; then both are gone.
  - interval: 1m
    input_series:
      - series: 'pvc_tether_ready{pod="a"}'
        values: 1+0x10 0+0x20
      - series: 'pvc_tether_ready{pod="b"}'
        values: 0+0x31
    alert_rule_test:
      - {alertname: PvcTetherNoReadyReplica, eval_time: 10m}
      - {alertname: PvcTetherNoReadyReplica, eval_time: 13m}
      - alertname: PvcTetherNoReadyReplica
        eval_time: 20m
        exp_alerts: &PvcTetherNoReadyReplica
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica is ready, so new claims leak and no claim is deleted. Run kubectl tether doctor.
      - alertname: PvcTetherNoReadyReplica
        eval_time: 60m
        exp_alerts: *PvcTetherNoReadyReplica

  # A short gap without a controller, then a long one.
  - interval: 1m
    input_series:
      - series: 'pvc_tether_caches_synced'
        values: 1 0 0 1+0x16 0+0x20
    alert_rule_test:
      - {alertname: PvcTetherNotReleasing, eval_time: 15m}
      - alertname: PvcTetherNotReleasing
        eval_time: 35m
        exp_alerts: &PvcTetherNotReleasing
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica has filled its caches, or changes to claims fail, so claims are neither released nor deleted. Read the server's log.

  # One replica's watch breaks for a moment, and later for good.
  - interval: 1m
    input_series:
      - series: 'pvc_tether_caches_fresh{pod="a"}'
        values: 1 0 1+0x8 0+0x9
      - series: 'pvc_tether_caches_fresh{pod="b"}'
        values: 1+0x20
    alert_rule_test:
      - {alertname: PvcTetherCachesStale, eval_time: 3m}
      - alertname: PvcTetherCachesStale
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A replica cannot follow the cluster, so it deletes nothing and new claims may leak. Check its link to the API server.

  - interval: 1m
    input_series:
      - series: 'pvc_tether_lost_claims_total'
        values: 0+0x9 1+0x50
    alert_rule_test:
      - {alertname: PvcTetherClaimsLost, eval_time: 5m}
      - alertname: PvcTetherClaimsLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A claim was deleted although it should have been released. The server's log names it.
      - {alertname: PvcTetherClaimsLost, eval_time: 55m}

  # One replica fails to list a kind for a moment. Later both do, until it is mended.
  - interval: 1m
    input_series:
      - series: 'pvc_tether_unreadable_kind{pod="a",resource="rayjobs.ray.io",cause="Forbidden"}'
        values: 1 stale _x8 1+0x9 stale
      - series: 'pvc_tether_unreadable_kind{pod="b",resource="rayjobs.ray.io",cause="Forbidden"}'
        values: _x10 1+0x9 stale
    alert_rule_test:
      - {alertname: PvcTetherKindUnreadable, eval_time: 3m}
      - alertname: PvcTetherKindUnreadable
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, resource: rayjobs.ray.io, cause: Forbidden}
            exp_annotations:
              summary: >-
                pvc-tether cannot read rayjobs.ray.io (Forbidden), so it deletes no claim and a rollout does not finish.
                Run kubectl tether doctor.
      - {alertname: PvcTetherKindUnreadable, eval_time: 22m}

  # Ordinary releases go on all the time. One claim's run ends unseen.
  - interval: 1m
    input_series:
      - series: 'pvc_tether_releases_total{reason="kept"}'
        values: 0+1x60
      - series: 'pvc_tether_releases_total{reason="end-unseen"}'
        values: 0+0x9 1+0x50
    alert_rule_test:
      - {alertname: PvcTetherEndsUnseen, eval_time: 5m}
      - alertname: PvcTetherEndsUnseen
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: >-
                Workflows were deleted while no replica was watching, so their claims were released and are still billed.
                To list them, run kubectl tether status -A --reason end-unseen.
      - {alertname: PvcTetherEndsUnseen, eval_time: 55m}

  # One failed patch, then failures that go on.
  - interval: 1m
    input_series:
      - series: 'pvc_tether_reconcile_errors_total'
        values: 0 1+0x18 2+1x20
    alert_rule_test:
      - {alertname: PvcTetherNotReleasing, eval_time: 15m}
      - alertname: PvcTetherNotReleasing
        eval_time: 35m
        exp_alerts: *PvcTetherNotReleasing

  # Another webhook's failures; our first, which makes the series; a later one.
  - interval: 1m
    input_series:
      - series: 'apiserver_admission_webhook_fail_open_count{name="other.example.com"}'
        values: 0+1x60
      - series: 'apiserver_admission_webhook_fail_open_count{name="claims.pvc-tether.internal"}'
        values: _x20 1+0x30 2+0x10
    alert_rule_test:
      - {alertname: PvcTetherFailingOpen, eval_time: 10m}
      - {alertname: PvcTetherFailingOpen, eval_time: 45m}
      - alertname: PvcTetherFailingOpen
        eval_time: 21m
        exp_alerts: &PvcTetherFailingOpen
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The API server could not reach pvc-tether and let requests through. Run kubectl tether doctor.
      - alertname: PvcTetherFailingOpen
        eval_time: 55m
        exp_alerts: *PvcTetherFailingOpen

  # A replica with no certificate yet, and one whose certificate ends after 25 hours.
  - interval: 1m
    input_series:
      - series: 'pvc_tether_certificate_expiry_timestamp_seconds{pod="a"}'
        values: 0+0x90
      - series: 'pvc_tether_certificate_expiry_timestamp_seconds{pod="b"}'
        values: 90000+0x90
    alert_rule_test:
      - {alertname: PvcTetherCertificateExpiring, eval_time: 50m}
      - alertname: PvcTetherCertificateExpiring
        eval_time: 80m
        exp_alerts: &PvcTetherCertificateExpiring
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A serving certificate expires within a day, so renewal is failing. Read the log of the server or of cert-manager.

  # A single failed lookup, as when a run is deleted mid-step; then many.
  - interval: 1m
    input_series:
      - series: 'pvc_tether_decisions_total{reason="lookup-failed"}'
        values: 0+0x10 1+0x19 2+1x20
      - series: 'pvc_tether_decisions_total{reason="tethered"}'
        values: 0+9x50
    alert_rule_test:
      - {alertname: PvcTetherLookupsFailing, eval_time: 18m}
      - alertname: PvcTetherLookupsFailing
        eval_time: 45m
        exp_alerts: &PvcTetherLookupsFailing
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Claims pass unowned because pods or Workflows cannot be read. The server's log gives the cause.

  # Missed claims, which are then adopted.
  - interval: 1m
    input_series:
      - series: 'pvc_tether_missed_claims'
        values: 3+0x20 0+0x10
    alert_rule_test:
      - {alertname: PvcTetherMissedClaims, eval_time: 5m}
      - {alertname: PvcTetherMissedClaims, eval_time: 25m}
      - alertname: PvcTetherMissedClaims
        eval_time: 15m
        exp_alerts: &PvcTetherMissedClaims
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Live runs made claims that got no owner. Run kubectl tether adopt --all -A before their Workflows expire.

  # Both replicas see team-a's countdowns, until its claims are kept.
  - interval: 1m
    input_series:
      - series: 'pvc_tether_namespace_due_claims{namespace="team-a",within="7d",instance="one"}'
        values: 3+0x10 0+0x10
      - series: 'pvc_tether_namespace_due_claims{namespace="team-a",within="7d",instance="two"}'
        values: 3+0x10 0+0x10
      - series: 'pvc_tether_namespace_due_claims{namespace="team-b",within="7d",instance="one"}'
        values: 0+0x20
    alert_rule_test:
      - {alertname: PvcTetherClaimsDueSoon, eval_time: 15m}
      - alertname: PvcTetherClaimsDueSoon
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: info, namespace: team-a, within: 7d}
            exp_annotations:
              summary: >-
                3 of the volumes in team-a will be deleted within 7d.
                To list them, run kubectl tether status -n team-a --state expiring.
                To keep one, run kubectl annotate pvc -n team-a NAME pvc-tether/policy=keep --overwrite
