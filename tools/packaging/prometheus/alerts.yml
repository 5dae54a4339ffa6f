# Alert rules for mgd. They expect it to be scraped as the job "mudguard".
groups:
  - name: mudguard
    rules:
      - alert: MudguardDown
        expr: up{job="mudguard"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: Check that mgd runs, and that the scrape's token is still valid.

      - alert: MudguardUnknownOutcomes
        expr: mudguard_sql_unknown_outcomes > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot settle {{ $value }} writes"
          description: Their tenants take no writes until the disk does. Free space, or mend it.

      - alert: MudguardWorkerCrashes
        expr: increase(mudguard_worker_crashes_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Workers are crashing on {{ $labels.instance }}"
          description: mgd's log names the tenant and the cause. Look for the kernel's OOM killer too.

      - alert: MudguardQueueing
        expr: |
          1 - rate(mudguard_sql_queue_duration_seconds_bucket{le="0.25"}[5m])
            / ignoring (le) rate(mudguard_sql_queue_duration_seconds_count[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the queries on {{ $labels.instance }} wait more than 250 ms"
          description: Find the busy tenant with "mgctl tenant list --sort load". Curb it, or move it.

      - alert: MudguardQueueFull
        expr: rate(mudguard_sql_registry_rejections_total{reason="full"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses queries for lack of room"
          description: A tenant or the server is at max_queued.

      # A WAL that one large write has grown is cut back by the next checkpoint.
      - alert: MudguardWalGrowth
        expr: mudguard_tenant_wal_bytes > 256 * 1024 * 1024
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The WAL of {{ $labels.tenant }} on {{ $labels.instance }} stays over 256 MiB"
          description: A long reader blocks its checkpoints. Find it with "mgctl ps".
