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
  - name: one region's nova.conf is reverted, and then restored
    interval: 5m
    input_series:
      - {series: 'osc_tenancy_enforced{region="a",mode="prefilter"}', values: 1 0 0 1}
      - {series: 'osc_tenancy_enforced{region="a",mode="owner-filter"}', values: 0x3}
      - {series: 'osc_tenancy_enforced{region="b",mode="prefilter"}', values: 0x3}
      - {series: 'osc_tenancy_enforced{region="b",mode="owner-filter"}', values: 1x3}
      - series: osc_tenancy_findings{region="a",severity="leak",code="enforcement-weakened"}
        values: 0 1 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: TenancyNotEnforced, exp_alerts: []}
      - eval_time: 5m
        alertname: TenancyNotEnforced
        exp_alerts:
          - exp_labels: {region: a, severity: critical}
            exp_annotations:
              summary: Nova's scheduler enforces no tenancy
      - eval_time: 5m
        alertname: TenancyWeakened
        exp_alerts:
          - exp_labels: {region: a, severity: critical, code: enforcement-weakened}
            exp_annotations:
              summary: Nova's scheduler enforces less than it did
      - {eval_time: 5m, alertname: TenancyLeak, exp_alerts: []}
      - {eval_time: 15m, alertname: TenancyNotEnforced, exp_alerts: []}
      - {eval_time: 15m, alertname: TenancyWeakened, exp_alerts: []}
  - name: checks stop in a, go on in b, are off in c, and are doubted in d
    interval: 5m
    input_series:
      - {series: 'osc_tenancy_checked_timestamp_seconds{region="a"}', values: 0x24}
      - {series: 'osc_tenancy_check_interval_seconds{region="a"}', values: 3600x24}
      - {series: 'osc_tenancy_checked_timestamp_seconds{region="b"}', values: 0x12 3900x11}
      - {series: 'osc_tenancy_check_interval_seconds{region="b"}', values: 3600x24}
      - {series: 'osc_tenancy_checked_timestamp_seconds{region="c"}', values: 0x24}
      - series: osc_tenancy_findings{region="d",severity="leak",code="enforcement-unverified"}
        values: 0x17 1x6
    alert_rule_test:
      - {eval_time: 80m, alertname: TenancyNotChecked, exp_alerts: []}
      - eval_time: 115m
        alertname: TenancyNotChecked
        exp_alerts:
          - exp_labels: {region: a, severity: warning}
            exp_annotations: &not_checked
              summary: What Nova's scheduler enforces has not been confirmed lately
          - exp_labels: {region: d, severity: warning}
            exp_annotations: *not_checked
  - name: a new project is pooled in a, and stays unconfined in b
    interval: 5m
    input_series:
      - series: osc_tenancy_findings{region="a",severity="leak",code="unconfined-projects"}
        values: 0 1 0x4
      - series: osc_tenancy_findings{region="a",severity="lockout",code="project-unpooled"}
        values: 0 1 0x4
      - series: osc_tenancy_repaired{region="a",severity="leak",code="unconfined-projects"}
        values: 0 0 1 0x3
      - series: osc_tenancy_repaired{region="a",severity="lockout",code="project-unpooled"}
        values: 0 0 1 0x3
      - series: osc_tenancy_findings{region="b",severity="leak",code="unconfined-projects"}
        values: 0 1x5
    alert_rule_test:
      - {eval_time: 9m, alertname: TenancyLeak, exp_alerts: []}
      - {eval_time: 9m, alertname: TenancyLockout, exp_alerts: []}
      - {eval_time: 15m, alertname: TenancyRepaired, exp_alerts: []}
      - eval_time: 20m
        alertname: TenancyLeak
        exp_alerts:
          - exp_labels: {region: b, severity: critical, code: unconfined-projects}
            exp_annotations:
              summary: "A project can use another's node (unconfined-projects)"
  - name: new nodes and a new lease are let in by the next heal
    interval: 5m
    input_series:
      - series: osc_tenancy_repaired{region="a",severity="lockout",code="node-unreachable"}
        values: 0 1 0
      - series: osc_tenancy_repaired{region="a",severity="lockout",code="default-zone-incomplete"}
        values: 0 1 0
      - series: osc_tenancy_repaired{region="a",severity="lockout",code="host-lockout"}
        values: 0 1 0
    alert_rule_test:
      - {eval_time: 10m, alertname: TenancyRepaired, exp_alerts: []}
