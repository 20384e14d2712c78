package ui

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/internal/when"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	chartsPerPage = 48
	defaultDays   = 7
	maxDays       = 3650
)

// seriesView is one page of charts.
type seriesView struct {
	// Days is the text of the form's field.
	Days   string
	Charts []chart
	// First and Last number the page's charts from 1, among Total.
	First, Last, Total int
	// Previous and Next link to other pages. Each is empty if there is none.
	Previous, Next string
}

// chartStep returns a step at which a period of so many days has about as many points as a chart can show.
func chartStep(days int) *durationpb.Duration {
	return durationpb.New(time.Duration(1+days/10) * time.Hour)
}

func (s *site) seriesPage(ctx context.Context, v *visit) (any, error) {
	view := &seriesView{Days: v.Get("days")}
	days, until, err := daysOf(v)
	if err != nil {
		return view, err
	}
	view.Days = strconv.Itoa(days)
	page, err := optionalNumber(v, "page")
	if err != nil {
		return view, err
	}
	request := &headroomv1.GetSeriesRequest{
		Since:     until.AddDate(0, 0, -days).Format(time.RFC3339),
		Until:     v.Get("until"),
		Resources: strings.Fields(strings.ReplaceAll(v.Get("resource"), ",", " ")),
		GroupBy:   strings.TrimSpace(v.Get("groupBy")),
		Step:      chartStep(days),
		Pending:   v.Get("pending") != "",
	}
	response, err := s.history.GetSeries(ctx, request)
	if err != nil {
		return view, err
	}
	if response.GetPendingHours() > 1 {
		v.warn([]string{count(response.GetPendingHours(), "hour") + " are still being summed up or corrected"})
	}
	series := response.GetSeries()
	if len(request.GetResources()) == 0 && !request.GetPending() {
		series = withoutCounts(series)
	}
	view.Charts = chartsAmong(view.turnTo(v, int(page), series), response)
	return view, nil
}

// daysOf returns the length and the end of the period that the page is asked for. A link from another page gives since, not days.
func daysOf(v *visit) (days int, until time.Time, err error) {
	now := time.Now().UTC()
	until = now
	if v.Get("until") != "" {
		until, err = when.Time(v.Get("until"), now)
		if err != nil {
			return 0, until, invalidField("until", "%v", err)
		}
	}
	text := strings.TrimSpace(v.Get("days"))
	switch {
	case text != "":
		days, err = strconv.Atoi(text)
		if err != nil || days < 1 || days > maxDays {
			return 0, until, invalidField("days", "%.20q is not a whole number from 1 to %d", text, maxDays)
		}
		return days, until, nil
	case v.Get("since") != "":
		since, err := when.Time(v.Get("since"), now)
		if err != nil {
			return 0, until, invalidField("since", "%v", err)
		}
		if !since.Before(until) {
			return 0, until, invalidField("since", "must lie before the end of the period")
		}
		// The period is rounded to hours first, so that a link which is some minutes old does not add a day.
		days = int(math.Ceil(until.Sub(since).Round(time.Hour).Hours() / 24))
		return min(max(days, 1), maxDays), until, nil
	}
	return defaultDays, until, nil
}

// withoutCounts leaves out the series of pods and nodes, unless there are no others.
func withoutCounts(series []*headroomv1.Series) []*headroomv1.Series {
	isCount := func(s *headroomv1.Series) bool { return s.GetResource() == "pods" || s.GetResource() == "nodes" }
	others := slices.DeleteFunc(slices.Clone(series), isCount)
	if len(others) == 0 {
		return series
	}
	return others
}

// turnTo sets the view's place among the pages, and returns the series of that page. A number out of range gives the nearest page.
func (view *seriesView) turnTo(v *visit, page int, series []*headroomv1.Series) []*headroomv1.Series {
	lastPage := max(1, (len(series)+chartsPerPage-1)/chartsPerPage)
	page = min(max(page, 1), lastPage)
	view.Total = len(series)
	view.First = (page-1)*chartsPerPage + 1
	view.Last = min(page*chartsPerPage, len(series))
	if page > 1 {
		view.Previous = v.With("page", strconv.Itoa(page-1))
	}
	if page < lastPage {
		view.Next = v.With("page", strconv.Itoa(page+1))
	}
	return series[view.First-1 : view.Last]
}
