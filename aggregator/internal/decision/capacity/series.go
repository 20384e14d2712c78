package capacity

// PointFigures lists the figures that a point of a series shows.
var PointFigures = []Figure{Capacity, Allocated, Unknown, Silent, Assessed, FitsCurrentPods, Metered, Used}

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
				row.Figures.scaleAmounts(min(1, row.Seconds/fleetRow.Seconds))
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

// scaleAmounts scales a namespace's figures to the fleet's time. It leaves Assessed and Metered as they are,
// since there was nothing to measure while the namespace had nothing.
func (f *Figures) scaleAmounts(by float64) {
	assessed := f[Assessed]
	metered := f[Metered]
	f.Scale(by)
	f[Assessed] = assessed
	f[Metered] = metered
}
