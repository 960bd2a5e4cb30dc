# Prometheus alert rules for workers scraped as the job "spanline".
# docs/guide/monitoring.md says what to do about each.
groups:
  - name: spanline
    rules:
      - alert: SpanlineWorkerDown
        expr: up{job="spanline"} == 0 or absent(up{job="spanline"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'Prometheus cannot scrape {{ or $labels.instance "any spanline worker" }}'

      - alert: SpanlineConnectorFailed
        expr: spanline_connector_activity{activity="failed"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} has failed, and stays down until it is restarted"

      - alert: SpanlineTasksUnassigned
        expr: min by (connector) (spanline_unassigned_tasks) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No worker has some of the tasks of {{ $labels.connector }}"

      - alert: SpanlineConnectorStuck
        expr: spanline_connector_activity{activity="stuck"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The watermark of {{ $labels.connector }} is not moving"

      # By the counter, because the activity leaves "retrying" for each attempt.
      - alert: SpanlineConnectorRetrying
        expr: increase(spanline_retries_total{cause="run"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} keeps failing and starting again"

      # A snapshot holds the watermark at the time that its rows are read at.
      - alert: SpanlineLagHigh
        expr: |
          spanline_watermark_lag_seconds > 300
          unless ignoring (activity)
          spanline_connector_activity{activity=~"paused|stopped|complete|failed"} == 1
          unless on (job, connector) spanline_backfill_running{kind="snapshot"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} is {{ $value | humanizeDuration }} behind"

      # Retention runs out under a paused or stopped connector too. It can be as short as an hour,
      # so half of it must also be used up. The lag is the part that is used up.
      - alert: SpanlineRetentionLow
        expr: |
          spanline_retention_remaining_seconds < 12 * 3600
          unless spanline_retention_remaining_seconds > spanline_watermark_lag_seconds
          unless ignoring (activity) spanline_connector_activity{activity="complete"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} has {{ $value | humanizeDuration }} of retention left"

      # Three quarters must be used up.
      - alert: SpanlineRetentionRunningOut
        expr: |
          spanline_retention_remaining_seconds < 3 * 3600
          unless 3 * spanline_retention_remaining_seconds > spanline_watermark_lag_seconds
          unless ignoring (activity) spanline_connector_activity{activity="complete"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.connector }} loses changes in {{ $value | humanizeDuration }}"

      # increase() cannot see letters that came before a counter's first scrape.
      - alert: SpanlineDeadLetters
        expr: |
          increase(spanline_dead_letters_total[15m]) > 0
          or (spanline_dead_letters_total > 0 unless spanline_dead_letters_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.sink }} of {{ $labels.connector }} has new dead letters"

      - alert: SpanlineReloadFailed
        expr: spanline_last_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not reload its configuration file"
