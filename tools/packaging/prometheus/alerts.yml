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

      - alert: MudguardArchiveStoreFailing
        expr: mudguard_archive_store_failing > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its remote archive"
          description: Writes are refused until it can. The log's archive-failed line names the cause.

      - alert: MudguardArchiveLag
        expr: mudguard_archive_lag_seconds > 10
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The remote archive of {{ $labels.instance }} is over 10 s behind"
          description: The store is slow. Commits wait for it, or with archive_lag would be lost with the machine.

      - alert: MudguardArchiveUnstored
        expr: mudguard_archive_unstored_tenants > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The remote archive of {{ $labels.instance }} lacks {{ $value }} tenants"
          description: They would be lost with the machine. See "mgctl archive status", and the log.

      - alert: MudguardArchiveGap
        expr: increase(mudguard_archive_gaps_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A tenant's history on {{ $labels.instance }} has a new gap"
          description: See "mgctl archive status". Another program wrote to its file, or the archive's disk failed.

      - alert: MudguardArchiveFailing
        expr: |
          rate(mudguard_archive_failures_total[15m]) > 0
            or rate(mudguard_archive_snapshot_failures_total[15m]) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing to maintain its archive"
          description: The log's archive-failed and archive-snapshot-failed lines name the cause.
