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

// countTable collects labelled counts. It shows them either as numbers that alerts accept, or as a table of every figure.
type countTable[Count any] struct {
	byNode, asTable bool
	figures         []figure[Count]
	chosen          figure[Count]
	labelNames      []string
	rows            []countRow[Count]
}

type countRow[Count any] struct {
	labels []string
	count  Count
}

// newCountTable reads the query's fields figure, by and format. When counts are by node, "node" is added as the last label.
func newCountTable[Count any](q query, figures []figure[Count], defaultFigure string, labelNames ...string) (*countTable[Count], error) {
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
	if err := errors.Join(badFigure, badBy, badFormat); err != nil {
		return nil, err
	}
	return &countTable[Count]{
		byNode:     byNode,
		asTable:    asTable,
		figures:    figures,
		chosen:     chosen,
		labelNames: labelNames,
	}, nil
}

func (t *countTable[Count]) add(count Count, labels ...string) {
	t.rows = append(t.rows, countRow[Count]{labels, count})
}

// frames returns the counts in the query's format. In the table format, the extra columns come last.
func (t *countTable[Count]) frames(extra ...*data.Field) data.Frames {
	if !t.asTable {
		return t.numbers()
	}
	var columns []*data.Field
	for i, name := range t.labelNames {
		columns = append(columns, column(name, t.rows, func(row countRow[Count]) string { return row.labels[i] }))
	}
	for _, f := range t.figures {
		columns = append(columns, column(f.name, t.rows, func(row countRow[Count]) float64 { return f.of(row.count) }))
	}
	return table(append(columns, extra...)...)
}

func (t *countTable[Count]) numbers() data.Frames {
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
