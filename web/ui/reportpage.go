package ui

import (
	"bytes"
	"context"
	"fmt"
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

// reportRequestOf makes a request from query parameters. It refuses an unknown parameter,
// because ignoring a misspelt one would silently give another report.
func reportRequestOf(query url.Values) (*headroomv1.GetReportRequest, error) {
	r := &headroomv1.GetReportRequest{}
	fields := map[string]*string{
		"since":        &r.Since,
		"until":        &r.Until,
		"compareSince": &r.CompareSince,
		"compareUntil": &r.CompareUntil,
		"groupBy":      &r.GroupBy,
	}
	for name := range query {
		if fields[name] == nil {
			known := strings.Join(slices.Sorted(maps.Keys(fields)), ", ")
			return nil, status.Errorf(codes.InvalidArgument, "unknown query parameter %.60q; this route takes %s", name, known)
		}
		*fields[name] = strings.TrimSpace(query.Get(name))
	}
	return r, nil
}

func (s *site) report(ctx context.Context, query url.Values) (*headroomv1.Report, error) {
	request, err := reportRequestOf(query)
	if err != nil {
		return nil, err
	}
	return s.reports.GetReport(ctx, request)
}

func (s *site) reportPage(ctx context.Context, v *visit) (any, error) {
	report, err := s.report(ctx, v.Query)
	view := struct {
		Report *reportView
		Query  string
	}{Query: strings.TrimPrefix(v.With(), v.Path())}
	if err == nil {
		view.Report = new(reportViewOf(report))
	}
	return view, err
}

func (s *site) download(w http.ResponseWriter, r *http.Request) {
	write := WriteReportHTML
	contentType := "text/html"
	if path.Ext(r.URL.Path) == ".csv" {
		write = WriteReportCSV
		contentType = "text/csv"
	}
	var file bytes.Buffer
	report, err := s.report(signedIn(r), r.URL.Query())
	if err == nil {
		err = write(&file, report)
	}
	switch {
	case status.Code(err) == codes.Unauthenticated:
		http.Redirect(w, r, link("/sign-in", "next", r.URL.RequestURI()), http.StatusSeeOther)
		return
	case err != nil:
		http.Error(w, faultOf(err).Cause, faultOf(err).status)
		return
	}
	prefix := "headroom-report-"
	if report.GetSample() {
		prefix = "headroom-sample-report-"
	}
	name := prefix + time.Now().UTC().Format(time.DateOnly) + path.Ext(r.URL.Path)
	w.Header().Set("Content-Type", contentType+"; charset=utf-8")
	w.Header().Set("Content-Security-Policy", reportPolicy)
	w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", name))
	_, _ = file.WriteTo(w) // The write fails only if the browser has disconnected.
}
