package aggregator_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/simulate"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func message[M proto.Message](t *testing.T, m M, text string) M {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = protojson.Unmarshal(encoded, m)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// bound is a Pod of so many CPUs, which an owner of a kind controls unless that is empty.
func bound(name, node, kind string, cpus int) string {
	owners := fmt.Sprintf("[{apiVersion: apps/v1, kind: %s, name: w, uid: w, controller: true}]", kind)
	if kind == "" {
		owners = "[]"
	}
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %.1[1]s}, ownerReferences: %s}, status: {phase: Running},"+
		" spec: {nodeName: %s, containers: [{name: c, resources: {requests: {cpu: %d}}}]}}\n", name, owners, node, cpus)
}

func wanting(count, cpus int) string {
	return fmt.Sprintf(`{pods: [{count: %d, containers: [{requests: {cpu: "%d"}}]}]}`, count, cpus)
}

var racks = fabric("racks", "levels: [{nodeLabel: rack}]")

func TestWhatIf(t *testing.T) {
	a := fleetWith(t, racks+nodeObject("a1")+nodeObject("a2")+nodeObject("b1")+bound("p", "a1", "Job", 5)+bound("q", "a2", "Job", 5)+bound("d", "b1", "DaemonSet", 1))
	for scenario, want := range map[string]string{
		"{remove: [{names: [b1]}]}":                                              "FITS 3>2, 0 displaced, 0 unplaced",
		"{remove: [{names: [a1]}]}":                                              "FITS 3>2, 1 displaced, 0 unplaced",
		"{remove: [{unit: a}], buy: true}":                                       "NO_FIT 3>1, 2 displaced, 1 unplaced, 1 like a1",
		"{remove: [{labelSelector: rack=a}], add: [{like: b1}]}":                 "FITS 3>2, 2 displaced, 0 unplaced",
		"{workload: " + wanting(10, 4) + ", buy: true}":                          "NO_FIT 3>3, 0 displaced, 9 unplaced, 5 like a1",
		"{workload: " + wanting(10, 4) + ", buy: true, buyLike: [b1]}":           "NO_FIT 3>3, 0 displaced, 9 unplaced, 9 like b1",
		"{workload: " + wanting(1, 9) + ", buy: true}":                           "NO_FIT 3>3, 0 displaced, 1 unplaced, no number of nodes",
		"{policies: [{policy: {cpuManagerOptions: {full-pcpus-only: banana}}}]}": `option "full-pcpus-only=banana" is not modelled`,
		"{remove: [{unit: z}]}":                                                  `there is no unit "z"`,
		"{remove: [{}]}":                                                         "give names",
		"{add: [{like: a1, count: 100000}]}":                                     "limit of 100000 nodes",
		"{policies: [{policy: {cpuManagerPolicy: fast}}]}":                       "not one of none, static",
	} {
		o, err := a.Planning().WhatIf(t.Context(), message(t, &headroomv1.Scenario{}, scenario))
		got := fmt.Sprintf("%v %v %d>%d, %d displaced, %d unplaced", err, o.GetAdvice().GetVerdict(), o.GetNodesBefore(), o.GetNodesAfter(), o.GetDisplaced(), o.GetAdvice().GetUnplaced())
		for _, p := range o.GetPurchases() {
			got += fmt.Sprintf(", %d like %s", p.Nodes[0].Count, p.Nodes[0].Like)
		}
		got += ", " + strings.Join(o.GetWarnings(), "")
		if !strings.Contains(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", scenario, got, want)
		}
	}
	if nodes, err := a.Fleet().ListNodes(t.Context(), &headroomv1.ListNodesRequest{}); err != nil || len(nodes.Nodes) != 3 {
		t.Errorf("the fleet has become %v, %v", nodes, err)
	}
}

func TestWhatIfThePolicyChanged(t *testing.T) {
	a := fleetWith(t, "", machine("n", cpus("small", 2)))
	wide := `workload: {pods: [{containers: [{limits: {cpu: "20", memory: 20Gi}}]}]}`
	for policy, want := range map[string]headroomv1.Verdict{"single-numa-node": headroomv1.Verdict_VERDICT_NO_FIT, "best-effort": headroomv1.Verdict_VERDICT_FITS} {
		text := "{policies: [{policy: {topologyManagerPolicy: " + policy + ", memoryManagerPolicy: None}}], " + wide + "}"
		if o, err := a.Planning().WhatIf(t.Context(), message(t, &headroomv1.Scenario{}, text)); err != nil || o.Advice.Verdict != want || o.Displaced != 1 {
			t.Errorf("%s: got %v, %v", policy, o, err)
		}
	}
}

func TestWhatIfTriesThePolicyAlthoughOtherNodesHaveRoom(t *testing.T) {
	loose := func(name string, pods ...sample.Pod) *headroomv1.NodeSnapshot {
		s := sample.Machine{Cores: 4, MemoryGiB: 8, TopologyPolicy: "best-effort"}.Snapshot(name)
		for _, pod := range pods {
			sample.Start(s, pod)
		}
		return s
	}
	a := fleetWith(t, "", loose("n", sample.Pod{Name: "wide", CPUs: 10, MemoryGiB: 1}, cpus("small", 2)), loose("spare"))
	o, err := a.Planning().WhatIf(t.Context(), message(t, &headroomv1.Scenario{}, "policies: [{nodes: {names: ['n']}, policy: {topologyManagerPolicy: single-numa-node}}]"))
	if err != nil || o.Advice.Unplaced != 0 || o.Drained != 2 || o.TakenBack != 1 {
		t.Errorf("got %v, %v", o, err)
	}
}

func TestPlansWarnOfWhatTheyCannotSee(t *testing.T) {
	a := fleetWith(t, nodeObject("a1")+nodeObject("a2")+bound("bare", "a2", "", 6))
	outcome, errOutcome := a.Planning().WhatIf(t.Context(), message(t, &headroomv1.Scenario{}, "remove: [{names: [a2]}]"))
	report, errReport := fleetWith(t, nodeObject("a1")).Reports().GetReport(t.Context(), &headroomv1.GetReportRequest{GroupBy: "namespace"})
	got := fmt.Sprint(outcome.GetWarnings(), errOutcome, report.GetWarnings(), errReport)
	for _, want := range []string{"nothing would start them again: 1", "no pod is known there: 1"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %s", want, got)
		}
	}
}

func TestMakeRoom(t *testing.T) {
	budget := func(app string, allowed int) string {
		return object("policy/v1", "PodDisruptionBudget", app, fmt.Sprintf("spec: {selector: {matchLabels: {app: %s}}}, status: {disruptionsAllowed: %d}", app, allowed))
	}
	fixed := bound("d", "b1", "DaemonSet", 4)
	gang := `{gangs: [{name: g, requiredLevel: rack, workers: {count: 2, containers: [{requests: {cpu: "8"}}]}}]}`
	for name, c := range map[string]struct{ objects, request, want string }{
		"it fits already":        {fixed, wanting(1, 8), "FITS"},
		"the fewest moves":       {fixed + bound("x1", "a1", "Job", 1) + bound("x2", "a1", "Job", 1) + bound("y", "a2", "Job", 3), wanting(1, 8), "FITS y:a2>"},
		"a budget is respected":  {fixed + bound("x1", "a1", "Job", 1) + bound("x2", "a1", "Job", 1) + bound("y", "a2", "Job", 3) + budget("'y'", 0), wanting(1, 8), "FITS x1:a1> x2:a1>"},
		"and is not overspent":   {fixed + bound("x1", "a1", "Job", 1) + bound("x2", "a1", "Job", 1) + bound("z", "a2", "", 3) + budget("x", 1), wanting(1, 8), "NO_FIT"},
		"fixtures stay":          {fixed + bound("e", "a1", "DaemonSet", 1) + bound("s", "a2", "Node", 1), wanting(1, 8), "NO_FIT"},
		"a pod needs a new home": {fixed + bound("p", "a1", "Job", 5) + bound("q", "a2", "Job", 5), wanting(1, 8), "NO_FIT"},
		"a gang gets its rack":   {fixed + bound("p", "a1", "Job", 2) + bound("q", "a2", "Job", 2), gang, "FITS p:a1> q:a2>"},
		"homes are not shared":   {fixed + bound("p", "a1", "Job", 3) + bound("q", "a2", "Job", 3), gang, "NO_FIT"},
	} {
		a := fleetWith(t, strings.ReplaceAll(racks+nodeObject("a1")+nodeObject("a2")+nodeObject("b1")+c.objects, ": y", ": 'y'"))
		plan, err := a.Planning().MakeRoom(t.Context(), message(t, &headroomv1.MakeRoomRequest{}, "request: "+c.request))
		var moves []string
		for _, m := range plan.GetMoves() {
			moves = append(moves, m.Pod+":"+m.From+">")
			if slices.ContainsFunc(plan.Advice.Placements, func(p *headroomv1.Placement) bool { return p.Node == m.To }) {
				t.Errorf("%s: %v goes where the room is made", name, m)
			}
		}
		slices.Sort(moves)
		if got := strings.Join(append([]string{strings.TrimPrefix(plan.GetAdvice().GetVerdict().String(), "VERDICT_")}, moves...), " "); err != nil || got != c.want {
			t.Errorf("%s: got %s, %v, %v; want %s", name, got, plan.GetWarnings(), err, c.want)
		}
	}
}

func figuresOf(t *testing.T, a *aggregator.Aggregator, resource string) *headroomv1.Figures {
	t.Helper()
	report, err := a.Reports().GetReport(t.Context(), &headroomv1.GetReportRequest{})
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range report.Resources {
		if f := row.Figures; row.Resource == resource {
			if sum := f.Allocated + f.Unknown + f.Room.Free; math.Abs(sum-f.Capacity) > 1e-6 || f.Peak != nil || row.Forecast != nil {
				t.Errorf("%v does not add up, or has what needs history", row)
			}
			return f
		}
	}
	t.Fatalf("no %s in %v", resource, report)
	return nil
}

func TestReportSplitsTheLossByCause(t *testing.T) {
	gpuPod := func(name string, cpus int) sample.Pod {
		return sample.Pod{Namespace: "ml", Name: name, CPUs: cpus, MemoryGiB: 1, GPUs: 1}
	}
	sick := machine("n")
	sick.Devices[0].State, sick.Devices[0].Slots[0].State = headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY, headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY
	gangOf := func(nodes ...string) (objects string) {
		for _, node := range nodes {
			objects += strings.Replace(bound("g-"+node, node, "Job", 1), "requests: {", "limits: {x.io/gpu: 1}, requests: {", 1)
		}
		return objects
	}
	withGPU := strings.NewReplacer("pods: 110", "pods: 110, x.io/gpu: 1").Replace
	for name, c := range map[string]struct {
		fleet          *aggregator.Aggregator
		resource, room string
	}{
		"ten CPUs are free on two NUMA nodes": {fleetWith(t, "", machine("n", cpus("a", 10), cpus("b", 10))), "cpu", "{free: 10, numaFragments: 10}"},
		"GPUs have no CPUs beside them":       {fleetWith(t, "", machine("n", gpuPod("a", 14), gpuPod("b", 14))), sample.GPU, "{free: 2, stranded: 2}"},
		"one is unhealthy":                    {fleetWith(t, "", sick), sample.GPU, "{free: 4, fitsCurrentPods: 3, unhealthy: 1}"},
		"less is left than a pod takes":       {fleetWith(t, nodeObject("a")+nodeObject("b")+bound("p", "a", "Job", 5)), "cpu", "{free: 11, fitsCurrentPods: 5, remainders: 6}"},
		"no rack has room for a gang": {
			fleetWith(t, racks+withGPU(nodeObject("a1")+nodeObject("a2")+nodeObject("b1")+nodeObject("c1")+nodeObject("d1")+nodeObject("d2"))+gangOf("a1", "a2")),
			"x.io/gpu", "{free: 4, fitsCurrentPods: 2, scattered: 2}",
		},
		"a shared device has a sliver": {
			fleetWith(t, nodeObject("n1")+slice("n1", "", gpu("g", "10G", "allowMultipleAllocations: true"))+bound("p", "n1", "Job", 1)+
				allocated("p", "n1", "g", "shareID: 8f0a9c0e-0000-4000-8000-000000000000, consumedCapacity: {memory: 7500M}")),
			"d.io", "{free: 0.25, slivers: 0.25}",
		},
	} {
		if got, want := figuresOf(t, c.fleet, c.resource).Room, message(t, &headroomv1.Room{}, c.room); !proto.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestReportFindsWaste(t *testing.T) {
	node := machine("n", cpus("kept", 6), cpus("split", 4))
	node.Pods[0].Containers[0].Finished, node.Pods[1].Containers[0].Misaligned = true, true
	if got := figuresOf(t, fleetWith(t, "", node), "cpu").Waste; got.FinishedInit != 6 || got.Misaligned != 4 || got.IdleExclusive != nil {
		t.Errorf("got %v", got)
	}
	objects := nodeObject("n1") + nodeObject("n2") + slice("n1", "", gpu("large", "80G", "")) + bound("p", "n1", "Job", 1) + allocated("p", "n1", "large", "")
	for lesser, want := range map[string]float64{"": 0, slice("n2", "", gpu("small", "16G", "")): 1} {
		if got := figuresOf(t, fleetWith(t, objects+lesser), "d.io").Waste.Prized; got != want {
			t.Errorf("%v prized devices, want %v", got, want)
		}
	}
}

func TestPlansPutNothingOnASilentNode(t *testing.T) {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	s.tell(past{time.Now().Add(-time.Hour), 1, machine("n")}, true)
	s.expect([]exchange{
		{"POST /v1/advice", `{"pods": [{"containers": [{"requests": {"cpu": "1"}}]}]}`, 200, "VERDICT_MAY_FAIL"},
		{"POST /v1/what-if", `{"buy": true, "workload": {"pods": [{"containers": [{"requests": {"cpu": "1"}}]}]}}`, 200, `"like":"n"`},
		{"POST /v1/make-room", `{"request": {"pods": [{"containers": [{"requests": {"cpu": "1"}}]}]}}`, 200, "their exporters are silent: 1"},
	}...)
}

func TestWhatIfThePolicyChangedKeepsContainersApartAndNamesPods(t *testing.T) {
	container := func(name, cpu string) string {
		return fmt.Sprintf("{name: %s, limits: {cpu: '%s', memory: 1Gi}}", name, cpu)
	}
	node := sample.Machine{Cores: 8, MemoryGiB: 16}.Snapshot("n")
	for _, spec := range []string{
		"{name: even, containers: [" + container("a", "2") + "]}",
		"{name: like-even, containers: [" + container("a", "2") + "]}",
		"{name: mixed, containers: [" + container("a", "1") + ", " + container("b", "500m") + "]}",
		"{name: halves, containers: [" + container("a", "500m") + ", " + container("b", "500m") + "]}",
		"{name: with-init, initContainers: [" + container("i", "1") + "], containers: [" + container("a", "2") + "]}",
	} {
		pod := message(t, &headroomv1.PodSpec{}, spec)
		pod.Namespace = "ns"
		if !simulate.Start(node, podspec.Parse(pod)) {
			t.Fatalf("%s does not fit", spec)
		}
	}
	scenario := message(t, &headroomv1.Scenario{}, "policies: [{policy: {cpuManagerOptions: {full-pcpus-only: 'true'}}}]")
	outcome, err := fleetWith(t, "", node).Planning().WhatIf(t.Context(), scenario)
	if err != nil {
		t.Fatal(err)
	}
	var placed []string
	for _, placement := range outcome.GetAdvice().GetPlacements() {
		placed = append(placed, placement.GetPod())
	}
	slices.Sort(placed)
	got := fmt.Sprint(placed, outcome.GetUnplacedPods(), outcome.GetNotTakenBack())
	if want := "[even halves like-even] [ns/mixed ns/with-init] [ns/mixed ns/with-init]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatIfCPUsBecameExclusiveDoubtsContainersThatNoGrantTellsApart(t *testing.T) {
	node := sample.Machine{Cores: 8, MemoryGiB: 16}.Snapshot("n")
	node.Kubelet.Policy.CpuManagerPolicy = "none"
	node.Kubelet.GrantableCpus = nil
	simulate.Start(node, podspec.Parse(message(t, &headroomv1.PodSpec{}, "containers: [{limits: {cpu: '10', memory: 1Gi}}, {limits: {cpu: '10', memory: 1Gi}}]")))
	outcome, err := fleetWith(t, "", node).Planning().WhatIf(t.Context(), message(t, &headroomv1.Scenario{}, "policies: [{policy: {cpuManagerPolicy: static}}]"))
	if err != nil {
		t.Fatal(err)
	}
	wantVerdict(t, outcome.GetAdvice(), "MAY_FAIL", "what each container requests")
}
