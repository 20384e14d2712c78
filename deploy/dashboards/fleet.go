package main

func fleetBoard() board {
	const cpuLabels = "node, numa_node, state"
	grantable := `headroom_kubelet_grantable_cpus{@cluster}`
	return board{
		uid:         "headroom-fleet",
		title:       "Fleet",
		description: "CPUs, memory and faults over all nodes.",
		tags:        []string{exportersOnly},
		since:       "6h",
		variables:   withCluster("headroom_node_info"),
		lines: [][]panel{{
			figure("Nodes", "Nodes whose exporter is scraped.", plain, total("", "node", `headroom_node_info{@cluster}`)),
			figure("CPUs", "Online hardware threads.", plain, total("", cpuLabels, `headroom_numa_cpus{@cluster}`)),
			figure("Grantable CPUs", "CPUs that kubelets can still make exclusive.", plain, total("", "node, numa_node", grantable)),
			figure("Best NUMA node", "The most grantable CPUs on any one NUMA node.", plain, "max("+grantable+")"),
			fault("Drifting", "Containers whose cpuset is not what the kubelet granted.", total("", "node", `headroom_cpuset_drift_containers{@cluster}`)),
			fault("Misaligned", "Containers with CPUs, memory and devices on different NUMA nodes.", total("", "node", `headroom_misaligned_containers{@cluster}`)),
			fault("Unhealthy devices", "See the devices dashboard for which.", total("", "node, numa_node, resource", `headroom_numa_devices{@cluster, state="unhealthy"}`)),
			fault("Failing sources", "What they would tell is unknown.", total("", "node, source", `1 - headroom_source_success{@cluster}`)),
		}, {
			list("Needs attention", "Nodes with a fault. It is empty when all is well.",
				column{"Drifting", plain, once("node", `headroom_cpuset_drift_containers{@cluster}`) + " > 0"},
				column{"Misaligned", plain, once("node", `headroom_misaligned_containers{@cluster}`) + " > 0"},
				column{"Unhealthy devices", plain, total("cluster, node", "node, numa_node, resource", `headroom_numa_devices{@cluster, state="unhealthy"}`) + " > 0"},
				column{"Failing sources", plain, total("cluster, node", "node, source", `1 - headroom_source_success{@cluster}`) + " > 0"}),
			list("Room by node", "A pod that must lie on one NUMA node can have no more than the best one has.",
				column{"Best NUMA node", plain, once("node", grantable)},
				column{"Grantable CPUs", plain, total("cluster, node", "node, numa_node", grantable)},
				column{"Shared pool", plain, once("node", `headroom_shared_pool_cpus{@cluster}`)},
				column{"Split cores", plain, total("cluster, node", "node, numa_node", `headroom_numa_split_cores{@cluster}`)}),
		}, {
			states("CPUs by state", "Each online CPU is in one state.", plain, query{"{{state}}", total("state", cpuLabels, `headroom_numa_cpus{@cluster}`)}),
			states("Memory by state", "Exclusive memory is pinned to NUMA nodes. Huge pages are included.", inBytes,
				query{"{{state}}", total("state", cpuLabels+", resource", `headroom_numa_memory_bytes{@cluster}`)}),
		}, {
			graph("Exclusive CPUs by namespace", "The ten largest, of the owners that have series.", plain, query{"{{namespace}}",
				"topk(10, " + total("namespace", "node, namespace, pod, container, numa_node", `headroom_container_cpus{@cluster, state="exclusive"}`) + ")"}),
			graph("Busiest shared pools", "CPU time used, over the CPUs that the pool has left.", ratio, query{"{{node}}",
				"topk(10, " + once("node", `rate(headroom_shared_pool_cpu_usage_seconds_total{@cluster}[$__rate_interval]) / headroom_shared_pool_cpus{@cluster}`) + ")"}),
			list("Kubelet policies", "Nodes by their kubelet's policies.", column{"Nodes", plain, total(policies, "node, "+policies, `headroom_kubelet_info{@cluster}`)}),
		}},
	}
}

const policies = "topology_manager_policy, topology_manager_scope, cpu_manager_policy, memory_manager_policy"
