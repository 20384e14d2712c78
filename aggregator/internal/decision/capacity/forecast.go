package capacity

import "time"

const (
	day = 24 * time.Hour
	// week is in days.
	week = 7
	// A trend needs each weekday twice, and a forecast needs a third week to be tested on.
	minTrendDays    = 14
	minForecastDays = 21
	// horizonDays is how far ahead a forecast looks.
	horizonDays = 730
	// A day is used only if nodes reported for minCoverage of it, and at most maxUnseenShare of the capacity was silent or unknown.
	minCoverage    = 0.9
	maxUnseenShare = 0.1
	// fullShare is the share of the capacity from which a resource counts as fully allocated.
	fullShare = 0.99
)

// ForecastSpan is how much history a forecast uses.
const ForecastSpan = 12 * week * day

// ForecastOutlook is the conclusion of a Forecast.
type ForecastOutlook int

const (
	// ForecastTooLittleHistory means that too few days are reliable, or that none of them is recent.
	ForecastTooLittleHistory ForecastOutlook = iota
	// ForecastLasts means that the resource does not run out within two years, even at the earliest.
	ForecastLasts
	// ForecastRunsOut means that the resource may run out within two years.
	ForecastRunsOut
	// ForecastFull means that the resource has been fully allocated within the last week.
	ForecastFull
)

// Forecast says when the daily peak of a resource's allocation reaches the capacity.
type Forecast struct {
	Outlook ForecastOutlook
	// Each of these days is zero unless the outlook is ForecastRunsOut and the day is within two years.
	Earliest, Expected, Latest time.Time
	// BacktestError is the mean error of the same method on past weeks, in the resource's unit.
	BacktestError float64
	// Days is how many days of history were reliable.
	Days int
}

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

// ForecastOf predicts when the daily peak will reach the latest capacity. daily has one key's row for each day up to now.
func ForecastOf(daily []Row, now time.Time) Forecast {
	days := reliableDays(daily, func(r *Row) float64 { return r.Peak })
	forecast := Forecast{Outlook: ForecastTooLittleHistory, Days: len(days)}
	if len(daily) == 0 {
		return forecast
	}
	latest := daily[len(daily)-1].Figures
	today := dayOf(now)
	limit := fullShare * (latest[Capacity] + latest[Silent])
	for _, peak := range days {
		inLastWeek := peak.day >= today-week
		wasFull := limit > 0 && peak.value >= limit
		if inLastWeek && wasFull {
			forecast.Outlook = ForecastFull
			return forecast
		}
	}
	t, backtestError, canPredict := testedTrend(days, today)
	if !canPredict {
		return forecast
	}
	dayReached := func(slope, margin float64) time.Time {
		for d := today; d <= today+horizonDays; d++ {
			if t.at(d, slope)+margin >= limit {
				return time.Unix(0, 0).UTC().Add(time.Duration(d) * day)
			}
		}
		return time.Time{}
	}
	forecast.BacktestError = backtestError
	forecast.Earliest = dayReached(t.slope+2*t.slopeError, backtestError)
	if forecast.Earliest.IsZero() {
		forecast.Outlook = ForecastLasts
		return forecast
	}
	forecast.Outlook = ForecastRunsOut
	forecast.Expected = dayReached(t.slope, 0)
	forecast.Latest = dayReached(t.slope-2*t.slopeError, -backtestError)
	return forecast
}

// testedTrend fits a trend and measures its error on past weeks. ok is false if the days are too few, or none is recent.
func testedTrend(days []observation, today int) (t trend, backtestError float64, ok bool) {
	t, fitted := fitTrend(days)
	backtestError, tested := backtest(days)
	hasRecentHistory := len(days) >= minForecastDays && days[len(days)-1].day >= today-week
	return t, backtestError, fitted && tested && hasRecentHistory
}
