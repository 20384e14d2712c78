package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/data"
)

const (
	hours         = "time: -7 -6 -5 -4 -3 -2 -1"
	failingSource = "! the exporters of these nodes cannot read a source, so some of their devices may be missing or unknown: c"
)

var answers = map[string][]string{
	`{"classes": ["example.com/gpu"]}`:                                                   {"usable{class=example.com/gpu, kind=Resource}: 4", failingSource},
	`{"queryType": "availability", "classes": ["example.com/gpu"], "companionCpu": "4"}`: {"usable{class=example.com/gpu, kind=Resource}: 2", failingSource},
	`{"queryType": "availability", "classes": ["example.com/gpu"], "figure": "free", "by": "node"}`: {
		"free{class=example.com/gpu, kind=Resource, node=a}: 2", failingSource, "free{class=example.com/gpu, kind=Resource, node=b}: 3",
	},
	`{"queryType": "availability", "classes": ["example.com/gpu"], "format": "table"}`: {
		"class: example.com/gpu", "kind: Resource", "total: 6", "exclusive: 1", "shared: 0", "held: 0", "unhealthy: 0", "unknown: 0",
		"blocked: 0", "free: 5", "usable: 4", "spare: 0", "largestOnNode: 2", "largestOnNumaNode: 2", failingSource,
	},
	`{"queryType": "availability", "kind": "DeviceClass"}`: {failingSource},

	`{"queryType": "series", "resources": ["example.com/gpu"]}`:       {hours, "allocated{resource=example.com/gpu}: null 0 0.25 null null 1 1"},
	`{"queryType": "series", "resources": ["cpu"], "figure": "used"}`: {hours, "used{resource=cpu}: null null null null null null null"},
	`{"queryType": "series", "resources": ["memory"], "figure": "capacity", "groupBy": "rack", "groups": ["r1"]}`: {
		hours, "capacity{group=r1, resource=memory} in bytes: null 1.7e+10 1.7e+10 null null 1.7e+10 1.7e+10",
	},
	`{"queryType": "series", "resources": ["cpu"], "figure": "peak", "groupBy": "namespace", "step": "3h"}`: {
		"time: -7 -4 -1", "peak{group=ml, resource=cpu}: 3 3 3",
	},
	`{"queryType": "series", "resources": ["cpu"], "figure": "capacity", "groupBy": "namespace"}`: {
		hours, "capacity{group=ml, resource=cpu}: null null null null null null null", `! A namespace has no figure "capacity".`,
	},

	`{"queryType": "fits", "cpu": "3", "memory": "1Gi", "devices": ["example.com/gpu=1"]}`: {"count{pod=pod}: 3"},
	`{"queryType": "fits", "cpu": "5", "memory": "1Gi", "by": "node"}`:                     nil,
	`{"queryType": "fits", "cpu": "3", "memory": "1Gi", "by": "node", "figure": "possible"}`: {
		"possible{node=b, pod=pod}: 2", "possible{node=a, pod=pod}: 1",
	},
	`{"queryType": "fits", "cpu": "5", "memory": "1Gi", "format": "table"}`:            {"pod: pod", "count: 0", "possible: 0", "limit: needs 5 CPUs for exclusive use; the best has 4"},
	`{"queryType": "fits", "manifest": "` + pod("x", 4) + `---\n` + pod("y", 2) + `"}`: {"count{pod=web}: 2", "count{pod=web (2)}: 5"},

	`{"queryType": "numaNodes", "nodes": ["c", "a", "a"]}`: {
		"node: a a c c", "numaNode: 0 1 0 unknown", "cpus: 4 4 2 1", "reservedCpus: 1 0 0 0", "exclusiveCpus: 3 0 0 0", "pooledCpus: 0 0 0 0",
		"sharedCpus: 0 4 0 0", "unknownCpus: 0 0 2 1", "memoryBytes in bytes: 8589934592 8589934592 null null",
		"reservedBytes in bytes: 0 0 null null", "exclusiveBytes in bytes: 0 0 null null",
		"sharedBytes in bytes: 8589934592 8589934592 null null", "unknownBytes in bytes: 0 0 null null", "! A source is failing on: c",
	},
	`{"queryType": "devices", "labelSelector": "rack", "resources": ["example.com/gpu"]}`: {
		"node: a a a b b b", "resource:" + strings.Repeat(" "+gpu, 6), "pool:" + strings.Repeat(" null", 6), "device: gpu0 gpu1 gpu2 gpu0 gpu1 gpu2",
		"state: exclusive free free free free free", "numaNodes: 0 0 1 0 0 1", "owners: ml/train null null null null null",
		"model: G1 G1 G1 G1 G1 G1", "pciAddress:" + strings.Repeat(" null", 6), "uuid:" + strings.Repeat(" null", 6),
	},
	`{"queryType": "devices", "resources": ["pci/nic"]}`: {
		"node: c", "resource: pci/nic", "pool: null", "device: nic0", "state: unknown", "numaNodes: null", "owners: null",
		"model: null", "pciAddress: null", "uuid: null", "! A source is failing on: c",
	},

	`{"queryType": "distances", "nodes": ["c", "a", "b"], "topology": "default"}`: {
		"from: c c c a a a b b b", "to: c a b c a b c a b", "hops: null null null null null 2 null 2 null",
		"latencySeconds in s: null null null null null 2e-06 null 2e-06 null",
		"bandwidthBitsPerSecond in bps: null null null null null 4e+11 null 4e+11 null",
		"level: null null null null null rack null rack null", "unit: null null null null null r1 null r1 null",
		"path: same uncertain uncertain uncertain same known uncertain known same",
	},
	`{"queryType": "distances", "between": "numaNodes", "nodes": ["a"]}`: {"from: 0 0 1 1", "to: 0 1 0 1", "distance: 10 22 21 10"},
	`{"queryType": "distances", "between": "numaNodes", "nodes": ["c"]}`: {"from: 0", "to: 0", "distance: null", "! A source is failing on: c"},
	`{"queryType": "distances", "between": "devices", "nodes": ["a"]}`: {
		"from: gpu0 gpu0 gpu0 gpu1 gpu1 gpu1 gpu2 gpu2 gpu2", "to: gpu0 gpu1 gpu2 gpu0 gpu1 gpu2 gpu0 gpu1 gpu2",
		"path: same numa_node across_sockets numa_node same across_sockets across_sockets across_sockets same",
		"numaDistance: null 10 22 10 null 22 22 22 null",
	},

	`{"queryType": "variable"}`:                                           {"text: a b c"},
	`{"queryType": "variable", "labelSelector": "rack in (r1,r2)"}`:       {"text: a b"},
	`{"queryType": "variable", "labelSelector": "rack=r9"}`:               {"text:"},
	`{"queryType": "variable", "list": "labelValues", "label": "rack"}`:   {"text: r1"},
	`{"queryType": "variable", "list": "classes"}`:                        {"text: example.com/gpu pci/nic"},
	`{"queryType": "variable", "list": "topologies"}`:                     {"text: cluster default"},
	`{"queryType": "variable", "list": "resources"}`:                      {"text: cpu example.com/gpu memory nodes pods"},
	`{"queryType": "variable", "list": "groups", "groupBy": "namespace"}`: {"text: ml"},
}

// pod is YAML, escaped for a JSON string.
func pod(namespace string, cpus int) string {
	return fmt.Sprintf(`apiVersion: v1\nkind: Pod\nmetadata: {name: web, namespace: %s}\nspec: {containers: [{name: c, resources: {limits: {cpu: %d, memory: 1Gi}}}]}\n`, namespace, cpus)
}

var refusals = map[string]string{
	`[]`:                          "not a JSON object",
	`{"classes": "gpu"}`:          "classes: want a list of string, not a JSON string",
	`{"queryType": "weather"}`:    `queryType: "weather" is not one of availability, `,
	`{"classes": ["gpus"]}`:       `there is no class named "gpus"`,
	`{"kind": "Pod"}`:             `kind: "Pod" is not one of`,
	`{"companionCpu": "1&at=2h"}`: `"1&at=2h"`,
	`{"queryType": "series", "resources": ["example.com/none"]}`:      `"example.com/none" is neither in the fleet nor in its history`,
	`{"queryType": "series", "step": "-1h"}`:                          `step: "-1h" is not a span`,
	`{"queryType": "series", "groupBy": "colour"}`:                    `groupBy: "colour" is not one of`,
	`{"queryType": "series", "figure": "pending", "groupBy": "rack"}`: "is not one of namespace, cause",
	`{"queryType": "fits"}`:                                           "give either a manifest",
	`{"queryType": "fits", "cpu": "1", "manifest": "{}"}`:             "give either a manifest",
	`{"queryType": "fits", "cpu": "many"}`:                            `"many"`,
	`{"queryType": "fits", "devices": ["gpu"]}`:                       "is not NAME=COUNT",
	`{"queryType": "fits", "devices": ["gpu=1", "gpu=2"]}`:            "given twice",
	`{"queryType": "numaNodes", "nodes": ["z"]}`:                      `"z"`,
	`{"queryType": "numaNodes", "nodes": ["a?at=1h"]}`:                `"a?at=1h"`,
	`{"queryType": "numaNodes", "nodes": ["a/distances"]}`:            "is not a node's name",
	`{"queryType": "numaNodes", "nodes": [".."]}`:                     "is not a node's name",
	`{"queryType": "devices", "nodes": [""]}`:                         "is not a node's name",
	`{"queryType": "devices", "nodes": ["a"], "labelSelector": "x"}`:  "give either nodes or",
	`{"queryType": "distances", "between": "devices"}`:                "give one node",
	`{"queryType": "variable", "list": "groups"}`:                     "groupBy: give",
	`{"queryType": "variable", "list": "labelValues"}`:                "label: give",
	`{"queryType": "variable", "labelSelector": "=="}`:                "labelSelector",
}

func TestQueries(t *testing.T) {
	server := serve(t)
	server.populate(t)
	p := launch(t).at(server.url, nil)
	eventually(t, func() error {
		if got := lines(p.frames(t, `{"queryType": "series", "resources": ["nodes"]}`)); len(got) != 2 || strings.HasPrefix(got[0], "!") {
			return fmt.Errorf("history is not rolled up: %q", got)
		}
		return nil
	})

	t.Run("answers", func(t *testing.T) {
		for query, want := range answers {
			frames := p.frames(t, query)
			if diff := cmp.Diff(want, lines(frames)); diff != "" {
				t.Errorf("%s:\n%s", query, diff)
			}
			if !regexp.MustCompile(`"(table|variable)"|Type": "(numaNodes|devices|distances)`).MatchString(query) {
				if err := checkAlertable(frames); err != nil {
					t.Errorf("%s: %v", query, err)
				}
			}
		}
	})
	t.Run("a bad query is named and leaves the others", func(t *testing.T) {
		const good = `{"queryType": "variable"}`
		for query, want := range refusals {
			responses := p.ask(t, query, good)
			if bad := responses[query]; bad.Error == nil || !strings.Contains(bad.Error.Error(), want) || bad.Status/100 != 4 || responses[good].Error != nil {
				t.Errorf("%s: got %d, %v, want %s; the other query: %v", query, bad.Status, bad.Error, want, responses[good].Error)
			}
		}
	})
	t.Run("steps end at the present", func(t *testing.T) {
		ahead := p
		ahead.period = backend.TimeRange{From: thisHour.Add(-90 * time.Minute), To: thisHour.Add(24 * time.Hour)}
		times := ahead.frames(t, `{"queryType": "series", "resources": ["cpu"]}`)[0].Fields[0]
		if first, last := times.At(0).(time.Time), times.At(times.Len()-1).(time.Time); !first.Equal(thisHour.Add(-2*time.Hour)) || last.Before(thisHour) || last.After(time.Now()) {
			t.Errorf("got steps from %v to %v", first, last)
		}
	})
	t.Run("the examples in the docs work", func(t *testing.T) {
		examples := regexp.MustCompile("```json\n(.*)\n").FindAllStringSubmatch(string(must(os.ReadFile(repository+"/docs/reference/grafana-plugin.md"))), -1)
		if len(examples) == 0 {
			t.Fatal("there are none")
		}
		toFixture := strings.NewReplacer("nvidia.com/gpu", gpu, "$node", "a")
		for _, example := range examples {
			if got := lines(p.frames(t, toFixture.Replace(example[1]))); len(got) == 0 {
				t.Errorf("%s has no data", example[1])
			}
		}
	})
	t.Run("the editor offers what the backend takes", func(t *testing.T) { checkEditorChoices(t, p) })
	t.Run("a table has a limit", func(t *testing.T) {
		for i := range 198 {
			server.report(t, vague(fmt.Sprint("more-", i)), 1, 1, time.Time{})
		}
		const query = `{"queryType": "numaNodes"}`
		if err := p.ask(t, query)[query].Error; err == nil || !strings.Contains(err.Error(), "limit of 200 nodes") {
			t.Errorf("got %v", err)
		}
	})
}

// checkAlertable holds frames to Grafana's data plane contract for the two "multi" types.
func checkAlertable(frames data.Frames) error {
	seen := map[string]bool{}
	for _, frame := range frames {
		kind := frame.Meta.Type
		width := map[data.FrameType]int{data.FrameTypeNumericMulti: 1, data.FrameTypeTimeSeriesMulti: 2}[kind]
		if width == 0 || kind != frames[0].Meta.Type || frame.Meta.TypeVersion != (data.FrameTypeVersion{0, 1}) {
			return fmt.Errorf("type %q, version %v", kind, frame.Meta.TypeVersion)
		}
		if len(frames) == 1 && len(frame.Fields) == 0 {
			return nil
		}
		if len(frame.Fields) != width || width == 1 && frame.Rows() != 1 || width == 2 && frame.TimeSeriesSchema().Type != data.TimeSeriesTypeWide {
			return fmt.Errorf("%d fields of %d rows are no %s", len(frame.Fields), frame.Rows(), kind)
		}
		value := frame.Fields[width-1]
		if !value.Type().Numeric() || value.Name != frames[0].Fields[width-1].Name || seen[value.Labels.String()] {
			return fmt.Errorf("%s{%s} is not a number of the same name with labels of its own", value.Name, value.Labels)
		}
		seen[value.Labels.String()] = true
	}
	return nil
}

// checkEditorChoices compares the front end's lists with those in the backend's errors.
func checkEditorChoices(t *testing.T, p plugin) {
	model := string(must(os.ReadFile("../src/model.ts")))
	for list, query := range map[string]string{
		"queryTypes": `{"queryType": "?"}`, "availabilityFigures": `{"figure": "?"}`, "scopes": `{"by": "?"}`, "formats": `{"format": "?"}`,
		"seriesFigures": `{"queryType": "series", "figure": "?"}`, "fitsFigures": `{"queryType": "fits", "figure": "?"}`,
		"distanceEnds": `{"queryType": "distances", "between": "?"}`, "variableLists": `{"queryType": "variable", "list": "?"}`,
	} {
		offered := regexp.MustCompile(`\w+`).FindAllString(regexp.MustCompile(list + ` = \[([^]]*)`).FindStringSubmatch(model)[1], -1)
		slices.Sort(offered)
		if _, taken, _ := strings.Cut(fmt.Sprint(p.ask(t, query)[query].Error), "is not one of "); taken != strings.Join(offered, ", ") {
			t.Errorf("%s: the editor has %v, and the backend %s", list, offered, taken)
		}
	}
}

func TestSampleDataIsLabelled(t *testing.T) {
	server := serve(t)
	p := launch(t).at(server.url, nil)
	labels := map[string]string{"headroom.dev/sample": "true"}
	server.report(t, idle("a", labels), 1, 1, time.Time{})
	server.report(t, idle("b", labels), 1, 1, time.Time{})
	for _, query := range []string{
		`{"by": "node"}`, `{"queryType": "series"}`, `{"queryType": "fits", "cpu": "99"}`, `{"queryType": "numaNodes"}`, `{"queryType": "devices"}`,
		`{"queryType": "distances", "nodes": ["a", "b"]}`, `{"queryType": "distances", "between": "numaNodes", "nodes": ["a"]}`,
		`{"queryType": "distances", "between": "devices", "nodes": ["a"]}`, `{"queryType": "variable"}`,
	} {
		for _, frame := range p.frames(t, query) {
			if notices := frame.Meta.Notices; len(notices) == 0 || !strings.HasPrefix(notices[0].Text, "Sample data") {
				t.Errorf("%s: got notices %v", query, notices)
			}
		}
	}
	if ok, message := p.health(t); !ok || !strings.Contains(message, "Sample data") {
		t.Errorf("health: %t, %s", ok, message)
	}
}
