# On the aggregator's metrics. Every replica exports the same fleet, so no rule sums over replicas.
groups:
  - name: headroom-capacity
    rules:
      # Devices in an unknown state count neither as available nor as taken.
      - record: class:headroom_class_available:ratio
        expr: |-
          max by (cluster, kind, class) (
            (headroom_class_usable_devices + headroom_class_spare_devices)
            / (sum without (state) (headroom_class_devices{state!="unknown"}) > 0)
          )

      - alert: HeadroomClassNearlyExhausted
        expr: class:headroom_class_available:ratio < 0.1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A class is nearly exhausted.
          description: '{{ $value | humanizePercentage }} of {{ $labels.kind }} {{ $labels.class }} can still be had.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomclassnearlyexhausted

      - record: resource:headroom_forecast_remaining:seconds
        expr: |-
          0 * max by (cluster, resource) (headroom_forecast_info{outlook="full"})
          or
          clamp_min(max by (cluster, resource) (headroom_forecast_exhaustion_timestamp_seconds{estimate="expected"}) - time(), 0)

      - alert: HeadroomForecastToRunOut
        expr: resource:headroom_forecast_remaining:seconds < 30 * 86400
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A resource is forecast to run out within 30 days.
          description: 'The daily peak of {{ $labels.resource }} {{ if $value }}reaches its capacity in {{ $value | humanizeDuration }}{{ else }}has reached its capacity{{ end }}.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomforecasttorunout

      - record: shape:headroom_shape_pods:max
        expr: max by (cluster, shape, verdict) (headroom_shape_pods)

      - alert: HeadroomShapeNoLongerFits
        expr: max by (cluster, shape) (shape:headroom_shape_pods:max{verdict="fits"}) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A key shape no longer fits.
          description: 'No node is sure to admit one more {{ $labels.shape }}.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomshapenolongerfits

      # Of the capacity, since a full fleet has little free and most of that in fragments.
      - record: resource:headroom_numa_fragments:ratio
        expr: |-
          max by (cluster, resource) (
            headroom_fleet_free{cause="numa_fragments"} / ignoring (cause) (headroom_fleet_capacity > 0)
          )

      - alert: HeadroomNUMAFragmentation
        expr: resource:headroom_numa_fragments:ratio > 0.1
        for: 1h
        labels:
          severity: info
        annotations:
          summary: Free capacity lies in NUMA fragments.
          description: '{{ $value | humanizePercentage }} of {{ $labels.resource }} is free in pieces that no pod fits.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomnumafragmentation

      # increase() misses the first pod of a new reason, so a new series on an old replica counts whole.
      - record: reason:headroom_kubelet_rejections:increase15m
        expr: |-
          max by (cluster, reason) (
            (
              headroom_kubelet_rejections_total unless headroom_kubelet_rejections_total offset 15m
              and ignoring (reason) headroom_leader offset 15m
            )
            or increase(headroom_kubelet_rejections_total[15m])
          )

      - alert: HeadroomKubeletsRejectingPods
        expr: reason:headroom_kubelet_rejections:increase15m > 0
        labels:
          severity: warning
        annotations:
          summary: Kubelets are rejecting pods.
          description: 'Pods rejected with {{ $labels.reason }} in 15 minutes: about {{ $value | printf "%.0f" }}.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomkubeletsrejectingpods

      - alert: HeadroomDevicesLongIdle
        expr: max by (cluster, namespace, workload, resource) (headroom_long_idle_devices) > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: A workload has left its devices idle for a day.
          description: '{{ $labels.workload }} in {{ $labels.namespace }} has held {{ $value | printf "%.3g" }} {{ $labels.resource }} for 24 hours, and hardly used them.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomdeviceslongidle
