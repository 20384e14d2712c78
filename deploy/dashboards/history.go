package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

const pluginID = "headroom-capacity-datasource"

// history has a series for each figure of the chosen resource, and for each group if groupBy is not empty.
func history(title, description, groupBy string, figures ...string) *timeseries.PanelBuilder {
	p := emptyGraph(title, description, plain).Datasource(chosenSource(pluginID)).Interval("1h")
	for i, name := range figures {
		target := variants.UnknownDataquery{
			"refId": refID(i), "datasource": chosenSource(pluginID), "queryType": "series", "resources": []string{"$resource"}, "figure": name,
		}
		if groupBy != "" {
			target["groupBy"] = groupBy
			p.DisplayName("${__field.labels.group}")
		}
		p.WithTarget(variants.NewUnknownDataqueryBuilderFromObject(target))
	}
	return p
}

func historyBoard() board {
	const instanceType = "node.kubernetes.io/instance-type"
	return board{
		uid:         "headroom-history",
		title:       "History",
		description: "The aggregator's own history, which outlasts Prometheus's.",
		since:       "30d",
		variables: []variable{
			sourceVariable(pluginID),
			dashboard.NewQueryVariableBuilder("resource").Label("Resource").Datasource(chosenSource(pluginID)).Current(selected("cpu")).
				Query(dashboard.StringOrMap{Map: map[string]any{"queryType": "variable", "list": "resources"}}).Refresh(dashboard.VariableRefreshOnTimeRangeChanged),
			dashboard.NewTextBoxVariableBuilder("group").Label("Group by").Description("A level of the first topology, or one of the server's group labels.").
				DefaultValue(dashboard.StringOrMap{String: new(instanceType)}).Current(selected(instanceType)),
		},
		lines: [][]panel{{
			history("$resource: capacity and use", "The peak is of five minutes. Used is measured for CPUs and memory alone.", "", "capacity", "allocated", "peak", "used"),
			history("$resource: fits current pods", "What more pods like those that the fleet runs could get.", "", "fitsCurrentPods"),
		}, {
			stacked(history("Allocated by namespace", "Means over each step.", "namespace", "allocated")),
			stacked(history("Allocated by $group", "Means over each step.", "$group", "allocated")),
		}, {
			history("Fits current pods, by $group", "Where the room is.", "$group", "fitsCurrentPods"),
			history("Blind spots", "Capacity whose owner is unknown, and what silent nodes last had.", "", "unknown", "silent"),
		}},
	}
}
