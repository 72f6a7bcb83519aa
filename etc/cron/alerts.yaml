groups:
  - name: osc-tenancy
    rules:
      - alert: TenancyNotEnforced
        expr: sum without (mode) (osc_tenancy_enforced) == 0
        labels: {severity: critical}
        annotations:
          summary: "Nova's scheduler enforces no tenancy"
      - alert: TenancyWeakened
        expr: osc_tenancy_findings{code="enforcement-weakened"} > 0
        labels: {severity: critical}
        annotations:
          summary: "Nova's scheduler enforces less than it did"
      - alert: TenancyNotChecked
        expr: >-
          time() - osc_tenancy_checked_timestamp_seconds
          > 1.5 * osc_tenancy_check_interval_seconds
          or sum without (severity, code)
          (osc_tenancy_findings{code="enforcement-unverified"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "What Nova's scheduler enforces has not been confirmed lately"
      # A new project or node waits for the next heal, and that is routine.
      - alert: TenancyLeak
        expr: >-
          osc_tenancy_findings{severity="leak",
          code!~"enforcement-(weakened|unverified)|unconfined-projects"} > 0
          or min_over_time(osc_tenancy_findings{code="unconfined-projects"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A project can use another's node ({{ $labels.code }})"
      - alert: TenancyLockout
        expr: osc_tenancy_findings{severity="lockout"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A project cannot reach its capacity ({{ $labels.code }})"
      # Any new project, node or lease is locked out until the next heal, so only
      # leaks count. The next run resets the count, so this looks back an hour.
      - alert: TenancyRepaired
        expr: >-
          max_over_time(osc_tenancy_repaired{severity="leak",
          code!="unconfined-projects"}[1h]) > 0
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
