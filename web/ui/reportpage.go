package ui

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// readParameters fills the fields of a request from query parameters. It refuses an unknown parameter,
// because ignoring a misspelt one would silently give another report.
func readParameters(query url.Values, fields map[string]*string) error {
	for name := range query {
		if fields[name] == nil {
			known := strings.Join(slices.Sorted(maps.Keys(fields)), ", ")
			return status.Errorf(codes.InvalidArgument, "unknown query parameter %.60q; this route takes %s", name, known)
		}
		*fields[name] = strings.TrimSpace(query.Get(name))
	}
	return nil
}

func (s *site) report(ctx context.Context, query url.Values) (*headroomv1.Report, error) {
	request := &headroomv1.GetReportRequest{}
	err := readParameters(query, map[string]*string{
		"since":        &request.Since,
		"until":        &request.Until,
		"compareSince": &request.CompareSince,
		"compareUntil": &request.CompareUntil,
		"groupBy":      &request.GroupBy,
	})
	if err != nil {
		return nil, err
	}
	return s.reports.GetReport(ctx, request)
}

// reportLinks is what the report's page has beyond the downloaded file: the work that waits now, and links that keep the period.
type reportLinks struct {
	Pending                      *headroomv1.ListPendingResponse
	Series, PendingSeries, Waste string
}

func (s *site) reportPage(ctx context.Context, v *visit) (any, error) {
	view := struct {
		Report *reportView
		Query  string
	}{Query: strings.TrimPrefix(v.With(), v.Path())}
	report, err := s.report(ctx, v.Query)
	if err != nil {
		return view, err
	}
	view.Report = new(reportViewOf(report))
	if len(report.GetResources()) == 0 {
		return view, nil
	}
	since := csvTime(report.GetSince())
	until := v.Get("until")
	view.Report.Live = &reportLinks{
		Series:        link("/history", "since", since, "until", until),
		PendingSeries: link("/history", "since", since, "until", until, "pending", "on", "groupBy", "cause"),
		Waste:         link("/waste", "since", since, "until", until),
	}
	// If this call fails, the page says that the waiting work is unknown, and still has the report.
	view.Report.Live.Pending, _ = s.diagnosis.ListPending(ctx, &headroomv1.ListPendingRequest{Limit: 1})
	return view, nil
}

func (s *site) downloadReport(w http.ResponseWriter, r *http.Request) {
	write := WriteReportHTML
	if path.Ext(r.URL.Path) == ".csv" {
		write = WriteReportCSV
	}
	report, err := s.report(signedIn(r), r.URL.Query())
	if err != nil {
		refuseDownload(w, r, err)
		return
	}
	name := "report-" + time.Now().UTC().Format(time.DateOnly)
	sendFile(w, r, name, report.GetSample(), func(file io.Writer) error { return write(file, report) })
}

func refuseDownload(w http.ResponseWriter, r *http.Request, err error) {
	if status.Code(err) == codes.Unauthenticated {
		http.Redirect(w, r, link("/sign-in", "next", r.URL.RequestURI()), http.StatusSeeOther)
		return
	}
	http.Error(w, faultOf(err).Cause, faultOf(err).status)
}

// sendFile sends a file for the browser to save. The file is CSV or HTML, as the ending of the request's path says.
func sendFile(w http.ResponseWriter, r *http.Request, name string, isSample bool, write func(io.Writer) error) {
	var file bytes.Buffer
	if err := write(&file); err != nil {
		refuseDownload(w, r, err)
		return
	}
	prefix := "headroom-"
	if isSample {
		prefix = "headroom-sample-"
	}
	ending := path.Ext(r.URL.Path)
	w.Header().Set("Content-Type", "text/"+strings.TrimPrefix(ending, ".")+"; charset=utf-8")
	w.Header().Set("Content-Security-Policy", reportPolicy)
	w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", prefix+name+ending))
	_, _ = file.WriteTo(w) // The write fails only if the browser has disconnected.
}
