package aggregator_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	filtering = "POST /v1/extender/filter"
	ranking   = "POST /v1/extender/prioritize"
	binding   = "POST /v1/extender/bind"
)

func asJSON(object string) []byte {
	text, err := yaml.YAMLToJSON([]byte(object))
	if err != nil {
		panic(err)
	}
	return text
}

func offering(pod string, nodes ...string) string {
	names, _ := json.Marshal(nodes)
	return fmt.Sprintf(`{"Pod":%s,"Nodes":null,"NodeNames":%s}`, asJSON(pod), names)
}

func TestExtenderFollowsTheOperatorsChoices(t *testing.T) {
	fleet := func() *aggregator.Aggregator {
		unread := machine("unread")
		full := machine("full", cpus("a", 8), cpus("b", 8))
		unread.Kubelet.Policy = nil
		full.Labels = map[string]string{"pool": "numa"}
		return fleetWith(t, nodeObject("bare"), machine("roomy"), full, unread)
	}
	type config = aggregator.ExtenderConfig
	call := offering(podObject(cpus("p", 10), "", "", ""), "roomy", "full", "unread", "bare")
	const all, most = `["roomy","full","unread","bare"]`, `["roomy","unread","bare"]`
	for name, c := range map[string]struct {
		config
		passed string
		more   []exchange
	}{
		"shadow": {config{}, all, []exchange{
			{"GET /v1/incidents?kind=shadow-refusal", "", 200, "would have refused 1 of 4 nodes"},
			{"GET /metrics", "", 200, `headroom_extender_refusals_total{mode="shadow",verb="filter"} 1`},
			{ranking, call, 200, `{"Host":"roomy","Score":0}`},
		}},
		"enforce": {config{Enforce: true}, most, []exchange{
			{filtering, call, 200, `"FailedNodes":{"full":"Headroom: needs 10 CPUs on one NUMA node"}`},
			{ranking, call, 200, `[{"Host":"roomy","Score":10},{"Host":"full","Score":0},{"Host":"unread","Score":1},{"Host":"bare","Score":2}]`},
			{filtering, offering(podObject(cpus("p", 1), "", "", ""), `a","b`, "é", "roomy", "roomy"), 200, `"NodeNames":["a\",\"b","é","roomy","roomy"]`},
			{filtering, "{}", 400, "neither Nodes nor NodeNames"},
			{filtering, `{"NodeNames": []}`, 400, "no Pod"},
			{binding, `{"PodName": "p", "PodNamespace": "n", "PodUID": "u", "Node": "roomy"}`, 200, "binding is off"},
		}},
		"strict":            {config{Enforce: true, RefuseMayFail: true, RefuseNoExporter: true}, `["roomy"]`, nil},
		"its namespace":     {config{Enforce: true, Namespaces: []string{"default"}}, most, nil},
		"another namespace": {config{Enforce: true, Namespaces: []string{"ml"}}, all, nil},
		"some nodes":        {config{Enforce: true, RefuseMayFail: true, NodeSelector: "pool=numa"}, most, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, fleet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t), Extender: c.config})
			s.expect(exchange{filtering, call, 200, `"NodeNames":` + c.passed})
			for _, more := range c.more {
				s.await(more)
			}
		})
	}
	for want, bad := range map[string]config{"which is off": {Namespaces: []string{"a"}}, "needs a cluster": {Bind: true}, "node selector": {Enforce: true, NodeSelector: "=="}} {
		if err := quiet().Serve(t.Context(), aggregator.ServeConfig{Extender: bad}); !errors.Is(err, aggregator.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPreemptionKeepsOnlyVictimsThatHelp(t *testing.T) {
	// Each NUMA node has one pod of 8 CPUs and one of 4.
	pods := []sample.Pod{cpus("a", 8), cpus("b", 8), cpus("c", 4), cpus("d", 4)}
	s := serve(t, fleetWith(t, "", machine("helps", pods...), machine("futile", pods...)), aggregator.ServeConfig{
		DatabaseURL: pgtest.URL(t), Extender: aggregator.ExtenderConfig{Enforce: true},
	})
	pod := asJSON(podObject(cpus("p", 12), "", "", ""))
	for field, victim := range map[string]string{"NodeNameToMetaVictims": `{"UID": %q}`, "NodeNameToVictims": `{"metadata": {"uid": %q}}`} {
		call := fmt.Sprintf(`{"Pod": %s, %q: {"helps": {"Pods": [`+victim+`], "NumPDBViolations": 1}, "futile": {"Pods": [`+victim+", "+victim+`]}}}`, pod, field, "b", "c", "d")
		s.expect(exchange{"POST /v1/extender/preempt", call, 200, `{"NodeNameToMetaVictims":{"helps":{"Pods":[{"UID":"b"}],"NumPDBViolations":1}}}`})
	}
}

func TestPreemptionKeepsVictimsThatANodeResourceTopologyCannotJudge(t *testing.T) {
	objects := numaTotals("n", 6, 8) + podObject(cpus("victim", 10), "n", "", running)
	s := serve(t, fleetWith(t, objects), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t), Extender: aggregator.ExtenderConfig{Enforce: true}})
	for count, want := range map[int]string{12: `{"n":`, 17: `{}`} {
		call := fmt.Sprintf(`{"Pod": %s, "NodeNameToMetaVictims": {"n": {"Pods": [{"UID": "victim"}]}}}`, asJSON(podObject(cpus("p", count), "", "", "")))
		s.expect(exchange{"POST /v1/extender/preempt", call, 200, `"NodeNameToMetaVictims":` + want})
	}
}

func TestPodThatNamesTheHoldOfItsBindingIsAsAnyOther(t *testing.T) {
	pod := podObject(cpus("a", 9), "", "annotations: {headroom.dev/hold: bind-a}", justBound)
	s, _ := watching(t, aggregator.ServeConfig{Extender: aggregator.ExtenderConfig{Enforce: true, Bind: true}}, pod)
	s.expect([]exchange{
		{binding, `{"PodName": "a", "PodNamespace": "default", "PodUID": "a", "Node": "n1"}`, 200, `{"Error":""}`},
		{filtering, offering(pod, "n1"), 200, `"NodeNames":["n1"]`},
	}...)
}

func TestRecordedCallsOfTheRealScheduler(t *testing.T) {
	files, _ := filepath.Glob("../../shared/data/extender/*.jsonl")
	if files == nil {
		t.Skip("../shared is absent")
	}
	var nodes []*headroomv1.NodeSnapshot
	for _, node := range []*headroomv1.NodeSnapshot{machine("node1", cpus("a", 13), cpus("b", 13)), machine("node2"), machine("node3")} {
		for _, d := range node.Devices {
			d.Resource = "example.com/gpu"
		}
		nodes = append(nodes, node)
	}
	s := serve(t, fleetWith(t, "", nodes...), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t), Extender: aggregator.ExtenderConfig{Enforce: true}})
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(text) {
			var call struct {
				Path    string
				Request json.RawMessage
			}
			var args extenderv1.ExtenderArgs
			if err := errors.Join(json.Unmarshal(line, &call), json.Unmarshal(call.Request, &args)); err != nil {
				t.Fatal(err)
			}
			_, reply := s.call("POST", "/v1/extender"+call.Path, string(call.Request))
			var want []string
			if strings.HasPrefix(args.Pod.Name, "fits") {
				want = []string{"node2", "node3"}
			}
			if got := favoured(t, call.Path, reply, args.Nodes != nil); !slices.Equal(got, want) {
				t.Errorf("%s of %s: got %v in %.300s", call.Path, args.Pod.Name, got, reply)
			}
		}
	}
}

// favoured reads a reply as the scheduler does, and returns the nodes that pass or that score.
func favoured(t *testing.T, verb, reply string, wholeNodes bool) (names []string) {
	var result extenderv1.ExtenderFilterResult
	var scores extenderv1.HostPriorityList
	if err := json.Unmarshal([]byte(reply), map[string]any{"/filter": &result, "/prioritize": &scores}[verb]); err != nil {
		t.Fatal(reply, err)
	}
	for _, host := range scores {
		if host.Score > 0 {
			names = append(names, host.Host)
		}
	}
	if verb == "/filter" && !wholeNodes {
		names = *result.NodeNames
	} else if verb == "/filter" {
		for _, node := range result.Nodes.Items {
			names = append(names, node.Name)
		}
	}
	slices.Sort(names)
	return names
}
