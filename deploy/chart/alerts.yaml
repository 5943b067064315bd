# A plain Prometheus rule file. The chart wraps it in a PrometheusRule.
groups:
  - name: pvc-tether
    rules:
      - alert: PvcTetherNoReadyReplica
        expr: absent(pvc_tether_ready == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica is ready, so new claims leak and no claim is deleted. Run kubectl tether doctor.

      - alert: PvcTetherNotReleasing
        expr: max(pvc_tether_caches_synced) == 0 or sum(increase(pvc_tether_reconcile_errors_total[5m])) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: No replica has filled its caches, or changes to claims fail, so claims are neither released nor deleted. Read the server's log.

      - alert: PvcTetherCachesStale
        expr: min(pvc_tether_caches_fresh) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A replica cannot follow the cluster, so it deletes nothing and new claims may leak. Check its link to the API server.

      - alert: PvcTetherKindUnreadable
        expr: max by (resource, cause) (pvc_tether_unreadable_kind) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            pvc-tether cannot read {{ $labels.resource }} ({{ $labels.cause }}), so it deletes no claim and a rollout does not finish.
            Run kubectl tether doctor.

      - alert: PvcTetherEndsUnseen
        expr: sum(increase(pvc_tether_releases_total{reason="end-unseen"}[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            Workflows were deleted while no replica was watching, so their claims were released and are still billed.
            To list them, run kubectl tether status -A --reason end-unseen.

      # Each replica sees the same loss.
      - alert: PvcTetherClaimsLost
        expr: max(increase(pvc_tether_lost_claims_total[30m])) > 0
        labels:
          severity: critical
        annotations:
          summary: A claim was deleted although it should have been released. The server's log names it.

      # The API server makes the series at the first failure, which increase() alone would miss.
      - alert: PvcTetherFailingOpen
        expr: |
          sum(
            increase(apiserver_admission_webhook_fail_open_count{name=~".+\\.pvc-tether\\.internal"}[15m]) > 0
            or (
              apiserver_admission_webhook_fail_open_count{name=~".+\\.pvc-tether\\.internal"}
              unless apiserver_admission_webhook_fail_open_count offset 15m
            )
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: The API server could not reach pvc-tether and let requests through. Run kubectl tether doctor.

      - alert: PvcTetherCertificateExpiring
        expr: min(pvc_tether_certificate_expiry_timestamp_seconds > 0) - time() < 24 * 3600
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A serving certificate expires within a day, so renewal is failing. Read the log of the server or of cert-manager.

      - alert: PvcTetherLookupsFailing
        expr: sum(increase(pvc_tether_decisions_total{reason="lookup-failed"}[10m])) > 1.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Claims pass unowned because pods or Workflows cannot be read. The server's log gives the cause.

      - alert: PvcTetherMissedClaims
        expr: max(pvc_tether_missed_claims) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Live runs made claims that got no owner. Run kubectl tether adopt --all -A before their Workflows expire.

      # This one is for a namespace's own team. It needs --namespace-metrics.
      - alert: PvcTetherClaimsDueSoon
        expr: max by (namespace, within) (pvc_tether_namespace_due_claims) > 0
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $value }} of the volumes in {{ $labels.namespace }} will be deleted within {{ $labels.within }}.
            To list them, run kubectl tether status -n {{ $labels.namespace }} --state expiring.
            To keep one, run kubectl annotate pvc -n {{ $labels.namespace }} NAME pvc-tether/policy=keep --overwrite
