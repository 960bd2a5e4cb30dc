# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a worker is down after two minutes, not after one missed scrape
    interval: 1m
    input_series:
      - {series: 'up{job="spanline", instance="a:8083"}', values: 1 0 1 0 0 0}
      - {series: 'up{job="other", instance="b:80"}', values: 0x5}
    alert_rule_test:
      - {alertname: SpanlineWorkerDown, eval_time: 4m}
      - alertname: SpanlineWorkerDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: spanline, instance: "a:8083"}
            exp_annotations: {summary: "Prometheus cannot scrape a:8083"}

  - name: having no worker at all is not silence
    interval: 1m
    alert_rule_test:
      - alertname: SpanlineWorkerDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: spanline}
            exp_annotations: {summary: Prometheus cannot scrape any spanline worker}

  - name: a task that no worker has alerts, and one worker that is cut off does not
    interval: 1m
    input_series:
      - {series: 'spanline_unassigned_tasks{connector="lost", instance="a"}', values: 1x9}
      - {series: 'spanline_unassigned_tasks{connector="well", instance="a"}', values: 2x9}
      - {series: 'spanline_unassigned_tasks{connector="well", instance="b"}', values: 0x9}
    alert_rule_test:
      - {alertname: SpanlineTasksUnassigned, eval_time: 1m}
      - alertname: SpanlineTasksUnassigned
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, connector: lost}
            exp_annotations: {summary: No worker has some of the tasks of lost}

  - name: failed and stuck connectors alert, and an idle one does not
    interval: 1m
    input_series:
      - {series: 'spanline_connector_activity{connector="quiet", activity="idle"}', values: 1x9}
      - {series: 'spanline_connector_activity{connector="quiet", activity="stuck"}', values: 0x9}
      - {series: 'spanline_connector_activity{connector="quiet", activity="failed"}', values: 0x9}
      - {series: 'spanline_connector_activity{connector="held", activity="stuck"}', values: 0 1x8}
      - {series: 'spanline_connector_activity{connector="denied", activity="failed"}', values: 1x9}
    alert_rule_test:
      - {alertname: SpanlineConnectorStuck, eval_time: 5m}
      - alertname: SpanlineConnectorStuck
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, connector: held, activity: stuck}
            exp_annotations: {summary: The watermark of held is not moving}
      - alertname: SpanlineConnectorFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, connector: denied, activity: failed}
            exp_annotations: {summary: "denied has failed, and stays down until it is restarted"}

  - name: only retries of the whole run that go on alert
    interval: 1m
    input_series:
      - {series: 'spanline_retries_total{connector="looping", cause="run"}', values: 0+2x12}
      - {series: 'spanline_retries_total{connector="once", cause="run"}', values: 0 3x11}
      - {series: 'spanline_retries_total{connector="once", cause="query"}', values: 0+9x12}
    alert_rule_test:
      - alertname: SpanlineConnectorRetrying
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, connector: looping, cause: run}
            exp_annotations: {summary: looping keeps failing and starting again}

  - name: lag alerts unless the connector was paused or is in its snapshot
    interval: 1m
    input_series:
      - {series: 'spanline_watermark_lag_seconds{connector="slow"}', values: 600x10}
      - {series: 'spanline_connector_activity{connector="slow", activity="paused"}', values: 0x10}
      - {series: 'spanline_watermark_lag_seconds{connector="held"}', values: 600x10}
      - {series: 'spanline_connector_activity{connector="held", activity="paused"}', values: 1x10}
      - {series: 'spanline_watermark_lag_seconds{connector="prompt"}', values: 3x10}
      - {series: 'spanline_backfill_running{connector="slow", kind="snapshot"}', values: 0x10}
      - {series: 'spanline_backfill_running{connector="slow", kind="backfill"}', values: 1x10}
      - {series: 'spanline_watermark_lag_seconds{connector="new", task="1"}', values: 600x10}
      - {series: 'spanline_backfill_running{connector="new", task="0", kind="snapshot"}', values: 1x10}
    alert_rule_test:
      - {alertname: SpanlineLagHigh, eval_time: 9m}
      - alertname: SpanlineLagHigh
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, connector: slow}
            exp_annotations: {summary: slow is 10m 0s behind}

  - name: retention warns and then pages for a paused connector, but not for a complete one
    interval: 1m
    input_series:
      - {series: 'spanline_retention_remaining_seconds{connector="held"}', values: 43200x19 39600x19 7200x9}
      - {series: 'spanline_watermark_lag_seconds{connector="held"}', values: 561600x19 565200x19 597600x9}
      - {series: 'spanline_connector_activity{connector="held", activity="paused"}', values: 1x49}
      - {series: 'spanline_retention_remaining_seconds{connector="done"}', values: 60x49}
      - {series: 'spanline_connector_activity{connector="done", activity="complete"}', values: 1x49}
    alert_rule_test:
      - {alertname: SpanlineRetentionLow, eval_time: 24m}
      - alertname: SpanlineRetentionLow
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, connector: held}
            exp_annotations: {summary: held has 11h 0m 0s of retention left}
      - {alertname: SpanlineRetentionRunningOut, eval_time: 40m}
      - alertname: SpanlineRetentionRunningOut
        eval_time: 41m
        exp_alerts:
          - exp_labels: {severity: critical, connector: held}
            exp_annotations: {summary: held loses changes in 2h 0m 0s}

  - name: with an hour of retention, a healthy connector is quiet and a stalled one pages in time
    interval: 1m
    input_series:
      - {series: 'spanline_retention_remaining_seconds{connector="well"}', values: 3598x70}
      - {series: 'spanline_watermark_lag_seconds{connector="well"}', values: 2x70}
      - {series: 'spanline_retention_remaining_seconds{connector="held"}', values: 3600-60x60 0x9}
      - {series: 'spanline_watermark_lag_seconds{connector="held"}', values: 0+60x70}
    alert_rule_test:
      - {alertname: SpanlineRetentionLow, eval_time: 34m}
      - alertname: SpanlineRetentionLow
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, connector: held}
            exp_annotations: {summary: held has 25m 0s of retention left}
      - {alertname: SpanlineRetentionRunningOut, eval_time: 45m}
      - alertname: SpanlineRetentionRunningOut
        eval_time: 46m
        exp_alerts:
          - exp_labels: {severity: critical, connector: held}
            exp_annotations: {summary: held loses changes in 14m 0s}
      - alertname: SpanlineRetentionRunningOut
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: critical, connector: held}
            exp_annotations: {summary: held loses changes in 0s}

  - name: a failed reload alerts until one succeeds
    interval: 1m
    input_series:
      - {series: 'spanline_last_reload_failed{instance="a:8083"}', values: 0 1x6 0x3}
    alert_rule_test:
      - {alertname: SpanlineReloadFailed, eval_time: 5m}
      - alertname: SpanlineReloadFailed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a:8083"}
            exp_annotations: {summary: "a:8083 could not reload its configuration file"}
      - {alertname: SpanlineReloadFailed, eval_time: 8m}

  - name: new dead letters alert, also before the first scrape, and old ones do not
    interval: 1m
    input_series:
      - {series: 'spanline_dead_letters_total{connector="bank", sink="early"}', values: 4x50}
      - {series: 'spanline_dead_letters_total{connector="bank", sink="late"}', values: 0x29 1x20}
    alert_rule_test:
      - alertname: SpanlineDeadLetters
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, connector: bank, sink: early}
            exp_annotations: {summary: Sink early of bank has new dead letters}
      - alertname: SpanlineDeadLetters
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, connector: bank, sink: late}
            exp_annotations: {summary: Sink late of bank has new dead letters}
      - {alertname: SpanlineDeadLetters, eval_time: 50m}
