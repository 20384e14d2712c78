package capacity

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var monday = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

// growing has a capacity of 1,000, and weekends that lie 200 below the rest.
func growing(days int, perDay, noise float64, random *rand.Rand) (rows []Row) {
	for d := range days {
		peak := 600 + perDay*float64(d) + noise*random.NormFloat64()
		if d%week >= 5 {
			peak -= 200
		}
		figures := Figures{Capacity: 1000, Allocated: peak}
		rows = append(rows, Row{Start: monday.AddDate(0, 0, d), Seconds: day.Seconds(), Peak: peak, Figures: figures})
	}
	return rows
}

func TestForecastAllowsForTheWeek(t *testing.T) {
	rows := growing(28, 5, 0, rand.New(rand.NewPCG(1, 1)))
	f := ForecastOf(rows, monday.AddDate(0, 0, 28))
	// Weekdays reach 990 on day 78, a Tuesday. A line through all days would do so 11 days later.
	if late := f.Expected.Sub(monday.AddDate(0, 0, 78)); late < 0 || late > day || f.BacktestError > 1e-6 {
		t.Errorf("got %v", f)
	}
	if trend := *trendPerWeek(rows); trend < 34.99 || trend > 35.01 {
		t.Errorf("the trend is %v a week", trend)
	}
}

func TestRangeHoldsTheTruth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	truth := monday.AddDate(0, 0, 78)
	held := 0
	for range 200 {
		f := ForecastOf(growing(35, 5, 20, random), monday.AddDate(0, 0, 35))
		if f.BacktestError < 8 || f.BacktestError > 40 || f.Latest.IsZero() {
			t.Fatalf("noise of 20 gives %v", f)
		}
		if !f.Earliest.After(truth) && !f.Latest.Before(truth) {
			held++
		}
	}
	if held < 190 {
		t.Errorf("%d of 200 ranges hold the true day", held)
	}
}

func TestForecastOf(t *testing.T) {
	steady := func(days int, perDay float64) []Row { return growing(days, perDay, 0, rand.New(rand.NewPCG(1, 1))) }
	withFirstTen := func(change func(*Row)) []Row {
		rows := steady(28, 5)
		for i := range rows[:10] {
			change(&rows[i])
		}
		return rows
	}
	// Growing by 4 a day, weekdays pass 990 on day 98, which is a Monday.
	day98 := monday.AddDate(0, 0, 98)
	for name, test := range map[string]struct {
		rows  []Row
		today int
		want  Forecast
	}{
		"no history":    {today: 28, want: Forecast{Outlook: ForecastTooLittleHistory}},
		"twenty days":   {rows: steady(20, 4), today: 20, want: Forecast{Outlook: ForecastTooLittleHistory, Days: 20}},
		"old history":   {rows: steady(28, 5), today: 60, want: Forecast{Outlook: ForecastTooLittleHistory, Days: 28}},
		"falling peaks": {rows: steady(28, -1), today: 28, want: Forecast{Outlook: ForecastLasts, Days: 28}},
		"a full day":    {rows: steady(28, 16), today: 28, want: Forecast{Outlook: ForecastFull, Days: 28}},
		"three weeks of growth": {
			rows:  steady(21, 4),
			today: 21,
			want:  Forecast{Outlook: ForecastRunsOut, Earliest: day98, Expected: day98, Latest: day98, Days: 21},
		},
		"days with many silent nodes are left out": {
			rows:  withFirstTen(func(r *Row) { r.Figures[Silent] = 500 }),
			today: 28,
			want:  Forecast{Outlook: ForecastTooLittleHistory, Days: 18},
		},
		"days with long gaps are left out": {
			rows:  withFirstTen(func(r *Row) { r.Seconds /= 2 }),
			today: 28,
			want:  Forecast{Outlook: ForecastTooLittleHistory, Days: 18},
		},
	} {
		got := ForecastOf(test.rows, monday.AddDate(0, 0, test.today))
		if diff := cmp.Diff(test.want, got, cmpopts.EquateApprox(0, 1e-9)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
