package main

func devicesBoard() board {
	const (
		chosen = `@cluster, resource=~"$resource", node=~"$node"`
		labels = "node, numa_node, resource, state"
	)
	count := func(by, states string) string {
		return total(by, labels, `headroom_numa_devices{`+chosen+`, state=~"`+states+`"}`)
	}
	return board{
		uid:         "headroom-devices",
		title:       "Devices",
		description: "GPUs, NICs and other devices: their states and owners.",
		tags:        []string{exportersOnly},
		since:       "6h",
		variables: withCluster("headroom_node_info",
			orAll(labelVariable("Resource", "resource", "headroom_numa_devices{@cluster}").Multi(true)),
			orAll(labelVariable("Node", "node", `headroom_numa_devices{@cluster, resource=~"$resource"}`).Multi(true))),
		lines: [][]panel{{
			figure("Devices", "Physical devices and partitions, each counted once.", plain, count("", ".+")),
			figure("Free", "Not all may be usable: see the dashboard of classes.", plain, count("", "free")),
			figure("In use", "Exclusive or shared.", plain, count("", "exclusive|shared")),
			fault("Unhealthy", "With an owner or without.", count("", "unhealthy")),
			figure("Unknown", "Nothing tells who has them, as for a device that no plugin offers.", plain, count("", "unknown")),
			figure("Kept by init containers", "Devices or slots that only finished init containers hold.", plain,
				total("", "node, resource", `headroom_finished_init_devices{`+chosen+`}`)),
		}, {
			states("Devices by state", "Each is in one state.", plain, query{"{{state}}", count("state", ".+")}),
			graph("Share in use", "Of the devices whose state is known.", ratio,
				query{"{{resource}}", count("resource", "exclusive|shared") + " / (" + count("resource", "free|exclusive|shared|unhealthy") + " > 0)"}),
		}, {
			list("Unhealthy devices", "It is empty when all is well.",
				column{expr: once("node, resource, device, model, pci_address", `headroom_device_info{`+chosen+`, state="unhealthy"}`)}),
			list("Free by NUMA node", "The 500 NUMA nodes with the most.", column{"Free", plain, "topk(500, " + count("cluster, node, numa_node, resource", "free") + " > 0)"}),
		}, {
			list("Owners", "At most 2,000 rows; choose a resource or a node for the rest.",
				column{expr: "topk(2000, " + once("node, numa_node, resource, device, state, "+ownerLabels, `headroom_device_allocation{`+chosen+`}`) + ")"}),
		}, {
			graph("Idlest allocated GPUs", "It needs dcgm-exporter, and leaves out MIG instances.", ratio, query{"{{namespace}}/{{pod}} {{UUID}}",
				"bottomk(10, " + once("namespace, pod, UUID", `headroom_device_allocation{`+chosen+`, UUID!="", finished="false"}`) +
					" * on (UUID) group_left () max by (UUID) (DCGM_FI_DEV_GPU_UTIL) / 100)"}),
			states("Slots of shared devices", "Devices that a plugin offers as several.", plain,
				query{"{{state}}", total("state", "node, resource, device, state", `headroom_device_slots{`+chosen+`}`)}),
		}},
	}
}
