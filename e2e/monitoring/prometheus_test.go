package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/headroom/headroom/e2e/internal/programs"
)

// target is a pod as Kubernetes discovery gives it. An empty cluster is no label.
type target struct{ cluster, pod, node, address string }

// scrapeConfig relabels as the chart's PodMonitor does.
const scrapeConfig = `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%s]
scrape_configs:
  - job_name: any-name
    honor_labels: true
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_node_name], target_label: node}
      - {action: labeldrop, regex: namespace|pod|container}
    static_configs:
`

type prometheus struct{ address string }

func startPrometheus(t *testing.T, targets ...target) prometheus {
	dir := t.TempDir()
	p := prometheus{programs.FreeAddress(t)}
	config := fmt.Sprintf(scrapeConfig, strings.Join(find(t, ruleFiles), ", "))
	for _, own := range targets {
		config += fmt.Sprintf("      - {targets: [%q], labels: {cluster: %q, instance: %q, pod: %[3]q, namespace: headroom, container: main, __meta_kubernetes_pod_node_name: %q}}\n",
			own.address, own.cluster, own.pod, own.node)
	}
	programs.StartCommand(t, exec.Command(programs.Tool(t, "prometheus", "prometheus"),
		"--config.file", write(t, filepath.Join(dir, "prometheus.yaml"), config), "--storage.tsdb.path", dir, "--web.listen-address", p.address))
	return p
}

// query fails for an answer without a number in it, which is what a misspelt name gets.
func (p prometheus) query(expr string, at time.Time) (model.Vector, error) {
	response, err := http.PostForm("http://"+p.address+"/api/v1/query", url.Values{"query": {expr}, "time": {at.Format(time.RFC3339Nano)}})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result model.Vector }
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error != "" {
		return nil, fmt.Errorf("%s: %s %s", expr, response.Status, answer.Error)
	}
	for _, sample := range answer.Data.Result {
		if sample.Value.String() != "NaN" {
			return answer.Data.Result, nil
		}
	}
	return nil, fmt.Errorf("%s: no data", expr)
}

var labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)

// offers checks that a variable's query has a value.
func (p prometheus) offers(query, value string) error {
	parts := labelValues.FindStringSubmatch(query)
	if parts == nil {
		return fmt.Errorf("%s is no query for a label's values", query)
	}
	samples, err := p.query(parts[1], time.Now())
	for _, sample := range samples {
		if string(sample.Metric[model.LabelName(parts[2])]) == value {
			return nil
		}
	}
	return fmt.Errorf("%s does not offer %q: %w", query, value, err)
}
