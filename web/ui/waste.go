package ui

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// wasteView is the page on idle devices and costs.
type wasteView struct {
	Period string
	// Worst has a sentence for each of the first few workloads.
	Worst  []string
	Tables []figure.Table
	// HasTeams is false if no pod is known to have held anything.
	HasTeams, HasPrices bool
	// Query has the page's parameters, for the link to the CSV file.
	Query string
}

func (s *site) waste(ctx context.Context, query url.Values) (*headroomv1.WasteReport, error) {
	request := &headroomv1.GetWasteRequest{}
	err := readParameters(query, map[string]*string{
		"since":     &request.Since,
		"until":     &request.Until,
		"month":     &request.Month,
		"teamLabel": &request.TeamLabel,
	})
	if err != nil {
		return nil, err
	}
	return s.reports.GetWaste(ctx, request)
}

func (s *site) wastePage(ctx context.Context, v *visit) (any, error) {
	const maxNamed = 5
	report, err := s.waste(ctx, v.Query)
	if err != nil {
		return &wasteView{}, err
	}
	v.warn(report.GetWarnings())
	view := &wasteView{
		Period:    figure.WastePeriod(report),
		Tables:    figure.WasteTables(report),
		HasTeams:  len(report.GetTeams()) > 0,
		HasPrices: report.GetCost() != nil,
		Query:     strings.TrimPrefix(v.With(), v.Path()),
	}
	for _, workload := range report.GetWorkloads()[:min(maxNamed, len(report.GetWorkloads()))] {
		view.Worst = append(view.Worst, workload.GetSummary())
	}
	return view, nil
}

func (s *site) downloadWaste(w http.ResponseWriter, r *http.Request) {
	report, err := s.waste(signedIn(r), r.URL.Query())
	if err != nil {
		refuseDownload(w, r, err)
		return
	}
	name := "teams-" + cmp.Or(strings.TrimSpace(r.URL.Query().Get("month")), time.Now().UTC().Format(time.DateOnly))
	sendFile(w, r, name, report.GetSample(), func(file io.Writer) error { return WriteWasteCSV(file, report) })
}
