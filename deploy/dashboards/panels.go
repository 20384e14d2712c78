package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// These are Grafana's names for units.
const (
	plain     = "short"
	ratio     = "percentunit"
	inBytes   = "bytes"
	seconds   = "s"
	perSecond = "ops"
)

// stateColours is from Okabe and Ito's palette, which is safe for colour blindness.
var stateColours = []struct{ state, colour string }{
	{"exclusive", "#0072B2"},
	{"pooled", "#CC79A7"},
	{"shared", "#56B4E9"},
	{"free", "#009E73"},
	{"fits_current_pods", "#009E73"},
	{"reserved", "#E69F00"},
	{"held", "#E69F00"},
	{"blocked", "#F0E442"},
	{"unhealthy", "#D55E00"},
	{"unknown", "#999999"},
}

// figure returns a panel that shows the latest value of one query.
func figure(title, description, unit, expr string) *stat.PanelBuilder {
	return stat.NewPanelBuilder().
		Title(title).
		Description(description).
		Datasource(prometheusSource).
		Unit(unit).
		NoValue("unknown").
		GraphMode(common.BigValueGraphModeNone).
		ColorMode(common.BigValueColorModeNone).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		WithTarget(query{expr: expr}.target(0).Instant())
}

// fault returns a panel for a count that should be zero. Any other value is coloured.
func fault(title, description, expr string) *stat.PanelBuilder {
	steps := []dashboard.Threshold{{Color: "text"}, {Color: "#D55E00", Value: new(1.0)}}
	return figure(title, description, plain, expr).ColorMode(common.BigValueColorModeValue).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps))
}

func emptyGraph(title, description, unit string) *timeseries.PanelBuilder {
	legend := common.NewVizLegendOptionsBuilder().
		ShowLegend(true).
		DisplayMode(common.LegendDisplayModeList).
		Placement(common.LegendPlacementBottom)
	tooltip := common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending)
	return timeseries.NewPanelBuilder().
		Title(title).
		Description(description).
		Unit(unit).
		Min(0).
		ShowPoints(common.VisibilityModeNever).
		Legend(legend).
		Tooltip(tooltip)
}

func graph(title, description, unit string, queries ...query) *timeseries.PanelBuilder {
	p := emptyGraph(title, description, unit).Datasource(prometheusSource)
	for i, q := range queries {
		p.WithTarget(q.target(i).Range().LegendFormat(q.name))
	}
	return p
}

func stacked(p *timeseries.PanelBuilder) *timeseries.PanelBuilder {
	return p.FillOpacity(60).Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal))
}

// states stacks series whose legends end in a state, which has the same colour everywhere.
func states(title, description, unit string, queries ...query) *timeseries.PanelBuilder {
	p := stacked(graph(title, description, unit, queries...))
	for _, entry := range stateColours {
		colour := map[string]string{"mode": "fixed", "fixedColor": entry.colour}
		p.OverrideByRegexp("/(^| )"+entry.state+"$/", []dashboard.DynamicConfigValue{{Id: "color", Value: colour}})
	}
	return p
}

// column is a query whose series have the same labels as those of the table's other columns.
type column struct{ heading, unit, expr string }

// list returns a table with a row for each set of labels, sorted by its first column. A column without a heading is hidden.
func list(title, description string, columns ...column) *table.PanelBuilder {
	p := table.NewPanelBuilder().Title(title).Description(description).Datasource(prometheusSource).Filterable(true)
	headings := map[string]string{}
	hidden := map[string]bool{"Time": true}
	for i, c := range columns {
		p.WithTarget(query{expr: c.expr}.target(i).Instant().Format(prometheus.PromQueryFormatTable))
		field := "Value"
		if len(columns) > 1 {
			field += " #" + refID(i)
		}
		if c.heading == "" {
			hidden[field] = true
			continue
		}
		headings[field] = c.heading
		p.OverrideByName(c.heading, []dashboard.DynamicConfigValue{{Id: "unit", Value: c.unit}})
	}
	if first := columns[0].heading; first != "" {
		p.SortBy([]cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName(first).Desc(true)})
	}
	toNode := map[string]string{
		"title": "Node and NUMA",
		"url":   "/d/" + nodeUID + "?var-node=${__value.text:percentencode}&${datasource:queryparam}&${cluster:queryparam}&${__url_time_range}",
	}
	organize := map[string]any{"excludeByName": hidden, "renameByName": headings}
	return p.OverrideByName("node", []dashboard.DynamicConfigValue{{Id: "links", Value: []any{toNode}}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "merge", Options: map[string]any{}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: organize})
}
