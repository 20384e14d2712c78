package capacity

import (
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	day = 24 * time.Hour
	// A fit needs each weekday twice, and a forecast a third week to test on.
	week, fitDays, forecastDays = 7, 14, 21
	horizonDays                 = 730
	// A day counts if nodes reported for this much of it, and so little of the capacity was silent or unknown.
	wholeDay, unseenShare = 0.9, 0.1
	// fullShare of capacity counts as all of it.
	fullShare = 0.99
)

// ForecastSpan is how much history a forecast takes.
const ForecastSpan = 12 * week * day

type observation struct {
	day   int
	value float64
}

// trend is a straight line with an offset for each day of the week.
type trend struct {
	slope, slopeError float64
	// through is a point of the line for each weekday.
	through [week]struct{ day, value, count float64 }
}

func (t *trend) at(day int, slope float64) float64 {
	own := t.through[day%week]
	return own.value + slope*(float64(day)-own.day)
}

// fit is by least squares. It reports whether each weekday came at least twice.
func fit(days []observation) (t trend, ok bool) {
	for _, o := range days {
		own := &t.through[o.day%week]
		own.day = own.day + float64(o.day)
		own.value = own.value + o.value
		own.count = own.count + 1
	}
	for i := range t.through {
		own := &t.through[i]
		if own.count < 2 {
			return t, false
		}
		own.day = own.day / own.count
		own.value = own.value / own.count
	}
	var spread, together float64
	for _, o := range days {
		own := t.through[o.day%week]
		spread = spread + math.Pow(float64(o.day)-own.day, 2)
		together = together + (float64(o.day)-own.day)*(o.value-own.value)
	}
	t.slope = together / spread
	var squares, lagged, last float64
	for _, o := range days {
		miss := o.value - t.at(o.day, t.slope)
		squares = squares + miss*miss
		lagged = lagged + miss*last
		last = miss
	}
	if squares > 0 {
		// Days that miss alike tell less than their number suggests.
		alike := min(0.9, max(0, lagged/squares))
		t.slopeError = math.Sqrt(squares / float64(len(days)-week-1) / spread * (1 + alike) / (1 - alike))
	}
	return t, true
}

// backtest returns the mean error of fits on each earlier day, over the week after it.
func backtest(days []observation) (mean float64, ok bool) {
	var count float64
	for known := fitDays; known+week <= len(days); known++ {
		t, fitted := fit(days[:known])
		for _, o := range days[known : known+week] {
			if fitted {
				mean = mean + math.Abs(o.value-t.at(o.day, t.slope))
				count = count + 1
			}
		}
	}
	return mean / max(1, count), count > 0
}

func dayOf(t time.Time) int { return int(t.Unix() / int64(day.Seconds())) }

// observe takes a row for each day, and keeps those that can be trusted.
func observe(daily []Row, value func(*Row) float64) (days []observation) {
	for i := range daily {
		if row, f := &daily[i], &daily[i].Figures; row.Seconds >= wholeDay*day.Seconds() && f[Silent]+f[Unknown] <= unseenShare*f[Capacity] {
			days = append(days, observation{dayOf(row.Start), value(row)})
		}
	}
	return days
}

// trendPerWeek returns nil with too little history.
func trendPerWeek(daily []Row) *float64 {
	if t, ok := fit(observe(daily, func(r *Row) float64 { return r.Figures[Allocated] })); ok {
		return new(t.slope * week)
	}
	return nil
}

// Forecast takes one key's rows for each day up to now, and holds their peaks against the latest capacity.
func Forecast(daily []Row, now time.Time) *headroomv1.Forecast {
	days := observe(daily, func(r *Row) float64 { return r.Peak })
	f := &headroomv1.Forecast{Outlook: headroomv1.ForecastOutlook_FORECAST_OUTLOOK_TOO_LITTLE_HISTORY, Days: int32(len(days))}
	if len(daily) == 0 {
		return f
	}
	latest := daily[len(daily)-1].Figures
	today := dayOf(now)
	limit := fullShare * (latest[Capacity] + latest[Silent])
	for _, o := range days {
		if o.day >= today-week && o.value >= limit && limit > 0 {
			f.Outlook = headroomv1.ForecastOutlook_FORECAST_OUTLOOK_FULL
			return f
		}
	}
	t, fitted := fit(days)
	miss, tested := backtest(days)
	if !fitted || !tested || len(days) < forecastDays || days[len(days)-1].day < today-week {
		return f
	}
	reaches := func(slope, margin float64) *timestamppb.Timestamp {
		for d := today; d <= today+horizonDays; d++ {
			if t.at(d, slope)+margin >= limit {
				return timestamppb.New(time.Unix(0, 0).Add(time.Duration(d) * day))
			}
		}
		return nil
	}
	f.BacktestError = miss
	f.Outlook = headroomv1.ForecastOutlook_FORECAST_OUTLOOK_LASTS
	f.Earliest = reaches(t.slope+2*t.slopeError, miss)
	if f.Earliest != nil {
		f.Expected, f.Latest, f.Outlook = reaches(t.slope, 0), reaches(t.slope-2*t.slopeError, -miss), headroomv1.ForecastOutlook_FORECAST_OUTLOOK_RUNS_OUT
	}
	return f
}
