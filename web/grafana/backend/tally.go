package main

import (
	"cmp"
	"errors"

	"github.com/grafana/grafana-plugin-sdk-go/data"
)

// figure is one of the numbers in a Count.
type figure[Count any] struct {
	name string
	of   func(Count) float64
}

// tally is labelled counts, shown as numbers that alerts accept or as a table of every figure.
type tally[Count any] struct {
	byNode, asTable bool
	figures         []figure[Count]
	chosen          figure[Count]
	labelNames      []string
	rows            []tallyRow[Count]
}

type tallyRow[Count any] struct {
	labels []string
	count  Count
}

// newTally reads the query's figure, by and format. By node, "node" is the last label.
func newTally[Count any](q query, figures []figure[Count], defaultFigure string, labelNames ...string) (*tally[Count], error) {
	named := map[string]figure[Count]{}
	for _, f := range figures {
		named[f.name] = f
	}
	chosen, badFigure := choose("figure", cmp.Or(q.Figure, defaultFigure), named)
	byNode, badBy := choose("by", cmp.Or(q.By, "fleet"), map[string]bool{"fleet": false, "node": true})
	asTable, badFormat := choose("format", cmp.Or(q.Format, "numbers"), map[string]bool{"numbers": false, "table": true})
	if byNode {
		labelNames = append(labelNames, "node")
	}
	return &tally[Count]{byNode: byNode, asTable: asTable, figures: figures, chosen: chosen, labelNames: labelNames}, errors.Join(badFigure, badBy, badFormat)
}

func (t *tally[Count]) add(count Count, labels ...string) {
	t.rows = append(t.rows, tallyRow[Count]{labels, count})
}

// frames ends a table with the extra columns.
func (t *tally[Count]) frames(extra ...*data.Field) data.Frames {
	if !t.asTable {
		return t.numbers()
	}
	var columns []*data.Field
	for i, name := range t.labelNames {
		columns = append(columns, column(name, t.rows, func(row tallyRow[Count]) string { return row.labels[i] }))
	}
	for _, f := range t.figures {
		columns = append(columns, column(f.name, t.rows, func(row tallyRow[Count]) float64 { return f.of(row.count) }))
	}
	return table(append(columns, extra...)...)
}

func (t *tally[Count]) numbers() data.Frames {
	var frames data.Frames
	for _, row := range t.rows {
		labels := data.Labels{}
		for i, name := range t.labelNames {
			labels[name] = row.labels[i]
		}
		field := data.NewField(t.chosen.name, labels, []float64{t.chosen.of(row.count)})
		field.Config = &data.FieldConfig{DisplayNameFromDS: legend(row.labels[0], labels["node"], t.chosen.name)}
		frames = append(frames, data.NewFrame("", field))
	}
	return typed(data.FrameTypeNumericMulti, frames)
}
