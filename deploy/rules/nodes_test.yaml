rule_files: [../helm/headroom/files/rules/nodes.yaml]
tests:
  - name: idle, busy now and then, just allocated, unmeasured and unallocated
    interval: 1m
    input_series:
      - series: 'headroom_device_allocation{cluster="c", node="n", namespace="ml", pod="idle", container="app", UUID="GPU-a", finished="false"}'
        values: 1x140
      - series: 'DCGM_FI_DEV_GPU_UTIL{gpu="0", UUID="GPU-a", device="nvidia0", Hostname="dcgm-x", namespace="gpu-operator", pod="dcgm-x", exported_pod="one"}'
        values: 0x140
      - series: 'DCGM_FI_DEV_GPU_UTIL{gpu="0", UUID="GPU-a", device="nvidia0", Hostname="dcgm-x", namespace="gpu-operator", pod="dcgm-x", exported_pod="two"}'
        values: 0x140
      - series: 'headroom_device_allocation{cluster="c", node="n", namespace="ml", pod="bursts", container="app", UUID="GPU-b", finished="false"}'
        values: 1x140
      - series: 'DCGM_FI_DEV_GPU_UTIL{gpu="0", UUID="GPU-b", device="nvidia0", Hostname="dcgm-x", namespace="gpu-operator", pod="dcgm-x"}'
        values: 0x60 90 0x80
      - series: 'headroom_device_allocation{cluster="c", node="n", namespace="ml", pod="new", container="app", UUID="GPU-c", finished="false"}'
        values: _x100 1x40
      - series: 'DCGM_FI_DEV_GPU_UTIL{gpu="0", UUID="GPU-c", device="nvidia0", Hostname="dcgm-x", namespace="gpu-operator", pod="dcgm-x"}'
        values: 0x140
      - series: 'headroom_device_allocation{cluster="c", node="n", namespace="ml", pod="unmeasured", container="app", UUID="GPU-d", finished="false"}'
        values: 1x140
      - series: 'DCGM_FI_DEV_GPU_UTIL{gpu="0", UUID="GPU-e", device="nvidia0", Hostname="dcgm-x", namespace="gpu-operator", pod="dcgm-x"}'
        values: 0x140
    alert_rule_test:
      - alertname: HeadroomGPUAllocatedButIdle
        eval_time: 119m
        exp_alerts: []
      - alertname: HeadroomGPUAllocatedButIdle
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: info, cluster: c, node: n, namespace: ml, pod: idle, container: app, UUID: GPU-a}
            exp_annotations:
              summary: A GPU is allocated but idle.
              description: 'ml/idle has left GPU-a on n idle for two hours.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomgpuallocatedbutidle

  - name: busy with waits, busy without figures on waits, busy without waits and half idle
    interval: 1m
    input_series:
      - series: 'headroom_shared_pool_cpus{cluster="c", node="waits"}'
        values: 4x30
      - series: 'headroom_shared_pool_cpu_usage_seconds_total{cluster="c", node="waits"}'
        values: 0+240x30
      - series: 'headroom_shared_pool_cpu_pressure_seconds_total{cluster="c", node="waits"}'
        values: 0+120x30
      - series: 'headroom_shared_pool_cpus{cluster="c", node="no-figures"}'
        values: 4x30
      - series: 'headroom_shared_pool_cpu_usage_seconds_total{cluster="c", node="no-figures"}'
        values: 0+228x30
      - series: 'headroom_shared_pool_cpus{cluster="c", node="keeps-up"}'
        values: 4x30
      - series: 'headroom_shared_pool_cpu_usage_seconds_total{cluster="c", node="keeps-up"}'
        values: 0+240x30
      - series: 'headroom_shared_pool_cpu_pressure_seconds_total{cluster="c", node="keeps-up"}'
        values: 0+1x30
      - series: 'headroom_shared_pool_cpus{cluster="c", node="throttled"}'
        values: 4x30
      - series: 'headroom_shared_pool_cpu_usage_seconds_total{cluster="c", node="throttled"}'
        values: 0+120x30
      - series: 'headroom_shared_pool_cpu_pressure_seconds_total{cluster="c", node="throttled"}'
        values: 0+120x30
    alert_rule_test:
      - alertname: HeadroomSharedPoolStarved
        eval_time: 15m
        exp_alerts: []
      - alertname: HeadroomSharedPoolStarved
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, node: waits}
            exp_annotations:
              summary: A shared pool is starved.
              description: 'The shared CPUs of waits are 100% busy.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomsharedpoolstarved
          - exp_labels: {severity: warning, cluster: c, node: no-figures}
            exp_annotations:
              summary: A shared pool is starved.
              description: 'The shared CPUs of no-figures are 95% busy.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomsharedpoolstarved

  - name: drift that lasts, on a node that is scraped twice
    interval: 1m
    input_series:
      - series: 'headroom_cpuset_drift_containers{cluster="c", instance="a", node="n"}'
        values: 2x15 0x10
      - series: 'headroom_cpuset_drift_containers{cluster="c", instance="b", node="n"}'
        values: 2x15 0x10
      - series: 'headroom_cpuset_drift_containers{node="well"}'
        values: 0x25
    alert_rule_test:
      - alertname: HeadroomCpusetDrift
        eval_time: 9m
        exp_alerts: []
      - alertname: HeadroomCpusetDrift
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, node: n}
            exp_annotations:
              summary: Cpusets are not what the kubelet granted.
              description: 'Containers that drift on n: 2.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomcpusetdrift
      - alertname: HeadroomCpusetDrift
        eval_time: 20m
        exp_alerts: []

  - name: a pod is named where it has series
    interval: 1m
    input_series:
      - series: 'headroom_container_misaligned{cluster="c", node="n", namespace="ml", pod="train", container="app"}'
        values: 1x20
      - series: 'headroom_container_misaligned{cluster="c", node="n", namespace="ml", pod="train", container="proxy"}'
        values: 1x20
      - series: 'headroom_misaligned_containers{cluster="c", node="n"}'
        values: 2x20
      - series: 'headroom_misaligned_containers{node="unnamed"}'
        values: 1x20
      - series: 'headroom_misaligned_containers{node="well"}'
        values: 0x20
    alert_rule_test:
      - alertname: HeadroomPodMisaligned
        eval_time: 14m
        exp_alerts: []
      - alertname: HeadroomPodMisaligned
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: info, cluster: c, node: n, namespace: ml, pod: train}
            exp_annotations:
              summary: A pod is misaligned.
              description: 'ml/train on n has CPUs, memory and devices on different NUMA nodes.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroompodmisaligned
          - exp_labels: {severity: info, node: unnamed}
            exp_annotations:
              summary: A pod is misaligned.
              description: 'A container on unnamed has CPUs, memory and devices on different NUMA nodes.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroompodmisaligned

  - name: unhealthy, hidden by the kubelet, and merely unknown
    interval: 1m
    input_series:
      - series: 'headroom_numa_devices{cluster="c", instance="a", node="n", resource="gpu", numa_node="0", state="unhealthy"}'
        values: 1x15
      - series: 'headroom_numa_devices{cluster="c", instance="b", node="n", resource="gpu", numa_node="0", state="unhealthy"}'
        values: 1x15
      - series: 'headroom_numa_devices{cluster="c", instance="a", node="n", resource="gpu", numa_node="1", state="unhealthy"}'
        values: 1x15
      - series: 'headroom_numa_devices{cluster="c", instance="b", node="n", resource="gpu", numa_node="1", state="unhealthy"}'
        values: 1x15
      - series: 'headroom_kubelet_hidden_devices{node="m", resource="vf"}'
        values: 1x15
      - series: 'headroom_numa_devices{node="m", resource="vf", state="unhealthy"}'
        values: 0x15
      - series: 'headroom_numa_devices{node="m", resource="nvme", state="unknown"}'
        values: 4x15
    alert_rule_test:
      - alertname: HeadroomDeviceUnhealthy
        eval_time: 9m
        exp_alerts: []
      - alertname: HeadroomDeviceUnhealthy
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, node: n, resource: gpu}
            exp_annotations:
              summary: A device is unhealthy.
              description: 'Unhealthy gpu on n: 2.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomdeviceunhealthy
          - exp_labels: {severity: warning, node: m, resource: vf}
            exp_annotations:
              summary: A device is unhealthy.
              description: 'Unhealthy vf on m: 1.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomdeviceunhealthy

  - name: failing, failing through a restart of the kubelet, and absent
    interval: 1m
    input_series:
      - series: 'headroom_source_success{cluster="c", instance="a", node="n", source="cgroups"}'
        values: 0x20
      - series: 'headroom_source_success{cluster="c", instance="b", node="n", source="cgroups"}'
        values: 0x20
      - series: 'headroom_source_success{node="n", source="pod_resources"}'
        values: 0x2 1x18
      - series: 'headroom_source_absent{node="n", source="nvml"}'
        values: 1x20
    alert_rule_test:
      - alertname: HeadroomSourceFailing
        eval_time: 14m
        exp_alerts: []
      - alertname: HeadroomSourceFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, node: n, source: cgroups}
            exp_annotations:
              summary: An exporter cannot read a source.
              description: 'What cgroups tells of n is unknown.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomsourcefailing

  - name: a clash that two replicas see until it ends, and a short one
    interval: 1m
    input_series:
      - series: 'headroom_node_name_clash{cluster="c", instance="a", node="n"}'
        values: 1x10 stale
      - series: 'headroom_node_name_clash{cluster="c", instance="b", node="n"}'
        values: 1x10 stale
      - series: 'headroom_node_name_clash{cluster="c", instance="a", node="short"}'
        values: 1x2 stale
    alert_rule_test:
      - alertname: HeadroomNodeNameClash
        eval_time: 4m
        exp_alerts: []
      - alertname: HeadroomNodeNameClash
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, node: n}
            exp_annotations:
              summary: Exporters share a node name.
              description: 'More than one exporter reports as n, so advice on it is MAY_FAIL.'
              runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomnodenameclash
      - alertname: HeadroomNodeNameClash
        eval_time: 12m
        exp_alerts: []
