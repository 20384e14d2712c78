package ui

import (
	"bytes"
	"context"
	"html/template"
	"net/http"
	"net/url"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// The pages run no script, and take nothing from another origin.
const policy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// site is the API, as the pages use it.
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
}

// Pages serves the web UI, and the report as /v1/report.html and /v1/report.csv. It calls the API with each request's context.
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
	}
	mux := http.NewServeMux()
	for pattern, p := range map[string]page{
		"GET /{$}":               {"Fleet", "fleet", s.fleetPage},
		"GET /nodes/{name}":      {"Fleet", "node", s.nodePage},
		"GET /classes":           {"Classes", "classes", s.classesPage},
		"GET /classes/{name...}": {"Classes", "class", s.classPage},
		"GET /advice":            {"Advice", "advice", s.advicePage},
		"POST /advice":           {"Advice", "advice", s.advicePage},
		"GET /holds":             {"Holds", "holds", s.holdsPage},
		"GET /holds/{name}":      {"Holds", "hold", s.holdPage},
		"GET /rejections":        {"Rejections", "rejections", s.rejectionsPage},
		"GET /rejections/{name}": {"Rejections", "rejection", s.rejectionPage},
		"GET /history":           {"History", "series", s.seriesPage},
		"GET /history/owners":    {"History", "owners", s.ownersPage},
		"GET /history/changes":   {"History", "changes", s.changesPage},
		"GET /report":            {"Report", "report", s.reportPage},
		"/":                      {"", "", missingPage},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, p) })
	}
	for _, route := range []string{"/report.html", "/report.csv", "/v1/report.html", "/v1/report.csv"} {
		mux.HandleFunc("GET "+route, s.download)
	}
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
	// fill returns what the template shows. If it fails and has something all the same, such as a form, both are shown.
	fill func(context.Context, *visit) (any, error)
}

// visit is one request, and what the frame around every page shows.
type visit struct {
	request *http.Request
	Query   url.Values

	Title, Section, Theme string
	Caller                *headroomv1.Caller
	Sample                bool
	Warnings              []string
	Fault                 *fault
	Data                  any
	Body                  template.HTML
}

type fault struct {
	status       int
	Title, Cause string
	Next         string
}

func faultOf(err error) *fault {
	refusal := status.Convert(err)
	f := map[codes.Code]fault{
		codes.InvalidArgument:    {status: http.StatusBadRequest, Title: "That could not be read", Next: "Correct it and send it again."},
		codes.FailedPrecondition: {status: http.StatusBadRequest, Title: "There is no answer to that", Next: "Choose another time, or leave the time empty for now."},
		codes.NotFound:           {status: http.StatusNotFound, Title: "Not found", Next: "Check the name, or search from the Fleet page."},
		codes.Unauthenticated:    {status: http.StatusUnauthorized, Title: "That token was not accepted", Next: "Check that all of it was pasted."},
		codes.PermissionDenied:   {status: http.StatusForbidden, Title: "Not allowed", Next: "Sign out, and sign in with a token that has the role reader."},
		codes.ResourceExhausted:  {status: http.StatusTooManyRequests, Title: "Headroom is busy", Next: "Reload in a moment."},
		codes.Unavailable:        {status: http.StatusServiceUnavailable, Title: "Not available just now", Next: "Reload in a moment. If it lasts, 'headroom doctor' says what is amiss."},
	}[refusal.Code()]
	f.Cause = refusal.Message()
	if f.status == 0 {
		f.status = http.StatusInternalServerError
		f.Title = "Something failed"
		f.Next = "Reload. If it fails again, the aggregator's log has the details."
	}
	return &f
}

func missingPage(context.Context, *visit) (any, error) {
	return nil, status.Error(codes.NotFound, "there is no such page; /openapi.json lists the API's routes")
}

func newVisit(r *http.Request, section string) *visit {
	v := &visit{request: r, Query: r.URL.Query(), Title: section, Section: section}
	if theme, err := r.Cookie(themeCookie); err == nil && (theme.Value == "light" || theme.Value == "dark") {
		v.Theme = theme.Value
	}
	return v
}

func (s *site) serve(w http.ResponseWriter, r *http.Request, p page) {
	ctx := signedIn(r)
	v := newVisit(r, p.section)
	var err error
	v.Caller, err = s.access.GetCaller(ctx, &headroomv1.GetCallerRequest{})
	if status.Code(err) == codes.Unauthenticated {
		http.Redirect(w, r, link("/sign-in", "next", r.URL.RequestURI()), http.StatusSeeOther)
		return
	}
	samples, failure := s.nodes.ListNodes(ctx, &headroomv1.ListNodesRequest{PageSize: 1, LabelSelector: "headroom.dev/sample=true"})
	if status.Code(failure) == codes.PermissionDenied {
		err = failure // No form is read for such a caller. For any other cause, the page's own call fails alike.
	}
	v.Sample = len(samples.GetNodes()) > 0
	v.Warnings = samples.GetWarnings()
	if err == nil {
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		v.Data, err = p.fill(ctx, v)
	}
	if err != nil {
		v.Fault = faultOf(err)
	}
	v.render(w, p.template)
}

func (v *visit) render(w http.ResponseWriter, name string) {
	var body, whole bytes.Buffer
	if v.Data == nil {
		name = "fault-only"
	}
	err := templates.ExecuteTemplate(&body, name, v)
	v.Body = template.HTML(body.String())
	if err == nil { // A template has escaped it.
		err = templates.ExecuteTemplate(&whole, "frame", v)
	}
	if err != nil {
		http.Error(w, "a fault in Headroom's pages: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	if v.Fault != nil {
		w.WriteHeader(v.Fault.status)
	}
	_, _ = whole.WriteTo(w) // The browser has gone.
}

// Sections is the navigation.
func (*visit) Sections() [][2]string {
	return [][2]string{{"Fleet", "/"}, {"Classes", "/classes"}, {"Advice", "/advice"}, {"Holds", "/holds"}, {"Rejections", "/rejections"}, {"History", "/history"}, {"Report", "/report"}}
}

// Get returns a parameter of the query.
func (v *visit) Get(name string) string { return v.Query.Get(name) }

// Path is the page's.
func (v *visit) Path() string { return v.request.URL.EscapedPath() }

// With returns this view's link with some parameters replaced, and those that are empty left out.
func (v *visit) With(pairs ...string) string {
	var all []string
	for name := range v.Query {
		all = append(all, name, v.Get(name))
	}
	return link(v.Path(), append(all, pairs...)...)
}
