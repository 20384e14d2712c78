package capacity

import (
	"math/rand/v2"
	"testing"
	"time"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var monday = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

// growing has a capacity of 1,000, and weekends that lie 200 below the rest.
func growing(days int, perDay, noise float64, random *rand.Rand) (rows []Row) {
	for d := range days {
		peak := 600 + perDay*float64(d) + noise*random.NormFloat64()
		if d%week >= 5 {
			peak -= 200
		}
		rows = append(rows, Row{Start: monday.AddDate(0, 0, d), Seconds: day.Seconds(), Peak: peak, Figures: Figures{Capacity: 1000, Allocated: peak}})
	}
	return rows
}

func TestForecastAllowsForTheWeek(t *testing.T) {
	rows := growing(28, 5, 0, rand.New(rand.NewPCG(1, 1)))
	f := Forecast(rows, monday.AddDate(0, 0, 28))
	// Weekdays reach 990 on day 78, a Tuesday. A line through all days would do so 11 days later.
	if late := f.Expected.AsTime().Sub(monday.AddDate(0, 0, 78)); late < 0 || late > day || f.BacktestError > 1e-6 {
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
		f := Forecast(growing(35, 5, 20, random), monday.AddDate(0, 0, 35))
		if f.BacktestError < 8 || f.BacktestError > 40 || f.Latest == nil {
			t.Fatalf("noise of 20 gives %v", f)
		}
		if !f.Earliest.AsTime().After(truth) && !f.Latest.AsTime().Before(truth) {
			held++
		}
	}
	if held < 190 {
		t.Errorf("%d of 200 ranges hold the true day", held)
	}
}

func TestOutlooks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	silent := growing(28, 5, 0, random)
	for i := range silent[:10] {
		silent[i].Figures[Silent] = 500
	}
	for want, rows := range map[string][]Row{"TOO_LITTLE_HISTORY": silent, "LASTS": growing(28, -1, 0, random), "FULL": growing(28, 16, 0, random)} {
		if f := Forecast(rows, monday.AddDate(0, 0, 28)); f.Outlook.String() != "FORECAST_OUTLOOK_"+want || f.Expected != nil {
			t.Errorf("got %v, want %s", f, want)
		}
	}
	if f := Forecast(growing(28, 5, 0, random), monday.AddDate(0, 0, 60)); f.Outlook != headroomv1.ForecastOutlook_FORECAST_OUTLOOK_TOO_LITTLE_HISTORY {
		t.Errorf("history that ended a month ago gives %v", f)
	}
}
