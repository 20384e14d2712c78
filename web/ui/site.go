package ui

import (
	"context"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// policy is the Content-Security-Policy. The pages run no script, and load nothing from another origin.
const policy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// site has the API clients that the pages call.
type site struct {
	access     headroomv1.AccessServiceClient
	sessions   headroomv1.SessionServiceClient
	nodes      headroomv1.FleetServiceClient
	advice     headroomv1.AdviceServiceClient
	classes    headroomv1.ClassServiceClient
	topologies headroomv1.TopologyServiceClient
	holds      headroomv1.HoldServiceClient
	diagnosis  headroomv1.DiagnosisServiceClient
	history    headroomv1.HistoryServiceClient
	reports    headroomv1.ReportServiceClient
	planning   headroomv1.PlanningServiceClient
}

// Pages serves the web UI, and the downloads /v1/report.html, /v1/report.csv and /v1/waste.csv. It calls the API with each request's context.
func Pages(api grpc.ClientConnInterface) http.Handler {
	s := &site{
		access:     headroomv1.NewAccessServiceClient(api),
		sessions:   headroomv1.NewSessionServiceClient(api),
		nodes:      headroomv1.NewFleetServiceClient(api),
		advice:     headroomv1.NewAdviceServiceClient(api),
		classes:    headroomv1.NewClassServiceClient(api),
		topologies: headroomv1.NewTopologyServiceClient(api),
		holds:      headroomv1.NewHoldServiceClient(api),
		diagnosis:  headroomv1.NewDiagnosisServiceClient(api),
		history:    headroomv1.NewHistoryServiceClient(api),
		reports:    headroomv1.NewReportServiceClient(api),
		planning:   headroomv1.NewPlanningServiceClient(api),
	}
	mux := http.NewServeMux()
	for pattern, p := range map[string]page{
		"GET /{$}":               {"Fleet", "fleet", s.fleetPage},
		"GET /nodes/{name}":      {"Fleet", "node", s.nodePage},
		"GET /classes":           {"Classes", "classes", s.classesPage},
		"GET /classes/{name...}": {"Classes", "class", s.classPage},
		"GET /advice":            {"Advice", "advice", s.advicePage},
		"POST /advice":           {"Advice", "advice", s.advicePage},
		"GET /pending":           {"Pending", "pending", s.pendingPage},
		"GET /drain":             {"Drain", "drain", s.drainPage},
		"GET /make-room":         {"Make room", "make-room", s.makeRoomPage},
		"GET /holds":             {"Holds", "holds", s.holdsPage},
		"GET /holds/{name}":      {"Holds", "hold", s.holdPage},
		"GET /rejections":        {"Rejections", "rejections", s.rejectionsPage},
		"GET /rejections/{name}": {"Rejections", "rejection", s.rejectionPage},
		"GET /history":           {"History", "series", s.seriesPage},
		"GET /history/owners":    {"History", "owners", s.ownersPage},
		"GET /history/changes":   {"History", "changes", s.changesPage},
		"GET /waste":             {"Waste", "waste", s.wastePage},
		"GET /plan":              {"Plan", "plan", s.planPage},
		"POST /plan":             {"Plan", "plan", s.planPage},
		"GET /report":            {"Report", "report", s.reportPage},
		"/":                      {"", "", missingPage},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, p) })
	}
	for _, route := range []string{"/report.html", "/report.csv", "/v1/report.html", "/v1/report.csv"} {
		mux.HandleFunc("GET "+route, s.downloadReport)
	}
	mux.HandleFunc("GET /waste.csv", s.downloadWaste)
	mux.HandleFunc("GET /v1/waste.csv", s.downloadWaste)
	mux.HandleFunc("GET /sign-in", signInPage)
	mux.HandleFunc("POST /sign-in", s.signIn)
	mux.HandleFunc("POST /sign-out", s.signOut)
	mux.HandleFunc("POST /theme", setTheme)
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Referrer-Policy", "same-origin")
		mux.ServeHTTP(w, r)
	})
}

type page struct {
	section, template string
	// fill returns the data for the template. If fill returns both data and an error, the page shows both.
	fill func(context.Context, *visit) (any, error)
}

func missingPage(context.Context, *visit) (any, error) {
	return nil, status.Error(codes.NotFound, "there is no such page; /openapi.json lists the API's routes")
}

func (s *site) serve(w http.ResponseWriter, r *http.Request, p page) {
	ctx := signedIn(r)
	v := newVisit(r, p.section)
	fill := p.fill
	if isUnsent := v.takeThemeChange(w); isUnsent {
		fill = p.fillWithUnsentText
	}
	var err error
	v.Caller, err = s.access.GetCaller(ctx, &headroomv1.GetCallerRequest{})
	if status.Code(err) == codes.Unauthenticated {
		http.Redirect(w, r, link("/sign-in", "next", r.URL.RequestURI()), http.StatusSeeOther)
		return
	}
	samples, failure := s.nodes.ListNodes(ctx, &headroomv1.ListNodesRequest{PageSize: 1, LabelSelector: "headroom.dev/sample=true"})
	if status.Code(failure) == codes.PermissionDenied {
		// The form of a caller without permission is never read. Any other failure recurs in the page's own call.
		err = failure
	}
	v.Sample = len(samples.GetNodes()) > 0
	v.Warnings = samples.GetWarnings()
	if err == nil {
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		v.Data, err = fill(ctx, v)
	}
	if err != nil {
		v.Fault = faultOf(err)
	}
	v.render(w, p.template)
}
