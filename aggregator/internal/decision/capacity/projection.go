package capacity

import "time"

// daysPerMonth is the length of a mean month.
const daysPerMonth = 365.25 / 12

// Projection has, for today and for each following day, the highest allocation that is reached up to that day.
// Low and High are the two ends of the range around Expected.
type Projection struct{ Expected, Low, High []float64 }

// Project extends the trend of the daily peaks over some more days, by the method of ForecastOf.
// daily has one key's row for each day up to now. ok is false if there is too little history.
func Project(daily []Row, now time.Time, days int) (_ Projection, ok bool) {
	today := dayOf(now)
	t, backtestError, ok := testedTrend(reliableDays(daily, func(r *Row) float64 { return r.Peak }), today)
	if !ok {
		return Projection{}, false
	}
	peaks := func(slope, margin float64) []float64 {
		return highestSoFar(days, func(day int) float64 { return t.at(today+day, slope) + margin })
	}
	return Projection{
		Expected: peaks(t.slope, 0),
		Low:      peaks(t.slope-2*t.slopeError, -backtestError),
		High:     peaks(t.slope+2*t.slopeError, backtestError),
	}, true
}

// StatedGrowth is the projection of an allocation that grows each month by the same share of today's.
func StatedGrowth(allocated, sharePerMonth float64, days int) Projection {
	peaks := highestSoFar(days, func(day int) float64 { return allocated * (1 + sharePerMonth*float64(day)/daysPerMonth) })
	return Projection{Expected: peaks, Low: peaks, High: peaks}
}

func highestSoFar(days int, valueOn func(day int) float64) []float64 {
	peaks := make([]float64, days+1)
	highest := 0.0
	for day := range peaks {
		highest = max(highest, valueOn(day))
		peaks[day] = highest
	}
	return peaks
}
