package capacity

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	day = 24 * time.Hour
	// week is in days.
	week = 7
	// A trend needs each weekday twice, and a forecast needs a third week to be tested on.
	fitDays      = 14
	forecastDays = 21
	horizonDays  = 730
	// A day is used only if nodes reported for minCoverage of it, and at most maxUnseenShare of the capacity was silent or unknown.
	minCoverage    = 0.9
	maxUnseenShare = 0.1
	// fullShare is the share of the capacity from which a resource counts as fully allocated.
	fullShare = 0.99
)

// ForecastSpan is how much history a forecast uses.
const ForecastSpan = 12 * week * day

func dayOf(t time.Time) int { return int(t.Unix() / int64(day.Seconds())) }

// reliableDays returns an observation for each daily row in which enough of the fleet reported.
func reliableDays(daily []Row, value func(*Row) float64) (days []observation) {
	for i := range daily {
		row := &daily[i]
		covered := row.Seconds >= minCoverage*day.Seconds()
		unseen := row.Figures[Silent] + row.Figures[Unknown]
		if covered && unseen <= maxUnseenShare*row.Figures[Capacity] {
			days = append(days, observation{dayOf(row.Start), value(row)})
		}
	}
	return days
}

// trendPerWeek returns how much the mean allocation grows in a week, or nil if there is too little history.
func trendPerWeek(daily []Row) *float64 {
	days := reliableDays(daily, func(r *Row) float64 { return r.Figures[Allocated] })
	t, ok := fitTrend(days)
	if !ok {
		return nil
	}
	return new(t.slope * week)
}

// Forecast predicts when the daily peak will reach the latest capacity. daily has one key's row for each day up to now.
func Forecast(daily []Row, now time.Time) *headroomv1.Forecast {
	days := reliableDays(daily, func(r *Row) float64 { return r.Peak })
	f := &headroomv1.Forecast{Outlook: headroomv1.ForecastOutlook_FORECAST_OUTLOOK_TOO_LITTLE_HISTORY, Days: int32(len(days))}
	if len(daily) == 0 {
		return f
	}
	latest := daily[len(daily)-1].Figures
	today := dayOf(now)
	limit := fullShare * (latest[Capacity] + latest[Silent])
	for _, o := range days {
		inLastWeek := o.day >= today-week
		if inLastWeek && limit > 0 && o.value >= limit {
			f.Outlook = headroomv1.ForecastOutlook_FORECAST_OUTLOOK_FULL
			return f
		}
	}
	t, fitted := fitTrend(days)
	backtestError, tested := backtest(days)
	hasRecentHistory := len(days) >= forecastDays && days[len(days)-1].day >= today-week
	if !fitted || !tested || !hasRecentHistory {
		return f
	}
	dayReached := func(slope, margin float64) *timestamppb.Timestamp {
		for d := today; d <= today+horizonDays; d++ {
			if t.at(d, slope)+margin >= limit {
				return timestamppb.New(time.Unix(0, 0).Add(time.Duration(d) * day))
			}
		}
		return nil
	}
	f.BacktestError = backtestError
	f.Outlook = headroomv1.ForecastOutlook_FORECAST_OUTLOOK_LASTS
	f.Earliest = dayReached(t.slope+2*t.slopeError, backtestError)
	if f.Earliest != nil {
		f.Outlook = headroomv1.ForecastOutlook_FORECAST_OUTLOOK_RUNS_OUT
		f.Expected = dayReached(t.slope, 0)
		f.Latest = dayReached(t.slope-2*t.slopeError, -backtestError)
	}
	return f
}
