package capacity

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// PointFigures lists the figures that a Point is computed from.
var PointFigures = []Figure{Capacity, Allocated, Unknown, Silent, Assessed, Usable, Metered, Used}

func (r *Row) point(step time.Duration) *headroomv1.Point {
	f := &r.Figures
	return &headroomv1.Point{
		Time:      timestamppb.New(r.Start),
		Coverage:  min(1, r.Seconds/step.Seconds()),
		Capacity:  f[Capacity],
		Allocated: f[Allocated],
		Peak:      r.Peak,
		Unknown:   f[Unknown],
		Silent:    f[Silent],
		Usable:    f.ifMeasured(Usable, Assessed),
		Used:      f.ifMeasured(Used, Metered),
	}
}

// Series returns one series for each key. The rows must be in order of key and time.
func Series(rows []Row, step time.Duration) (all []*headroomv1.Series) {
	for i := range rows {
		row := &rows[i]
		if i == 0 || row.Key != rows[i-1].Key {
			all = append(all, &headroomv1.Series{Resource: row.Resource, Group: row.Name})
		}
		point := row.point(step)
		if row.Scope == ScopeNamespace {
			point.Usable = nil
		}
		all[len(all)-1].Points = append(all[len(all)-1].Points, point)
	}
	return all
}

// OverFleetsTime gives each namespace a row for each of the fleet's rows, as a mean over all of the fleet's time. A
// namespace without a row had nothing allocated. fleet must be the rows of one resource, and both lists must be in order.
func OverFleetsTime(rows, fleet []Row) (filled []Row) {
	for len(rows) > 0 {
		key := rows[0].Key
		for _, fleetRow := range fleet {
			row := Row{Key: key, Start: fleetRow.Start}
			hasRow := len(rows) > 0 && rows[0].Key == key && rows[0].Start.Equal(fleetRow.Start)
			if hasRow {
				row = rows[0]
				rows = rows[1:]
				fraction := min(1, row.Seconds/fleetRow.Seconds)
				f := &row.Figures
				// Assessed and Metered are not scaled, since there was nothing to measure while the namespace had nothing.
				assessed := f[Assessed]
				metered := f[Metered]
				f.Scale(fraction)
				f[Assessed] = assessed
				f[Metered] = metered
			}
			row.Seconds = fleetRow.Seconds
			filled = append(filled, row)
		}
		for len(rows) > 0 && rows[0].Key == key {
			rows = rows[1:] // These rows were rolled up after the fleet's rows were read.
		}
	}
	return filled
}
