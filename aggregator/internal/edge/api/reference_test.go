package api

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headroom/headroom/aggregator/internal/edge/access"
	"github.com/headroom/headroom/internal/golden"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
	"github.com/headroom/headroom/proto/openapi"
)

const referenceFolder = "../../../../docs/reference/"

func inCode(words []string) string {
	if len(words) == 0 || words[0] == "" {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func roleName(role headroomv1.Role) string {
	if role == anyRole {
		return "any"
	}
	return strings.ToLower(strings.TrimPrefix(role.String(), "ROLE_"))
}

// otherRoutes says what each route does that is no RPC. It has nothing for a pattern that leads to the RPCs.
var otherRoutes = map[string]string{
	"/v1/":                   "",
	"GET /v1/caller":         "",
	"/":                      "The [web UI](ui.md), whose pages need the role `reader`",
	"GET /v1/report.html":    "`/v1/report` as one page",
	"GET /v1/report.csv":     "`/v1/report` as one table",
	"GET /v1/waste.csv":      "The teams of `/v1/waste` as one table",
	"POST /v1/extender/":     "The verbs `filter`, `prioritize` and `preempt` of kube-scheduler's [extender](../concepts/extender.md) protocol",
	"POST /v1/extender/bind": "The extender's verb `bind`",
	"GET /metrics":           "[The aggregator's metrics](aggregator-metrics.md)",
	"GET /healthz":           "Answers while the process runs",
	"GET /readyz":            "Answers 200 while advice can be given, with a warning if Postgres is away. Answers 503 with the cause while a watched cluster is not being followed",
	"GET /openapi.json":      "The OpenAPI description of the routes above, with every field",
}

func TestRouteReferenceIsCurrent(t *testing.T) {
	var spec struct {
		Paths map[string]map[string]struct {
			OperationID, Summary string
			Parameters           []struct{ Name, In string }
		}
	}
	if err := json.Unmarshal([]byte(openapi.Document), &spec); err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	page.WriteString("# Routes\n\n<!-- Generated from proto/ and aggregator/internal/edge/api by make docs. -->\n\n" +
		"[The API](api.md) has the encodings and the errors. Each description begins with the name of the route's RPC.\n\n" +
		"| Route | Role | Query parameters | Does |\n|---|---|---|---|\n")
	for _, path := range slices.Sorted(maps.Keys(spec.Paths)) {
		for _, method := range slices.Sorted(maps.Keys(spec.Paths[path])) {
			operation := spec.Paths[path][method]
			var parameters []string
			for _, parameter := range operation.Parameters {
				if parameter.In == "query" {
					parameters = append(parameters, parameter.Name)
				}
			}
			role := rules["/headroom.v1."+strings.Replace(operation.OperationID, "_", "/", 1)].role
			summary := strings.ReplaceAll(operation.Summary, "\n", " ")
			fmt.Fprintf(&page, "| `%s %s` | %s | %s | %s |\n", strings.ToUpper(method), path, roleName(role), inCode(parameters), summary)
		}
	}
	page.WriteString("\n## Routes that are not RPCs\n\n| Route | Role | Is |\n|---|---|---|\n")
	_, routes := newServer(t, access.Config{})
	for _, pattern := range slices.Sorted(maps.Keys(routes)) {
		description, isKnown := otherRoutes[pattern]
		if !isKnown {
			t.Errorf("otherRoutes lacks %s", pattern)
		}
		role := roleName(routes[pattern].role)
		if routes[pattern].open {
			role = "none"
		}
		if description != "" {
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", pattern, role, description)
		}
	}
	golden.Compare(t, referenceFolder+"routes.md", page.String())
}

// The tests in e2e/monitoring check that the page lacks no metric that a real aggregator serves.
func TestMetricReferenceIsCurrent(t *testing.T) {
	server, _ := newServer(t, access.Config{})
	descs := make(chan *prometheus.Desc, 1000)
	server.metrics.registry.Describe(descs)
	// The metrics that are computed in the background are not described to the registry.
	for _, desc := range []*prometheus.Desc{
		computedDesc, computedAtDesc, computedInDesc, shapePodsDesc, shapeCountedDesc, idleSecondsDesc, longIdleDesc,
		pendingWorkloadsDesc, pendingAgeDesc, pendingDemandDesc, pendingOmittedDesc, forecastDesc, runsOutDesc,
		capacityDesc, allocatedDesc, unknownDesc, silentDesc, freeDesc, wastedDesc,
	} {
		descs <- desc
	}
	close(descs)
	fields := regexp.MustCompile(`fqName: "(headroom_\w+)", help: (".*"), unit: "\w*", constLabels: .* variableLabels: \{(.*)\}\}`)
	var rows []string
	for desc := range descs {
		if match := fields.FindStringSubmatch(desc.String()); match != nil {
			help, _ := strconv.Unquote(match[2])
			rows = append(rows, fmt.Sprintf("| `%s` | %s | %s |\n", match[1], inCode(strings.Split(match[3], ",")), help))
		}
	}
	slices.Sort(rows)
	const intro = "# The aggregator's metrics\n\n<!-- Generated from aggregator/internal/edge/api and edge/extender by make docs. -->\n\n" +
		"[Monitoring](monitoring.md#reading-the-aggregators-metrics) says how to scrape and read them.\n\n| Metric | Labels | Meaning |\n|---|---|---|\n"
	golden.Compare(t, referenceFolder+"aggregator-metrics.md", intro+strings.Join(rows, ""))
}
