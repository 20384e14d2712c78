package capacity

import (
	"math"
)

// observation is a value on one day. Days are counted from the Unix epoch.
type observation struct {
	day   int
	value float64
}

// trend is a straight line with an offset for each day of the week.
type trend struct {
	slope, slopeError float64
	// weekdayMeans has the mean observation for each day of the week. That weekday's line passes through it.
	weekdayMeans [week]struct{ day, value, count float64 }
}

func (t *trend) at(day int, slope float64) float64 {
	mean := t.weekdayMeans[day%week]
	return mean.value + slope*(float64(day)-mean.day)
}

// fitTrend fits a trend by least squares. ok is false unless each weekday was observed at least twice.
func fitTrend(days []observation) (t trend, ok bool) {
	for _, o := range days {
		mean := &t.weekdayMeans[o.day%week]
		mean.day += float64(o.day)
		mean.value += o.value
		mean.count++
	}
	for i := range t.weekdayMeans {
		mean := &t.weekdayMeans[i]
		if mean.count < 2 {
			return t, false
		}
		mean.day /= mean.count
		mean.value /= mean.count
	}
	var dayVariation, covariation float64
	for _, o := range days {
		mean := t.weekdayMeans[o.day%week]
		distance := float64(o.day) - mean.day
		dayVariation += distance * distance
		covariation += distance * (o.value - mean.value)
	}
	t.slope = covariation / dayVariation
	var squares, lagged, last float64
	for _, o := range days {
		residual := o.value - t.at(o.day, t.slope)
		squares += residual * residual
		lagged += residual * last
		last = residual
	}
	if squares > 0 {
		// Consecutive days with similar residuals carry less information than independent days, so they widen the error.
		autocorrelation := min(0.9, max(0, lagged/squares))
		t.slopeError = math.Sqrt(squares / float64(len(days)-week-1) / dayVariation * (1 + autocorrelation) / (1 - autocorrelation))
	}
	return t, true
}

// backtest fits a trend to the history up to each earlier day, and returns the mean error over the week after that day.
func backtest(days []observation) (mean float64, ok bool) {
	var count float64
	for known := minTrendDays; known+week <= len(days); known++ {
		t, fitted := fitTrend(days[:known])
		if !fitted {
			continue
		}
		for _, o := range days[known : known+week] {
			mean += math.Abs(o.value - t.at(o.day, t.slope))
			count++
		}
	}
	return mean / max(1, count), count > 0
}
