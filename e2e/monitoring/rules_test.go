// Package monitoring tests the rules and dashboards against a real Prometheus.
package monitoring

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/e2e/internal/programs"
)

const (
	ruleFiles      = "deploy/helm/headroom/files/rules/*.yaml"
	ruleTests      = "deploy/rules/*_test.yaml"
	dashboardFiles = "deploy/helm/headroom/files/dashboards/*.json"
)

func find(t *testing.T, pattern string) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(programs.Root(), pattern))
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return paths
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func decodeAll[T any](t *testing.T, pattern string) (all []T) {
	t.Helper()
	for _, path := range find(t, pattern) {
		var one T
		if err := yaml.Unmarshal([]byte(read(t, path)), &one); err != nil {
			t.Fatal(path, err)
		}
		all = append(all, one)
	}
	return all
}

type rule struct {
	Record, Alert, Expr string
	Labels, Annotations map[string]string
}

func allRules(t *testing.T) (rules []rule) {
	for _, file := range decodeAll[struct{ Groups []struct{ Rules []rule } }](t, ruleFiles) {
		for _, group := range file.Groups {
			rules = append(rules, group.Rules...)
		}
	}
	return rules
}

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := exec.Command(programs.Tool(t, "promtool", "prometheus"), args...)
	cmd.Stdin = strings.NewReader(stdin)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, output)
	}
}

func TestRulesPassPromtool(t *testing.T) {
	promtool(t, "", append([]string{"check", "rules", "--lint-fatal"}, find(t, ruleFiles)...)...)
	promtool(t, "", append([]string{"test", "rules"}, find(t, ruleTests)...)...)
}

func TestEveryAlertFiresIsQuietAndHasARunbookEntry(t *testing.T) {
	type testFile struct {
		Tests []struct {
			Checks []struct {
				Alert    string `json:"alertname"`
				Expected []struct {
					Labels map[string]string `json:"exp_labels"`
				} `json:"exp_alerts"`
			} `json:"alert_rule_test"`
		}
	}
	fires := map[string]bool{}
	quiet := map[string]bool{}
	keepsCluster := map[string]bool{}
	for _, file := range decodeAll[testFile](t, ruleTests) {
		for _, test := range file.Tests {
			for _, check := range test.Checks {
				quiet[check.Alert] = quiet[check.Alert] || len(check.Expected) == 0
				for _, alert := range check.Expected {
					fires[check.Alert] = true
					keepsCluster[check.Alert] = keepsCluster[check.Alert] || alert.Labels["cluster"] != ""
				}
			}
		}
	}
	runbook := read(t, find(t, "docs/runbook.md")[0])
	alerts := 0
	for _, r := range allRules(t) {
		if strings.Contains(r.Expr, "job") {
			t.Errorf("%s depends on a job's name", r.Expr)
		}
		if r.Alert == "" {
			continue
		}
		alerts++
		if !fires[r.Alert] || !quiet[r.Alert] || !keepsCluster[r.Alert] {
			t.Errorf("%s has a test that fires: %t, with a cluster: %t, and one that is quiet: %t", r.Alert, fires[r.Alert], keepsCluster[r.Alert], quiet[r.Alert])
		}
		if !strings.Contains(runbook, "\n## "+r.Alert+"\n\n**"+r.Labels["severity"]+"**") || !strings.HasSuffix(r.Annotations["runbook_url"], "/docs/runbook.md#"+strings.ToLower(r.Alert)) {
			t.Errorf("%s lacks a runbook entry of its severity, or the link to it", r.Alert)
		}
	}
	if entries := strings.Count(runbook, "\n## "); entries != alerts || alerts == 0 {
		t.Errorf("the runbook has %d entries for %d alerts", entries, alerts)
	}
}
