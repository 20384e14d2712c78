rule_files: [../helm/headroom/files/rules/health.yaml]
tests:
  - name: stale to both replicas, and to one
    interval: 1m
    input_series:
      - series: 'headroom_leader{cluster="c", instance="a"}'
        values: 0x30
      - series: 'headroom_leader{cluster="c", instance="b"}'
        values: 0x30
      - series: 'headroom_stale_node_last_seen_timestamp_seconds{cluster="c", instance="a", node="gone"}'
        values: 0x15 stale
      - series: 'headroom_stale_node_last_seen_timestamp_seconds{cluster="c", instance="b", node="gone"}'
        values: 0x15 stale
      - series: 'headroom_stale_node_last_seen_timestamp_seconds{cluster="c", instance="a", node="heard-by-b"}'
        values: 0x30
    alert_rule_test:
      - alertname: HeadroomNodeStale
        eval_time: 9m
        exp_alerts: []
      - alertname: HeadroomNodeStale
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, node: gone}
            exp_annotations:
              summary: A node is stale.
              description: 'No aggregator hears from the exporter on gone.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomnodestale
      - alertname: HeadroomNodeStale
        eval_time: 20m
        exp_alerts: []

  - name: two replicas count the same two pods, and other bases do not count
    interval: 1m
    input_series:
      - series: 'headroom_predictions_total{cluster="c", instance="a", verdict="fits", basis="kubelet", kubelet="rejected", result="disagreed"}'
        values: 0x69 1x80
      - series: 'headroom_predictions_total{cluster="c", instance="b", verdict="fits", basis="kubelet", kubelet="rejected", result="disagreed"}'
        values: 0x69 1x80
      - series: 'headroom_predictions_total{cluster="c", instance="a", verdict="no_fit", basis="kubelet", kubelet="admitted", result="disagreed"}'
        values: 0x69 1x80
      - series: 'headroom_predictions_total{cluster="c", instance="b", verdict="no_fit", basis="kubelet", kubelet="admitted", result="disagreed"}'
        values: 0x69 1x80
      - series: 'headroom_predictions_total{verdict="fits", basis="totals", kubelet="rejected", result="disagreed"}'
        values: 0+1x150
      - series: 'headroom_predictions_total{verdict="fits", basis="kubelet", kubelet="admitted", result="agreed"}'
        values: 0+9x150
    alert_rule_test:
      - alertname: HeadroomPredictionsDisagreeing
        eval_time: 69m
        exp_alerts: []
      - alertname: HeadroomPredictionsDisagreeing
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, result: disagreed}
            exp_annotations:
              summary: Kubelets disagree with Headroom.
              description: 'Certain verdicts that proved wrong in an hour: about 2.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroompredictionsdisagreeing
      - alertname: HeadroomPredictionsDisagreeing
        eval_time: 135m
        exp_alerts: []

  - name: one replica loses it briefly, and then for long
    interval: 1m
    input_series:
      - series: 'headroom_database_up{cluster="c", instance="a"}'
        values: 0x2 1x6 0x10 1x5
      - series: 'headroom_database_up{cluster="c", instance="b"}'
        values: 1x26
    alert_rule_test:
      - alertname: HeadroomDatabaseDown
        eval_time: 6m
        exp_alerts: []
      - alertname: HeadroomDatabaseDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, cluster: c}
            exp_annotations:
              summary: An aggregator has lost Postgres.
              description: 'It takes no reports and no holds until Postgres is back.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomdatabasedown
      - alertname: HeadroomDatabaseDown
        eval_time: 25m
        exp_alerts: []

  - name: one refused write, and then a disk that is nearly full
    interval: 1m
    input_series:
      - series: 'headroom_database_writable{cluster="c", instance="a"}'
        values: 1 0 1x7 0 0 1 0 0 1 0 0 1x8
      - series: 'headroom_database_writable{cluster="c", instance="b"}'
        values: 1x26
    alert_rule_test:
      - alertname: HeadroomDatabaseNotWritable
        eval_time: 7m
        exp_alerts: []
      - alertname: HeadroomDatabaseNotWritable
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, cluster: c}
            exp_annotations:
              summary: Postgres does not take writes.
              description: 'It answers, but reports, holds and definitions cannot be stored. Its disk may be full, or it may be read-only.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomdatabasenotwritable
      - alertname: HeadroomDatabaseNotWritable
        eval_time: 22m
        exp_alerts: []

  - name: one replica goes and then the other, beside a cluster with exporters alone
    interval: 1m
    input_series:
      - series: 'headroom_leader{cluster="c", instance="a"}'
        values: 1x4 stale
      - series: 'headroom_leader{cluster="c", instance="b"}'
        values: 1x19 stale
      - series: 'headroom_node_info{cluster="bare"}'
        values: 1x30
    alert_rule_test:
      - alertname: HeadroomAggregatorDown
        eval_time: 19m
        exp_alerts: []
      - alertname: HeadroomAggregatorDown
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical, cluster: c}
            exp_annotations:
              summary: No aggregator can be scraped.
              description: 'Alerts on capacity, stale nodes and Postgres cannot fire.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomaggregatordown

  - name: failing on both replicas, and on one
    interval: 1m
    input_series:
      - series: 'headroom_computation_success{cluster="c", instance="a", computation="shapes"}'
        values: 0x40
      - series: 'headroom_computation_success{cluster="c", instance="b", computation="shapes"}'
        values: 0x40
      - series: 'headroom_computation_success{cluster="c", instance="a", computation="room"}'
        values: 0x40
      - series: 'headroom_computation_success{cluster="c", instance="b", computation="room"}'
        values: 1x40
    alert_rule_test:
      - alertname: HeadroomComputationFailing
        eval_time: 29m
        exp_alerts: []
      - alertname: HeadroomComputationFailing
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, computation: shapes}
            exp_annotations:
              summary: Some metrics cannot be computed.
              description: 'Alerts on the shapes may not fire.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomcomputationfailing
