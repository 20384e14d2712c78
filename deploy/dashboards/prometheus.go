package main

import (
	"fmt"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
)

var (
	prometheusSource = chosenSource("prometheus")
	// matchers expands @cluster and @node to the label matchers that nearly every selector needs.
	matchers = strings.NewReplacer("@cluster", `cluster=~"$cluster"`, "@node", `cluster=~"$cluster", node="$node"`)
)

// query is PromQL, with the legend of its series or the heading of its column.
type query struct{ name, expr string }

func (q query) target(index int) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().Datasource(prometheusSource).RefId(refID(index)).Expr(matchers.Replace(q.expr))
}

func refID(index int) string { return string(rune('A' + index)) }

// once keeps one of the series that replicas export alike, or that come from scraping a node twice.
// Of series that differ in a label outside labels, it keeps the largest.
func once(labels, series string) string {
	return fmt.Sprintf("max by (%s) (%s)", strings.TrimSuffix("cluster, "+labels, ", "), series)
}

// total sums over all labels that are not in by, but not over replicas.
func total(by, labels, series string) string {
	return fmt.Sprintf("sum by (%s) (%s)", by, once(labels, series))
}

func labelVariable(title, label, selector string) *dashboard.QueryVariableBuilder {
	text := fmt.Sprintf("label_values(%s, %s)", matchers.Replace(selector), label)
	return dashboard.NewQueryVariableBuilder(label).
		Label(title).
		Datasource(prometheusSource).
		Query(dashboard.StringOrMap{String: &text}).
		Definition(text).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).
		Sort(dashboard.VariableSortAlphabeticalAsc)
}

// orAll adds the choice "All" to a variable, and selects it. "All" also matches series that lack the label.
func orAll(v *dashboard.QueryVariableBuilder) variable {
	return v.IncludeAll(true).AllValue(".*").Current(selected("$__all"))
}

// withCluster returns a dashboard's variables. selector has a series in every cluster.
func withCluster(selector string, others ...variable) []variable {
	return append([]variable{sourceVariable("prometheus"), orAll(labelVariable("Cluster", "cluster", selector))}, others...)
}
