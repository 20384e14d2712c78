package main

import "fmt"

// ownRate returns a query for the rate of work that each replica does for itself.
func ownRate(by, selector string) string {
	return fmt.Sprintf("sum by (instance, %s) (rate(%s[$__rate_interval]))", by, selector)
}

func slowestPercent(by, histogram string) string {
	return "histogram_quantile(0.99, " + ownRate(by+", le", histogram+"_bucket{@cluster}") + ")"
}

func healthBoard() board {
	return board{
		uid:         "headroom-health",
		title:       "Health",
		description: "Headroom's own aggregators and exporters.",
		since:       "6h",
		variables:   withCluster(`{__name__=~"headroom_leader|headroom_exporter_build_info"}`),
		lines: [][]panel{{
			figure("Postgres is up", "For every replica.", "bool_yes_no", `min(headroom_database_up{@cluster})`),
			fault("Stale nodes", "Their exporters are silent.", total("", "", `headroom_fleet_nodes{@cluster, report="stale"}`)),
			fault("Not pushing", "Exporters that have no stream to an aggregator.", total("", "node", `1 - headroom_push_connected{@cluster}`)),
			fault("Broken config files", "The log names them.", total("", "", `headroom_config_broken_files{@cluster}`)),
			fault("Owners left out", "Those past their node's budget of series.", total("", "node", `headroom_owners_omitted{@cluster}`)),
			figure("Holds", "Active holds.", plain, total("", "", `headroom_holds{@cluster}`)),
		}, {
			list("Replicas", "One leads in each cluster.",
				column{"Leads", "bool_yes_no", once("instance", `headroom_leader{@cluster}`)},
				column{"Postgres", "bool_yes_no", once("instance", `headroom_database_up{@cluster}`)},
				column{"Kubernetes", "bool_yes_no", `min by (cluster, instance) (headroom_kubernetes_up{@cluster})`},
				column{"Memory", inBytes, once("instance", `process_resident_memory_bytes{@cluster} and headroom_leader{@cluster}`)},
				column{"CPUs", plain, once("instance", `rate(process_cpu_seconds_total{@cluster}[$__rate_interval]) and headroom_leader{@cluster}`)}),
			stacked(graph("Nodes by report", "None is a node that is known only from the Kubernetes API.", plain,
				query{"{{report}}", total("report", "report", `headroom_fleet_nodes{@cluster}`)})),
			list("Stale nodes", "At most the 500 that fell silent last.",
				column{"Silent for", seconds, "time() - " + once("node", `headroom_stale_node_last_seen_timestamp_seconds{@cluster}`)}),
		}, {
			graph("API calls", "Over gRPC and REST.", perSecond, query{"{{instance}} {{method}}", ownRate("method", `headroom_api_call_duration_seconds_count{@cluster}`)}),
			graph("API errors", "Bad input is included.", perSecond, query{"{{instance}} {{code}}", ownRate("code", `headroom_api_call_duration_seconds_count{@cluster, code!="OK"}`)}),
			graph("API latency", "The 99th percentile.", seconds, query{"{{instance}} {{method}}", slowestPercent("method", "headroom_api_call_duration_seconds")}),
		}, {
			graph("Reports", "Snapshots and heartbeats from exporters.", perSecond, query{"{{instance}} {{outcome}}", ownRate("outcome", `headroom_reports_total{@cluster}`)}),
			graph("Predictions", "Bound pods in an hour, by whether their kubelet agreed.", plain,
				query{"{{result}}", total("result", "verdict, basis, kubelet, result", `increase(headroom_predictions_total{@cluster}[1h])`)}),
			graph("Rejections by kubelets", "Pods in an hour.", plain,
				query{"{{reason}}", total("reason", "reason", `increase(headroom_kubelet_rejections_total{@cluster}[1h])`)}),
		}, {
			graph("Extender latency", "The 99th percentile, waits for earlier pods included.", seconds,
				query{"{{instance}} {{verb}}", slowestPercent("verb", "headroom_extender_call_duration_seconds")}),
			graph("Extender binds", "Binds fail while Postgres or the watch is away.", perSecond,
				query{"{{instance}} {{result}}", ownRate("result", `headroom_extender_binds_total{@cluster}`)}),
			list("Background computations", "Metrics that are too slow for a scrape.",
				column{"Age", seconds, "time() - " + once("instance, computation", `headroom_computation_timestamp_seconds{@cluster}`)},
				column{"Took", seconds, once("instance, computation", `headroom_computation_duration_seconds{@cluster}`)},
				column{"Worked", "bool_yes_no", once("instance, computation", `headroom_computation_success{@cluster}`)}),
		}, {
			graph("Slowest reads of sources", "Over all exporters.", seconds,
				query{"{{source}}", `max by (source) (headroom_source_duration_seconds{@cluster} and headroom_source_success{@cluster})`}),
			graph("Failed pushes", "Streams to an aggregator that failed, and states that spools dropped, which history lacks.", perSecond,
				query{"streams", total("", "node", `rate(headroom_push_failures_total{@cluster}[$__rate_interval])`)},
				query{"dropped states", total("", "node", `rate(headroom_spool_dropped_total{@cluster}[$__rate_interval])`)}),
			list("Exporter versions", "Nodes by version.", column{"Nodes", plain, total("version", "node, version", `headroom_exporter_build_info{@cluster}`)}),
		}},
	}
}
