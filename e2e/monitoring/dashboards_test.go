package monitoring

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/model"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/scrape"
)

// The clusters are one fleet, scraped in three ways.
const (
	unlabelled    = ""
	twoReplicas   = "doubled"
	exportersOnly = "bare"
)

const shape = `{apiVersion: v1, kind: Pod, metadata: {name: small}, spec: {containers: [{name: app, resources: {limits: {cpu: 1, memory: 64Mi}}}]}}`

type dashboard struct {
	Title      string
	Tags       []string
	Templating struct {
		List []struct{ Name, Type, Query, AllValue string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr, LegendFormat string }
	}
}

// choices is what a user picks for the variables that have no "All".
var choices = map[string]string{"node": liveNode, "class": "lab.example/vf", "resource": "cpu"}

// offered has a value that each variable must offer, where that is not its choice.
var offered = map[string]string{"cluster": twoReplicas, "node": liveNode, "resource": "lab.example/vf"}

// fill does what Grafana does to a query.
func (d dashboard) fill(expr, cluster string) string {
	pairs := []string{"$cluster", cluster, "$__rate_interval", "1m"}
	for _, v := range d.Templating.List {
		if v.AllValue != "" {
			pairs = append(pairs, "$"+v.Name, v.AllValue)
		} else {
			pairs = append(pairs, "$"+v.Name, choices[v.Name])
		}
	}
	return strings.NewReplacer(pairs...).Replace(expr)
}

func (d dashboard) checkVariables(p prometheus) (failures error) {
	for _, v := range d.Templating.List {
		want := choices[v.Name]
		if v.AllValue != "" {
			want = offered[v.Name]
		}
		if v.Type == "query" {
			failures = errors.Join(failures, p.offers(d.fill(v.Query, twoReplicas), want))
		}
	}
	return failures
}

var legendLabels = regexp.MustCompile(`{{(\w+)}}`)

// checkQuery wants data with the legend's labels, and the same of it however many replicas there are.
func (d dashboard) checkQuery(p prometheus, expr, legend string) error {
	clusters := []string{unlabelled, twoReplicas}
	now := time.Now()
	if slices.Contains(d.Tags, "headroom-exporter") {
		clusters = append(clusters, exportersOnly)
	}
	var first map[string]string
	for _, cluster := range clusters {
		samples, err := p.query(d.fill(expr, cluster), now)
		if err != nil {
			return err
		}
		for _, label := range legendLabels.FindAllStringSubmatch(legend, -1) {
			if !slices.ContainsFunc(samples, func(s *model.Sample) bool { return s.Metric[model.LabelName(label[1])] != "" }) {
				return fmt.Errorf("%s: no series has the legend's %s", expr, label[0])
			}
		}
		values := map[string]string{}
		for _, sample := range samples {
			delete(sample.Metric, "cluster")
			if sample.Metric["instance"] == "" {
				values[sample.Metric.String()] = fmt.Sprintf("%.6g", sample.Value)
			}
		}
		if first == nil {
			first = values
		} else if diff := cmp.Diff(first, values); diff != "" {
			return fmt.Errorf("%s differs in cluster %s:\n%s", expr, cluster, diff)
		}
	}
	if _, err := p.query(d.fill(expr, ".*"), now); err != nil {
		return fmt.Errorf("for all clusters: %w", err)
	}
	return nil
}

// call gives the panels on the API and the extender something to show.
func call(t *testing.T, server *programs.Server) {
	for _, route := range []string{"/v1/holds/none/renew", "/v1/extender/filter"} {
		response, err := http.Post("http://"+server.HTTP+route, "application/json", strings.NewReader("{}"))
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
	}
}

func TestPrometheusHasDataForEveryPanelAndRule(t *testing.T) {
	programs.Tool(t, "prometheus", "prometheus")
	db := database.Start(t, "", "fsync=off")
	flags := []string{"--database-url", db.URL(), "--kubeconfig", startCluster(t), "--shape", write(t, filepath.Join(t.TempDir(), "shape.yaml"), shape)}
	first := programs.Serve(t, flags...)
	exporter := programs.Start(t, "headroom-exporter", "--from", faultyCapture(t), "--aggregator", first.GRPC, "--web.listen-address", "127.0.0.1:0", "--state-dir", t.TempDir()).
		Await(`msg=serving address=(\S+)`)[0]
	storeIdleGPUs(db)
	tellGrowth(t, first.GRPC)
	programs.Eventually(t, func() error {
		var due int
		db.Scan(`SELECT (SELECT count(*) FROM due_hours) + (SELECT count(*) FROM corrections)`, &due)
		if due > 0 {
			time.Sleep(200 * time.Millisecond)
			return fmt.Errorf("%d hours are yet to be rolled up", due)
		}
		return nil
	})
	// Replicas that start now forecast at once.
	first.Stop(syscall.SIGTERM)
	a := programs.Serve(t, append(flags, "--grpc-address", first.GRPC)...)
	b := programs.Serve(t, flags...)
	p := startPrometheus(t,
		target{unlabelled, "a", "control-1", a.HTTP}, target{unlabelled, "exporter", liveNode, exporter}, target{unlabelled, "dcgm", liveNode, startDCGM(t)},
		target{twoReplicas, "a", "control-1", a.HTTP}, target{twoReplicas, "b", "control-2", b.HTTP},
		target{twoReplicas, "old-exporter", liveNode, exporter}, target{twoReplicas, "new-exporter", liveNode, exporter},
		target{exportersOnly, "exporter", liveNode, exporter})

	var checks []func() error
	for _, d := range decodeAll[dashboard](t, dashboardFiles) {
		checks = append(checks, func() error { return d.checkVariables(p) })
		for _, panel := range d.Panels {
			for _, target := range panel.Targets {
				checks = append(checks, func() error { return d.checkQuery(p, target.Expr, target.LegendFormat) })
			}
		}
	}
	for _, r := range allRules(t) {
		if r.Record != "" {
			checks = append(checks, has(p, r.Record+`{cluster=""} + ignoring (cluster) `+r.Record+`{cluster="`+twoReplicas+`"}`))
		}
	}
	alerts := []string{
		"NodeStale", "NodeNameClash", "CpusetDrift", "PodMisaligned", "DeviceUnhealthy", "SourceFailing",
		"GPUAllocatedButIdle", "ForecastToRunOut", "DevicesLongIdle",
	}
	for _, alert := range alerts {
		checks = append(checks, has(p, `ALERTS{alertname="Headroom`+alert+`", cluster="`+twoReplicas+`"}`))
	}
	checks = append(checks, has(p, `sum(headroom_leader{cluster="`+twoReplicas+`"}) == 1`), has(p, `min(headroom_database_up) == 1`))
	t.Logf("%d checks", len(checks))
	takeOver := newClash(t, a.GRPC)
	awaitAll(t, checks, func() {
		call(t, a)
		takeOver()
	})

	page := scrape.Get(t, a.HTTP)
	promtool(t, string(page), "check", "metrics")
	checkNames(t, string(page)+read(t, find(t, "exporter/internal/metrics/testdata/node.prom")[0]), page)

	db.Stop(syscall.SIGINT)
	awaitAll(t, []func() error{has(p, `ALERTS{alertname="HeadroomDatabaseDown"}`), has(p, `max(headroom_database_up) == 0`), has(p, `max(headroom_leader) == 0`)}, func() {})
}

func has(p prometheus, expr string) func() error {
	return func() error {
		_, err := p.query(expr, time.Now())
		return err
	}
}

// awaitAll tries again, once for each scrape, those that have yet to pass.
func awaitAll(t *testing.T, checks []func() error, between func()) {
	t.Helper()
	programs.Eventually(t, func() (failures error) {
		between()
		time.Sleep(time.Second)
		checks = slices.DeleteFunc(checks, func(check func() error) bool {
			err := check()
			failures = errors.Join(failures, err)
			return err == nil
		})
		return failures
	})
}

// checkNames finds a misspelt metric in an alert that is quiet here, and one of the aggregator's that the docs lack.
func checkNames(t *testing.T, exported string, aggregator scrape.Page) {
	for _, r := range allRules(t) {
		for _, name := range regexp.MustCompile(`(?:^|[^:])(headroom_\w+)`).FindAllStringSubmatch(r.Expr, -1) {
			if !strings.Contains(exported, "# TYPE "+name[1]+" ") {
				t.Errorf("no program exports %s, which %s%s uses", name[1], r.Record, r.Alert)
			}
		}
	}
	manual := read(t, find(t, "docs/reference/aggregator-metrics.md")[0])
	for _, line := range aggregator.Lines("# TYPE headroom_") {
		if name := strings.Fields(line)[2]; !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("docs/reference/aggregator-metrics.md lacks %s", name)
		}
	}
}
