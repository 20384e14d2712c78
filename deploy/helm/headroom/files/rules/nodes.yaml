# On the exporters' metrics, which need the label node. A node that is scraped twice counts once.
groups:
  - name: headroom-nodes
    rules:
      # dcgm-exporter's other labels depend on how it is run and scraped, and a UUID is unique in the world.
      - record: owner:headroom_gpu_utilization:ratio
        expr: |-
          max by (cluster, node, namespace, pod, container, UUID) (headroom_device_allocation{UUID!="", finished="false"})
          * on (UUID) group_left () max by (UUID) (DCGM_FI_DEV_GPU_UTIL) / 100

      - alert: HeadroomGPUAllocatedButIdle
        expr: owner:headroom_gpu_utilization:ratio < 0.05
        for: 2h
        labels:
          severity: info
        annotations:
          summary: A GPU is allocated but idle.
          description: '{{ $labels.namespace }}/{{ $labels.pod }} has left {{ $labels.UUID }} on {{ $labels.node }} idle for two hours.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomgpuallocatedbutidle

      - record: node:headroom_shared_pool_busy:ratio
        expr: |-
          max by (cluster, node) (
            rate(headroom_shared_pool_cpu_usage_seconds_total[5m]) / (headroom_shared_pool_cpus > 0)
          )

      # A kernel without pressure figures has no such series, and then being busy is enough.
      - alert: HeadroomSharedPoolStarved
        expr: |-
          node:headroom_shared_pool_busy:ratio > 0.9
          unless on (cluster, node) rate(headroom_shared_pool_cpu_pressure_seconds_total[5m]) < 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A shared pool is starved.
          description: 'The shared CPUs of {{ $labels.node }} are {{ $value | humanizePercentage }} busy.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomsharedpoolstarved

      - alert: HeadroomCpusetDrift
        expr: max by (cluster, node) (headroom_cpuset_drift_containers) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Cpusets are not what the kubelet granted.
          description: 'Containers that drift on {{ $labels.node }}: {{ $value }}.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomcpusetdrift

      # The second part is for owners that have no series of their own.
      - alert: HeadroomPodMisaligned
        expr: |-
          max by (cluster, node, namespace, pod) (headroom_container_misaligned)
          or on (cluster, node) max by (cluster, node) (headroom_misaligned_containers) > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: A pod is misaligned.
          description: '{{ if $labels.pod }}{{ $labels.namespace }}/{{ $labels.pod }}{{ else }}A container{{ end }} on {{ $labels.node }} has CPUs, memory and devices on different NUMA nodes.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroompodmisaligned

      - alert: HeadroomDeviceUnhealthy
        expr: |-
          max by (cluster, node, resource) (sum without (numa_node) (headroom_numa_devices{state="unhealthy"})) > 0
          or
          max by (cluster, node, resource) (headroom_kubelet_hidden_devices) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A device is unhealthy.
          description: 'Unhealthy {{ $labels.resource }} on {{ $labels.node }}: {{ $value }}.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomdeviceunhealthy

      - alert: HeadroomSourceFailing
        expr: min by (cluster, node, source) (headroom_source_success) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An exporter cannot read a source.
          description: 'What {{ $labels.source }} tells of {{ $labels.node }} is unknown.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomsourcefailing

      # This rule uses the aggregator's metric, since Prometheus scrapes each of the clashing exporters under a different node label.
      - alert: HeadroomNodeNameClash
        expr: max by (cluster, node) (headroom_node_name_clash) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Exporters share a node name.
          description: 'More than one exporter reports as {{ $labels.node }}, so advice on it is MAY_FAIL.'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/runbook.md#headroomnodenameclash
