package ui

import (
	"math"
)

// bar is a stacked bar. The position and the width of each part are in percent of the bar's width.
type bar struct {
	Title, Summary string
	Parts          []part
}

type part struct {
	Class, Label string
	X, Width     float64
}

func (b *bar) add(class, label string, n, whole float64) {
	if n <= 0 || whole <= 0 {
		return
	}
	p := part{Class: class, Label: label, Width: math.Round(1e4*n/whole) / 100}
	if last := len(b.Parts) - 1; last >= 0 {
		p.X = math.Round(100*(b.Parts[last].X+b.Parts[last].Width)) / 100
	}
	b.Parts = append(b.Parts, p)
}
