groups:
  - name: osc-tenancy
    rules:
      - alert: TenancyLeak
        expr: osc_tenancy_findings{severity="leak"} > 0
        labels: {severity: critical}
        annotations:
          summary: "A project can use another's node ({{ $labels.code }})"
      - alert: TenancyLockout
        expr: osc_tenancy_findings{severity="lockout"} > 0
        labels: {severity: warning}
        annotations:
          summary: "A project cannot reach its capacity ({{ $labels.code }})"
      # The next run resets the count, so this looks back over an hour.
      - alert: TenancyRepaired
        expr: max_over_time(osc_tenancy_repaired{severity=~"leak|lockout"}[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: "Heal has repaired {{ $labels.code }}"
      - alert: TenancyUnknown
        expr: >-
          osc_tenancy_run_completed == 0
          or time() - osc_tenancy_run_timestamp_seconds > 900
          or absent(osc_tenancy_run_completed)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "osc-tenancy is failing or not running"
