package main

func capacityBoard() board {
	const (
		class    = `@cluster, class="$class"`
		resource = `@cluster, resource="$resource"`
		byClass  = "kind, class"
		byUnit   = "kind, topology, level, unit"
	)
	inUnits := func(state string) string {
		return once(byUnit, `headroom_class_unit_devices{`+class+`, state="`+state+`"}`)
	}
	remaining := func(estimate string) string {
		return "clamp_min(" + once("resource", `headroom_forecast_exhaustion_timestamp_seconds{@cluster, estimate="`+estimate+`"}`) + " - time(), 0)"
	}
	return board{
		uid:         "headroom-capacity",
		title:       "Classes and capacity",
		description: "What can still be had, why the rest cannot, and when it runs out.",
		since:       "7d",
		variables: withCluster("headroom_leader",
			labelVariable("Class", "class", "headroom_class_devices{@cluster}"),
			labelVariable("Resource", "resource", "headroom_fleet_capacity{@cluster}").Current(selected("cpu"))),
		lines: [][]panel{{
			list("Classes", usableMeaning+" Classes may overlap.",
				column{"Total", plain, once(byClass, `sum without (state) (headroom_class_devices{@cluster})`)},
				column{"Free", plain, once(byClass, `headroom_class_devices{@cluster, state="free"}`)},
				column{"Usable", plain, once(byClass, `headroom_class_usable_devices{@cluster}`)},
				column{"Unknown", plain, once(byClass, `headroom_class_devices{@cluster, state="unknown"}`)},
				column{"Most on a node", plain, once(byClass, `headroom_class_largest_request_devices{@cluster, scope="node"}`)},
				column{"Most on a NUMA node", plain, once(byClass, `headroom_class_largest_request_devices{@cluster, scope="numa_node"}`)}),
			graph("Pods that still fit", "For each shape of 'headroom serve --shape', counted alone.", plain,
				query{"{{shape}}", total("shape", "shape", `headroom_shape_pods{@cluster, verdict="fits"}`)},
				query{"{{shape}}, with those that may fail", total("shape", "shape", `sum without (verdict) (headroom_shape_pods{@cluster})`)}),
		}, {
			states("$class by state", "The states sum to its total.", plain, query{"{{kind}} {{state}}", total("kind, state", "kind, state", `headroom_class_devices{`+class+`}`)}),
			stacked(graph("$class by namespace", "The ten largest, in whole devices.", plain,
				query{"{{kind}} {{namespace}}", "topk(10, " + total("kind, namespace", "kind, namespace, state", `headroom_class_namespace_devices{`+class+`}`) + ")"})),
			list("$class by topology unit", usableMeaning+" Each level counts every device again.",
				column{"Usable", plain, inUnits("usable")}, column{"Free", plain, inUnits("free")}, column{"Total", plain, inUnits("total")}),
		}, {
			graph("$resource: capacity and use", "Stale nodes are not in the capacity.", plain,
				query{"capacity", total("", "", `headroom_fleet_capacity{`+resource+`}`)},
				query{"allocated", total("", "", `headroom_fleet_allocated{`+resource+`}`)},
				query{"unknown", total("", "", `headroom_fleet_unknown{`+resource+`}`)},
				query{"on stale nodes", total("", "", `headroom_fleet_silent{`+resource+`}`)}),
			states("$resource: what is free", "What fits more pods like those that the fleet runs, and why the rest does not.", plain,
				query{"{{cause}}", total("cause", "cause", `headroom_fleet_free{`+resource+`}`)}),
			graph("$resource: waste", "Parts of what is allocated, which may overlap.", plain, query{"{{cause}}", total("cause", "cause", `headroom_fleet_wasted{`+resource+`}`)}),
		}, {
			graph("Idle device-hours by namespace", "Allocated and measured as idle in the last 24 hours. The ten largest.", plain,
				query{"{{namespace}} {{resource}}", "topk(10, " + total("namespace, resource", "namespace, resource", `headroom_namespace_idle_device_seconds{@cluster}`) + ") / 3600"}),
			list("Devices that were idle for a day", "It is empty when no measured device has been idle that long.",
				column{"Devices", plain, once("namespace, workload, resource", `headroom_long_idle_devices{@cluster}`)}),
		}, {
			list("Time until it runs out", "When the daily peak reaches the capacity, if that is within two years.",
				column{"Expected", seconds, remaining("expected")}, column{"At the earliest", seconds, remaining("earliest")}, column{"At the latest", seconds, remaining("latest")}),
			list("Outlook", "A forecast needs three weeks of history.", column{expr: once("resource, outlook", `headroom_forecast_info{@cluster}`)}),
		}},
	}
}

const usableMeaning = "Usable is the free devices that new pods could get now, counted for pods of one device, one core and 1Gi of memory."
