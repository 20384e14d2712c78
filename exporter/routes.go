package exporter

import (
	"fmt"
	"html"
	"log/slog"
	"net/http"
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
)

// maxScrapes bounds the memory that slow readers can hold.
const maxScrapes = 10

// The links are relative, so that they work behind a proxy's prefix.
const landingPage = `<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Headroom exporter</title>
<body style="font-family: system-ui; margin: 2rem">
<h1>Headroom exporter</h1>
<p>Who has which CPUs, memory and devices on this node. Version %s.</p>
<ul><li><a href="metrics">Metrics</a><li><a href="healthz">Health</a></ul>
`

func (m *monitor) routes(withPprof bool) http.Handler {
	scrape := limitScrapes(newGzipHandler(m.scrapeHandler()))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		// An empty answer before the first reading would show the node as idle.
		select {
		case <-m.ready:
			scrape.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprintf(w, landingPage, html.EscapeString(m.opts.Version))
	})
	if withPprof {
		addPprof(mux)
	}
	return mux
}

// scrapeHandler serves the metrics of the latest reading, and those of this process.
func (m *monitor) scrapeHandler() http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// prometheus.Gatherers would check and sort every series again.
	gather := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		own, err := process.Gather()
		return append(m.gather(), own...), err
	})
	return promhttp.HandlerFor(gather, promhttp.HandlerOpts{
		ErrorLog:           slog.NewLogLogger(m.opts.logger().Handler(), slog.LevelWarn),
		ErrorHandling:      promhttp.ContinueOnError,
		DisableCompression: true,
	})
}

// limitScrapes refuses a scrape while maxScrapes are under way. promhttp's own limit would not cover the compression.
func limitScrapes(next http.Handler) http.Handler {
	inFlight := make(chan struct{}, maxScrapes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case inFlight <- struct{}{}:
			defer func() { <-inFlight }()
			next.ServeHTTP(w, r)
		default:
			message := fmt.Sprintf("Limit of concurrent requests reached (%d), try again later.", maxScrapes)
			http.Error(w, message, http.StatusServiceUnavailable)
		}
	})
}

// addPprof serves Go's profiles. It leaves out the command line, which says nothing about performance.
func addPprof(mux *http.ServeMux) {
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
}
