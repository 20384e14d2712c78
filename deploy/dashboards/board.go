package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

const (
	gridWidth = 24
	// exportersOnly tags the dashboards that need no aggregator.
	exportersOnly = "headroom-exporter"
)

type (
	panel    = cog.Builder[dashboard.Panel]
	variable = cog.Builder[dashboard.VariableModel]
)

// board is a dashboard. The panels of a line share its width evenly.
type board struct {
	uid, title, description string
	tags                    []string
	since                   string
	variables               []variable
	lines                   [][]panel
}

// chosenSource is the data source that a dashboard's variable names.
func chosenSource(plugin string) common.DataSourceRef {
	return common.DataSourceRef{Type: &plugin, Uid: new("${datasource}")}
}

func sourceVariable(plugin string) variable {
	return dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type(plugin)
}

func selected(value string) dashboard.VariableOption {
	text := dashboard.StringOrArrayOfString{String: &value}
	return dashboard.VariableOption{Text: text, Value: text}
}

//nolint:staticcheck // The classic model is deprecated, but it is the one that older Grafanas read too.
func (b board) builder() *dashboard.DashboardBuilder {
	otherDashboards := dashboard.NewDashboardLinkBuilder("Headroom").
		Type(dashboard.DashboardLinkTypeDashboards).
		Tags([]string{"headroom"}).
		AsDropdown(true).
		KeepTime(true)
	d := dashboard.NewDashboardBuilder("Headroom / "+b.title).
		Uid(b.uid).
		Description(b.description).
		Tags(append([]string{"headroom"}, b.tags...)).
		Time("now-"+b.since, "now").
		Timezone("browser").
		Refresh("1m").
		Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Variables(b.variables).
		Link(otherDashboards)
	var id, top uint32
	for _, line := range b.lines {
		place := dashboard.GridPos{Y: top, W: gridWidth / uint32(len(line))}
		for _, p := range line {
			id++
			d.WithPanel(placed{p, id, place})
			place.X += place.W
		}
		first, _ := line[0].Build() // Building the dashboard reports any error in the panel.
		top += heightOf(first)
	}
	return d
}

// placed gives a panel of any kind its id and its place.
type placed struct {
	panel
	id    uint32
	place dashboard.GridPos
}

func (p placed) Build() (dashboard.Panel, error) {
	built, err := p.panel.Build()
	p.place.H = heightOf(built)
	built.Id = &p.id
	built.GridPos = &p.place
	return built, err
}

func heightOf(p dashboard.Panel) uint32 {
	if p.Type == "stat" {
		return 4
	}
	return 9
}
