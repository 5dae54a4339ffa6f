# For "promtool test rules". The instance "well" does a little of everything, and must stay quiet.
rule_files: [../../tools/packaging/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="mudguard", instance="ill"}', values: 1x4 0x25}
      - {series: 'up{job="mudguard", instance="well"}', values: 1x18 0 0 1x9}
      - {series: 'mudguard_sql_unknown_outcomes{instance="ill"}', values: 0x4 2x25}
      - {series: 'mudguard_sql_unknown_outcomes{instance="well"}', values: 0x19 1 0x9}
      - {series: 'mudguard_worker_crashes_total{instance="ill"}', values: 0x9 1x20}
      - {series: 'mudguard_worker_crashes_total{instance="well"}', values: 3x9 0x20}
      - {series: 'mudguard_sql_queue_duration_seconds_count{instance="ill"}', values: 0+100x30}
      - {series: 'mudguard_sql_queue_duration_seconds_bucket{instance="ill", le="0.25"}', values: 0+80x30}
      - {series: 'mudguard_sql_queue_duration_seconds_count{instance="well"}', values: 0+100x30}
      - {series: 'mudguard_sql_queue_duration_seconds_bucket{instance="well", le="0.25"}', values: 0+95x30}
      - {series: 'mudguard_sql_queue_duration_seconds_count{instance="idle"}', values: 7x30}
      - {series: 'mudguard_sql_queue_duration_seconds_bucket{instance="idle", le="0.25"}', values: 0x30}
      - {series: 'mudguard_sql_registry_rejections_total{instance="ill", reason="full"}', values: 0+5x30}
      - {series: 'mudguard_sql_registry_rejections_total{instance="well", reason="full"}', values: 0x17 9x12}
      - {series: 'mudguard_sql_registry_rejections_total{instance="well", reason="draining"}', values: 0+5x30}
      - {series: 'mudguard_tenant_wal_bytes{instance="ill", tenant="acme"}', values: 2e8+2e7x30}
      - {series: 'mudguard_tenant_wal_bytes{instance="well", tenant="acme"}', values: 4e6x14 9e8x9 4e6x5}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="MudguardDown", instance="ill"}', value: 1}
          - {labels: '{alertname="MudguardUnknownOutcomes", instance="ill"}', value: 1}
          - {labels: '{alertname="MudguardWorkerCrashes", instance="ill"}', value: 1}
          - {labels: '{alertname="MudguardQueueing", instance="ill"}', value: 1}
          - {labels: '{alertname="MudguardQueueFull", instance="ill"}', value: 1}
          - {labels: '{alertname="MudguardWalGrowth", instance="ill"}', value: 1}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 4m
        exp_samples: []
    alert_rule_test:
      - alertname: MudguardUnknownOutcomes
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: ill, severity: critical}
            exp_annotations:
              summary: ill cannot settle 2 writes
              description: Their tenants take no writes until the disk does. Free space, or mend it.
      - {alertname: MudguardWorkerCrashes, eval_time: 30m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'mudguard_archive_store_failing{instance="ill"}', values: 0x60 1x10}
      - {series: 'mudguard_archive_store_failing{instance="well"}', values: 0x69 1}
      - {series: 'mudguard_archive_lag_seconds{instance="ill"}', values: 0x60 0+60x10}
      - {series: 'mudguard_archive_lag_seconds{instance="well"}', values: 0.9x69 30}
      - {series: 'mudguard_archive_unstored_tenants{instance="ill"}', values: 3x70}
      - {series: 'mudguard_archive_unstored_tenants{instance="well"}', values: 0x40 900-10x30}
      - {series: 'mudguard_archive_gaps_total{instance="ill"}', values: 0x40 1x30}
      - {series: 'mudguard_archive_gaps_total{instance="well"}', values: 0x2 1x68}
      - {series: 'mudguard_archive_failures_total{instance="ill"}', values: 0+6x70}
      - {series: 'mudguard_archive_failures_total{instance="well"}', values: 0x60 4x10}
      - {series: 'mudguard_archive_snapshot_failures_total{instance="other"}', values: 0+1x70}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="MudguardArchiveStoreFailing", instance="ill"}', value: 1}
          - {labels: '{alertname="MudguardArchiveLag", instance="ill"}', value: 1}
          - {labels: '{alertname="MudguardArchiveUnstored", instance="ill"}', value: 1}
          - {labels: '{alertname="MudguardArchiveGap", instance="ill"}', value: 1}
          - {labels: '{alertname="MudguardArchiveFailing", instance="ill"}', value: 1}
          - {labels: '{alertname="MudguardArchiveFailing", instance="other"}', value: 1}
