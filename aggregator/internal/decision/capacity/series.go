package capacity

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// PointFigures are those that a Point has.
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
		Usable:    f.taken(Usable, Assessed),
		Used:      f.taken(Used, Metered),
	}
}

// Series takes rows in order of key and time.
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

// OverFleetsTime gives namespaces a row for each step of the fleet's, as a mean
// over all of that, since a namespace without a row had nothing. fleet has one
// resource, and both are in order.
func OverFleetsTime(rows, fleet []Row) (filled []Row) {
	for len(rows) > 0 {
		key := rows[0].Key
		for _, whole := range fleet {
			row := Row{Key: key, Start: whole.Start}
			if len(rows) > 0 && rows[0].Key == key && rows[0].Start.Equal(whole.Start) {
				row = rows[0]
				rows = rows[1:]
				part := min(1, row.Seconds/whole.Seconds)
				f := &row.Figures
				// In the hours that it had nothing, nothing is all that could have been measured.
				assessed := f[Assessed]
				metered := f[Metered]
				f.Scale(part)
				f[Assessed] = assessed
				f[Metered] = metered
			}
			row.Seconds = whole.Seconds
			filled = append(filled, row)
		}
		for len(rows) > 0 && rows[0].Key == key {
			rows = rows[1:] // They were rolled up between the two readings.
		}
	}
	return filled
}
