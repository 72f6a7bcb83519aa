# Cases for the shipped alert rules. CI gives them to `promtool test rules`.
rule_files: [../../etc/cron/alerts.yaml]
tests:
  - name: a leak and a lockout, each in its own region
    interval: 5m
    input_series:
      - series: osc_tenancy_findings{region="a",severity="leak",code="mixed-host"}
        values: 1 1 1 0 0
      - series: osc_tenancy_findings{region="b",severity="leak",code="mixed-host"}
        values: 0 0 0 0 0
      - series: osc_tenancy_findings{region="b",severity="lockout",code="host-lockout"}
        values: 2 2 2 0 0
    alert_rule_test:
      - eval_time: 10m
        alertname: TenancyLeak
        exp_alerts:
          - exp_labels: {region: a, severity: critical, code: mixed-host}
            exp_annotations:
              summary: "A project can use another's node (mixed-host)"
      - eval_time: 10m
        alertname: TenancyLockout
        exp_alerts:
          - exp_labels: {region: b, severity: warning, code: host-lockout}
            exp_annotations:
              summary: "A project cannot reach its capacity (host-lockout)"
      - {eval_time: 20m, alertname: TenancyLeak, exp_alerts: []}
  - name: a leak that one run closed
    interval: 5m
    input_series:
      - series: osc_tenancy_repaired{region="a",severity="leak",code="node-in-pool"}
        values: 0 1 0x20
      - series: osc_tenancy_repaired{region="a",severity="drift",code="stale-key"}
        values: 1x20
    alert_rule_test:
      - eval_time: 30m
        alertname: TenancyRepaired
        exp_alerts:
          - exp_labels: {region: a, severity: info, code: node-in-pool}
            exp_annotations:
              summary: Heal has repaired node-in-pool
      - {eval_time: 90m, alertname: TenancyRepaired, exp_alerts: []}
  - name: one region's job has stopped
    interval: 5m
    input_series:
      - {series: 'osc_tenancy_run_completed{region="a"}', values: 1x12}
      - {series: 'osc_tenancy_run_completed{region="b"}', values: 1x12}
      - {series: 'osc_tenancy_run_timestamp_seconds{region="a"}', values: 0+300x12}
      - {series: 'osc_tenancy_run_timestamp_seconds{region="b"}', values: 0x12}
    alert_rule_test:
      - eval_time: 45m
        alertname: TenancyUnknown
        exp_alerts:
          - exp_labels: {region: b, severity: warning}
            exp_annotations:
              summary: osc-tenancy is failing or not running
