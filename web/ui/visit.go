package ui

import (
	"bytes"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/internal/when"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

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

func newVisit(r *http.Request, section string) *visit {
	v := &visit{request: r, Query: r.URL.Query(), Title: section, Section: section}
	if theme, err := r.Cookie(themeCookie); err == nil {
		v.Theme = knownTheme(theme.Value)
	}
	return v
}

func (v *visit) render(w http.ResponseWriter, name string) {
	var body, whole bytes.Buffer
	if v.Data == nil {
		name = "fault-only"
	}
	err := templates.ExecuteTemplate(&body, name, v)
	if err == nil {
		// The body is safe as HTML, because a template has escaped it.
		v.Body = template.HTML(body.String())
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
	_, _ = whole.WriteTo(w) // The write fails only if the browser has disconnected.
}

// Sections returns the entries of the navigation bar in groups: the present, what-if questions, and longer periods.
func (*visit) Sections() [][]anchor {
	return [][]anchor{
		{{"Fleet", "/"}, {"Classes", "/classes"}, {"Pending", "/pending"}, {"Rejections", "/rejections"}},
		{{"Advice", "/advice"}, {"Holds", "/holds"}, {"Drain", "/drain"}, {"Make room", "/make-room"}},
		{{"History", "/history"}, {"Report", "/report"}, {"Waste", "/waste"}, {"Plan", "/plan"}},
	}
}

// readForm adds the fields of a posted form to the query's parameters.
func (v *visit) readForm() error {
	err := v.request.ParseForm()
	if status.Code(err) == codes.ResourceExhausted {
		return err
	}
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "the form cannot be read, or its manifest is past the limit of 8 MiB: %v", err)
	}
	v.Query = v.request.Form
	return nil
}

// Get returns a parameter of the query.
func (v *visit) Get(name string) string { return v.Query.Get(name) }

// Path returns the path of the page's URL.
func (v *visit) Path() string { return v.request.URL.EscapedPath() }

// With returns a link to this page with some query parameters replaced. It takes names and values in turn, as link does.
func (v *visit) With(pairs ...string) string {
	var all []string
	for name := range v.Query {
		all = append(all, name, v.Get(name))
	}
	return link(v.Path(), append(all, pairs...)...)
}

func (v *visit) warn(warnings []string) {
	for _, warning := range warnings {
		if !slices.Contains(v.Warnings, warning) {
			v.Warnings = append(v.Warnings, warning)
		}
	}
}

// Picked returns the time in a query parameter, formatted for a datetime-local input. It returns nothing for an invalid time.
func (v *visit) Picked(name string) string {
	t, err := when.Time(v.Get(name), time.Now().UTC())
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(t.UTC().Format("2006-01-02T15:04:05"), ":00")
}

// Ago returns the time so many hours ago. The time is absolute, so that a link with it shows the same period later.
func (*visit) Ago(hours int) string {
	return time.Now().UTC().Add(-time.Duration(hours) * time.Hour).Format("2006-01-02T15:04")
}
