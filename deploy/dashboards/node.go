package main

const (
	nodeUID     = "headroom-node"
	ownerLabels = "namespace, pod, container"
	ownerLegend = "{{namespace}}/{{pod}}/{{container}}"
)

func nodeBoard() board {
	exclusive := total("cluster, "+ownerLabels, ownerLabels+", numa_node", `headroom_container_cpus{@node, state="exclusive"}`)
	return board{
		uid:         nodeUID,
		title:       "Node and NUMA",
		description: "One node: who has what on each NUMA node.",
		tags:        []string{exportersOnly},
		since:       "6h",
		variables:   withCluster("headroom_node_info", labelVariable("Node", "node", "headroom_node_info{@cluster}")),
		lines: [][]panel{{
			figure("NUMA nodes", "Those without CPUs or memory included.", plain, `max(headroom_machine_numa_nodes{@node})`),
			figure("CPUs", "Online hardware threads.", plain, `max(headroom_machine_cpus{@node, state="online"})`),
			figure("Pods", "Live pods.", plain, `max(headroom_kubelet_pods{@node})`),
			fault("Drifting", "Containers whose cpuset is not what the kubelet granted.", `max(headroom_cpuset_drift_containers{@node})`),
			fault("Misaligned", "Containers with CPUs, memory and devices on different NUMA nodes.", `max(headroom_misaligned_containers{@node})`),
			fault("Failing sources", "What they would tell is unknown.", total("", "source", `1 - headroom_source_success{@node}`)),
		}, {
			list("NUMA nodes", "What each has left.",
				column{"Grantable CPUs", plain, once("numa_node", `headroom_kubelet_grantable_cpus{@node}`)},
				column{"Exclusive CPUs", plain, once("numa_node", `headroom_numa_cpus{@node, state="exclusive"}`)},
				column{"Kept by finished init containers", plain, once("numa_node", `headroom_finished_init_cpus{@node}`)},
				column{"Unpinned memory", inBytes, once("numa_node", `headroom_numa_memory_bytes{@node, resource="memory", state="shared"}`)},
				column{"Free devices", plain, total("cluster, numa_node", "numa_node, resource", `headroom_numa_devices{@node, state="free"}`)}),
			list("Owners", "Containers with exclusive CPUs or devices.",
				column{"Exclusive CPUs", plain, exclusive},
				column{"Pinned memory", inBytes, total("cluster, "+ownerLabels, ownerLabels+", numa_node, resource", `headroom_container_pinned_memory_bytes{@node}`)},
				column{"Devices", plain, total("cluster, "+ownerLabels, ownerLabels+", resource, pool, device", `headroom_device_allocation{@node}`)},
				column{"Drifts", "bool_yes_no", once(ownerLabels, `headroom_container_cpuset_drift{@node}`)},
				column{"Misaligned", "bool_yes_no", once(ownerLabels, `headroom_container_misaligned{@node}`)}),
		}, {
			states("CPUs by NUMA node", "Each online CPU is in one state.", plain,
				query{"{{numa_node}} {{state}}", once("numa_node, state", `headroom_numa_cpus{@node}`) + " > 0"}),
			states("Memory by NUMA node", "Exclusive memory is pinned.", inBytes,
				query{"{{numa_node}} {{resource}} {{state}}", once("numa_node, resource, state", `headroom_numa_memory_bytes{@node}`) + " > 0"}),
		}, {
			graph("Shared pool", "In CPUs. Each exclusive CPU leaves the pool.", plain,
				query{"size", once("", `headroom_shared_pool_cpus{@node}`)},
				query{"requested", total("", "estimated", `headroom_shared_pool_requested_cpus{@node}`)},
				query{"used", once("", `rate(headroom_shared_pool_cpu_usage_seconds_total{@node}[$__rate_interval])`)},
				query{"containers waiting", once("", `rate(headroom_shared_pool_cpu_pressure_seconds_total{@node}[$__rate_interval])`)}),
			graph("Use of exclusive CPUs", "How busy each owner's own CPUs are.", ratio, query{ownerLegend,
				once(ownerLabels, `rate(headroom_container_exclusive_cpu_busy_seconds_total{@node}[$__rate_interval])`) + " / " + exclusive}),
			graph("Resident memory", "Where owners' memory really lies.", inBytes,
				query{ownerLegend + " on {{numa_node}}", once(ownerLabels+", numa_node", `headroom_container_resident_memory_bytes{@node}`)}),
		}, {
			list("Kubelet", "Its version and policies.", column{expr: once("version, "+policies, `headroom_kubelet_info{@node}`)}),
			list("Sources", "Those that this host has.",
				column{"Read took", seconds, once("source", `headroom_source_duration_seconds{@node} and headroom_source_success{@node}`)},
				column{"Works", "bool_yes_no", once("source", `headroom_source_success{@node}`)}),
			list("Distances", "The firmware's; 10 is local.", column{"Distance", plain, once("numa_node, to_numa_node", `headroom_numa_distance{@node}`)}),
		}},
	}
}
