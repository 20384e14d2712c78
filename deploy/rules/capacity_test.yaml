rule_files: [../helm/headroom/files/rules/capacity.yaml]
tests:
  - name: two replicas see free devices that cannot be used, until some can
    interval: 1m
    input_series:
      - series: 'headroom_class_usable_devices{cluster="c", instance="a", kind="Resource", class="gpu"}'
        values: 5x40 10x10
      - series: 'headroom_class_usable_devices{cluster="c", instance="b", kind="Resource", class="gpu"}'
        values: 5x40 10x10
      - series: 'headroom_class_spare_devices{cluster="c", instance="a", kind="Resource", class="gpu"}'
        values: 0x50
      - series: 'headroom_class_spare_devices{cluster="c", instance="b", kind="Resource", class="gpu"}'
        values: 0x50
      - series: 'headroom_class_devices{cluster="c", instance="a", state="exclusive", kind="Resource", class="gpu"}'
        values: 80x50
      - series: 'headroom_class_devices{cluster="c", instance="b", state="exclusive", kind="Resource", class="gpu"}'
        values: 80x50
      - series: 'headroom_class_devices{cluster="c", instance="a", state="free", kind="Resource", class="gpu"}'
        values: 20x50
      - series: 'headroom_class_devices{cluster="c", instance="b", state="free", kind="Resource", class="gpu"}'
        values: 20x50
    alert_rule_test:
      - alertname: HeadroomClassNearlyExhausted
        eval_time: 29m
        exp_alerts: []
      - alertname: HeadroomClassNearlyExhausted
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, kind: Resource, class: gpu}
            exp_annotations:
              summary: A class is nearly exhausted.
              description: '5% of Resource gpu can still be had.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomclassnearlyexhausted
      - alertname: HeadroomClassNearlyExhausted
        eval_time: 45m
        exp_alerts: []

  - name: unknown devices, an empty class and shared devices with room are not exhausted
    interval: 1m
    input_series:
      - series: 'headroom_class_usable_devices{kind="Resource", class="nvme"}'
        values: 0x40
      - series: 'headroom_class_spare_devices{kind="Resource", class="nvme"}'
        values: 0x40
      - series: 'headroom_class_devices{state="unknown", kind="Resource", class="nvme"}'
        values: 4x40
      - series: 'headroom_class_devices{state="free", kind="Resource", class="nvme"}'
        values: 0x40
      - series: 'headroom_class_usable_devices{kind="Resource", class="empty"}'
        values: 0x40
      - series: 'headroom_class_spare_devices{kind="Resource", class="empty"}'
        values: 0x40
      - series: 'headroom_class_devices{state="free", kind="Resource", class="empty"}'
        values: 0x40
      - series: 'headroom_class_usable_devices{kind="Resource", class="sliced"}'
        values: 0x40
      - series: 'headroom_class_spare_devices{kind="Resource", class="sliced"}'
        values: 2x40
      - series: 'headroom_class_devices{state="shared", kind="Resource", class="sliced"}'
        values: 4x40
    alert_rule_test:
      - alertname: HeadroomClassNearlyExhausted
        eval_time: 35m
        exp_alerts: []

  - name: soon, already, late and only at the earliest
    interval: 1m
    input_series:
      - series: 'headroom_forecast_exhaustion_timestamp_seconds{cluster="c", instance="a", resource="gpu", estimate="expected"}'
        values: 871200x130
      - series: 'headroom_forecast_exhaustion_timestamp_seconds{cluster="c", instance="b", resource="gpu", estimate="expected"}'
        values: 871200x130
      - series: 'headroom_forecast_info{resource="cpu", outlook="full"}'
        values: 1x130
      - series: 'headroom_forecast_exhaustion_timestamp_seconds{resource="memory", estimate="expected"}'
        values: 5184000x130
      - series: 'headroom_forecast_exhaustion_timestamp_seconds{resource="memory", estimate="earliest"}'
        values: 86400x130
      - series: 'headroom_forecast_info{resource="pods", outlook="too_little_history"}'
        values: 1x130
    alert_rule_test:
      - alertname: HeadroomForecastToRunOut
        eval_time: 59m
        exp_alerts: []
      - alertname: HeadroomForecastToRunOut
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, resource: gpu}
            exp_annotations:
              summary: A resource is forecast to run out within 30 days.
              description: 'The daily peak of gpu reaches its capacity in 10d 0h 0m 0s.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomforecasttorunout
          - exp_labels: {severity: warning, resource: cpu}
            exp_annotations:
              summary: A resource is forecast to run out within 30 days.
              description: 'The daily peak of cpu has reached its capacity.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomforecasttorunout

  - name: room that may fail does not count, and one lagging replica does not either
    interval: 1m
    input_series:
      - series: 'headroom_shape_pods{cluster="c", instance="a", shape="train", verdict="fits"}'
        values: 1x9 0x20 stale
      - series: 'headroom_shape_pods{cluster="c", instance="b", shape="train", verdict="fits"}'
        values: 1x9 0x20 stale
      - series: 'headroom_shape_pods{cluster="c", instance="a", shape="train", verdict="may_fail"}'
        values: 3x40
      - series: 'headroom_shape_pods{cluster="c", instance="b", shape="train", verdict="may_fail"}'
        values: 3x40
      - series: 'headroom_shape_pods{cluster="c", instance="a", shape="serve", verdict="fits"}'
        values: 0x40
      - series: 'headroom_shape_pods{cluster="c", instance="b", shape="serve", verdict="fits"}'
        values: 2x40
    alert_rule_test:
      - alertname: HeadroomShapeNoLongerFits
        eval_time: 24m
        exp_alerts: []
      - alertname: HeadroomShapeNoLongerFits
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, shape: train}
            exp_annotations:
              summary: A key shape no longer fits.
              description: 'No node is sure to admit one more train.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomshapenolongerfits
      - alertname: HeadroomShapeNoLongerFits
        eval_time: 35m
        exp_alerts: []

  - name: a fifth in fragments, against a twentieth and other causes
    interval: 1m
    input_series:
      - series: 'headroom_fleet_capacity{cluster="c", instance="a", resource="cpu", unit="core"}'
        values: 100x70
      - series: 'headroom_fleet_capacity{cluster="c", instance="b", resource="cpu", unit="core"}'
        values: 100x70
      - series: 'headroom_fleet_free{cluster="c", instance="a", resource="cpu", unit="core", cause="numa_fragments"}'
        values: 20x70
      - series: 'headroom_fleet_free{cluster="c", instance="b", resource="cpu", unit="core", cause="numa_fragments"}'
        values: 20x70
      - series: 'headroom_fleet_capacity{resource="gpu"}'
        values: 100x70
      - series: 'headroom_fleet_free{resource="gpu", cause="numa_fragments"}'
        values: 5x70
      - series: 'headroom_fleet_free{resource="gpu", cause="stranded"}'
        values: 50x70
    alert_rule_test:
      - alertname: HeadroomNUMAFragmentation
        eval_time: 59m
        exp_alerts: []
      - alertname: HeadroomNUMAFragmentation
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: info, cluster: c, resource: cpu}
            exp_annotations:
              summary: Free capacity lies in NUMA fragments.
              description: '20% of cpu is free in pieces that no pod fits.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomnumafragmentation

  - name: two replicas count the same three pods, and the first of a new reason
    interval: 1m
    input_series:
      - series: 'headroom_leader{cluster="c", instance="a"}'
        values: 0x60
      - series: 'headroom_leader{cluster="c", instance="b"}'
        values: 0x60
      - series: 'headroom_kubelet_rejections_total{cluster="c", instance="a", reason="TopologyAffinityError"}'
        values: 0x19 3x40
      - series: 'headroom_kubelet_rejections_total{cluster="c", instance="b", reason="TopologyAffinityError"}'
        values: 0x19 3x40
      - series: 'headroom_kubelet_rejections_total{cluster="c", instance="a", reason="OutOfcpu"}'
        values: _x20 1x40
      - series: 'headroom_kubelet_rejections_total{cluster="c", instance="b", reason="OutOfcpu"}'
        values: _x20 1x40
    alert_rule_test:
      - alertname: HeadroomKubeletsRejectingPods
        eval_time: 19m
        exp_alerts: []
      - alertname: HeadroomKubeletsRejectingPods
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, reason: TopologyAffinityError}
            exp_annotations:
              summary: Kubelets are rejecting pods.
              description: 'Pods rejected with TopologyAffinityError in 15 minutes: about 3.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomkubeletsrejectingpods
          - exp_labels: {severity: warning, cluster: c, reason: OutOfcpu}
            exp_annotations:
              summary: Kubelets are rejecting pods.
              description: 'Pods rejected with OutOfcpu in 15 minutes: about 1.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomkubeletsrejectingpods
      - alertname: HeadroomKubeletsRejectingPods
        eval_time: 40m
        exp_alerts: []

  - name: a new Prometheus finds old rejections
    interval: 1m
    input_series:
      - series: 'headroom_leader'
        values: 1x20
      - series: 'headroom_kubelet_rejections_total{reason="OutOfcpu"}'
        values: 7x20
    alert_rule_test:
      - alertname: HeadroomKubeletsRejectingPods
        eval_time: 5m
        exp_alerts: []
      - alertname: HeadroomKubeletsRejectingPods
        eval_time: 16m
        exp_alerts: []

  - name: two replicas see a notebook with idle GPUs, until it uses them
    interval: 1m
    input_series:
      - series: 'headroom_long_idle_devices{cluster="c", instance="a", namespace="ml", workload="Notebook/lab", resource="nvidia.com/gpu"}'
        values: 4x70 stale
      - series: 'headroom_long_idle_devices{cluster="c", instance="b", namespace="ml", workload="Notebook/lab", resource="nvidia.com/gpu"}'
        values: 4x70 stale
    alert_rule_test:
      - alertname: HeadroomDevicesLongIdle
        eval_time: 59m
        exp_alerts: []
      - alertname: HeadroomDevicesLongIdle
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: info, cluster: c, namespace: ml, workload: Notebook/lab, resource: nvidia.com/gpu}
            exp_annotations:
              summary: A workload has left its devices idle for a day.
              description: Notebook/lab in ml has held 4 nvidia.com/gpu for 24 hours, and hardly used them.
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomdeviceslongidle
      - alertname: HeadroomDevicesLongIdle
        eval_time: 75m
        exp_alerts: []
