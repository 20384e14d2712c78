# On the aggregator's metrics. Every replica exports the same fleet, so no rule sums over replicas.
groups:
  - name: headroom-health
    rules:
      # Every replica must agree, since one that has lost Postgres takes the nodes of the others for stale.
      - alert: HeadroomNodeStale
        expr: |-
          count by (cluster, node) (headroom_stale_node_last_seen_timestamp_seconds)
          >= on (cluster) group_left () count by (cluster) (headroom_leader)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A node is stale.
          description: 'No aggregator hears from the exporter on {{ $labels.node }}.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomnodestale

      # Verdicts on any other basis come with no guarantee.
      - record: result:headroom_predictions:increase1h
        expr: |-
          max by (cluster, result) (
            sum without (verdict, kubelet) (increase(headroom_predictions_total{basis="kubelet"}[1h]))
          )

      - alert: HeadroomPredictionsDisagreeing
        expr: result:headroom_predictions:increase1h{result="disagreed"} > 0
        labels:
          severity: warning
        annotations:
          summary: Kubelets disagree with Headroom.
          description: 'Certain verdicts that proved wrong in an hour: about {{ $value | printf "%.0f" }}.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroompredictionsdisagreeing

      - alert: HeadroomDatabaseDown
        expr: min by (cluster) (headroom_database_up) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: An aggregator has lost Postgres.
          description: 'It takes no reports and no holds until Postgres is back.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomdatabasedown

      # The rule takes the minimum over two minutes, since a disk that is nearly full takes a write now and then.
      - alert: HeadroomDatabaseNotWritable
        expr: min by (cluster) (min_over_time(headroom_database_writable[2m])) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Postgres does not take writes.
          description: 'It answers, but reports, holds and definitions cannot be stored. Its disk may be full, or it may be read-only.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomdatabasenotwritable

      # It looks back, so that a cluster with exporters alone is quiet.
      - alert: HeadroomAggregatorDown
        expr: |-
          count by (cluster) (last_over_time(headroom_leader[6h]))
          unless count by (cluster) (headroom_leader)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No aggregator can be scraped.
          description: 'Alerts on capacity, stale nodes and Postgres cannot fire.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomaggregatordown

      - alert: HeadroomComputationFailing
        expr: max by (cluster, computation) (headroom_computation_success) == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Some metrics cannot be computed.
          description: 'Alerts on the {{ $labels.computation }} may not fire.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomcomputationfailing
