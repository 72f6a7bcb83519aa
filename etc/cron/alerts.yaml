groups:
  - name: osc-tenancy
    rules:
      - alert: TenancyLeak
        expr: osc_tenancy_findings{severity="leak"} > 0
        labels: {severity: critical}
        annotations:
          summary: "A project can use another's node ({{ $labels.code }})"
      - alert: TenancyUnknown
        expr: >-
          osc_tenancy_run_completed == 0
          or time() - osc_tenancy_run_timestamp_seconds > 900
          or absent(osc_tenancy_run_completed)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "osc-tenancy is failing or not running"
