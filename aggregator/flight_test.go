package aggregator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/simulate"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	running     = `status: {phase: Running}`
	justBound   = `status: {phase: Pending}`
	terminating = `deletionTimestamp: "2026-01-01T00:00:00Z"`
)

func limitsOf(p sample.Pod) string {
	limits := fmt.Sprintf(`cpu: "%d", memory: %dGi`, p.CPUs, p.MemoryGiB)
	if p.GPUs > 0 {
		limits += fmt.Sprintf(`, %s: "%d"`, sample.GPU, p.GPUs)
	}
	return limits
}

// podObject is in the namespace default, and has its name for a UID.
func podObject(p sample.Pod, node, metadata, status string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: default, uid: %[1]s, %s}, spec: {nodeName: %q, containers: [{name: app, resources: {limits: {%s}}}]}, %s}\n",
		p.Name, metadata, node, limitsOf(p), status)
}

// machine has 14 free CPUs on one NUMA node and 16 on the other, before its pods.
func machine(name string, pods ...sample.Pod) *headroomv1.NodeSnapshot {
	s := sample.Machine{Cores: 8, MemoryGiB: 16, GPUs: 2}.Snapshot(name)
	for i, p := range pods {
		p.Namespace = "default"
		if !sample.Start(s, p) {
			panic(p)
		}
		s.Pods[i].Uid = p.Name
	}
	return s
}

func cpus(name string, count int) sample.Pod {
	return sample.Pod{Name: name, CPUs: count, MemoryGiB: 1}
}

func asks(count int) string { return placing(asking(limitsOf(cpus("", count)))) }

func TestPodsInFlight(t *testing.T) {
	a := cpus("a", 14)
	b := cpus("b", 10)
	for name, c := range map[string]struct {
		reported []sample.Pod
		objects  string
		asked    int
		want     string
	}{
		"a bound pod counts":              {[]sample.Pod{a}, podObject(b, "n", "", justBound), 7, "NO_FIT"},
		"and only once":                   {[]sample.Pod{a, b}, podObject(b, "n", "", justBound), 6, "FITS"},
		"room in either order":            {[]sample.Pod{a}, podObject(b, "n", "", justBound), 6, "FITS"},
		"room only if it comes second":    {nil, podObject(cpus("b", 2), "n", "", justBound) + podObject(cpus("c", 14), "n", "", justBound), 14, "MAY_FAIL"},
		"a running pod has come first":    {nil, podObject(cpus("b", 2), "n", "", running), 16, "FITS"},
		"a terminating pod may still be":  {[]sample.Pod{a, b}, podObject(a, "n", terminating, running), 14, "MAY_FAIL"},
		"a finished pod has gone":         {[]sample.Pod{a, b}, podObject(a, "n", "", "status: {phase: Succeeded}"), 14, "FITS"},
		"a rejected pod never had a part": {[]sample.Pod{a}, podObject(b, "n", "", `status: {phase: Failed, message: "Pod was rejected: no"}`), 16, "FITS"},
	} {
		if got := gist(adviseOn(t, fleetWith(t, c.objects, machine("n", c.reported...)), asks(c.asked))); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// outcomes is what came of the new pod over all orders.
type outcomes struct{ refused, allAdmitted, anyRefused bool }

// play tries every order of some arrivals and of some departures, which may also never come.
func (o *outcomes) play(s *headroomv1.NodeSnapshot, coming []sample.Pod, going []string, refused bool) {
	if len(coming) == 0 {
		o.allAdmitted = o.allAdmitted || !refused
		o.anyRefused = o.anyRefused || refused
		return
	}
	for i, p := range coming {
		next := proto.CloneOf(s)
		admitted := sample.Start(next, p)
		o.refused = o.refused || !admitted && p.Name == "new"
		o.play(next, slices.Delete(slices.Clone(coming), i, i+1), going, refused || !admitted)
	}
	for i, name := range going {
		next := proto.CloneOf(s)
		simulate.Stop(next, slices.IndexFunc(next.Pods, func(p *headroomv1.Pod) bool { return p.Name == name }))
		o.play(next, coming, slices.Delete(slices.Clone(going), i, i+1), refused)
	}
}

func TestVerdictsHoldInEveryOrder(t *testing.T) {
	verdicts := map[headroomv1.Verdict]int{}
	seeded.Check(t, func(r *rapid.T) {
		draw := func(name string) sample.Pod {
			return sample.Pod{
				Namespace: "default", Name: name, CPUs: rapid.IntRange(1, 10).Draw(r, "cpus"),
				MemoryGiB: rapid.IntRange(1, 8).Draw(r, "memory"), GPUs: rapid.IntRange(0, 1).Draw(r, "gpus"),
			}
		}
		s := machine("n")
		objects := ""
		fresh := draw("new")
		coming := []sample.Pod{fresh}
		going := []string(nil)
		for i := range rapid.IntRange(0, 3).Draw(r, "residents") {
			if p := draw(fmt.Sprint("r", i)); sample.Start(s, p) && len(going) < 2 && rapid.Bool().Draw(r, "terminating") {
				objects += podObject(p, "n", terminating, running)
				going = append(going, p.Name)
			}
		}
		for i := range rapid.IntRange(1, 2).Draw(r, "bound") {
			p := draw(fmt.Sprint("b", i))
			objects += podObject(p, "n", "", justBound)
			coming = append(coming, p)
		}
		var seen outcomes
		seen.play(s, coming, going, false)
		advice := adviseOn(t, fleetWith(t, objects, s), placing(asking(limitsOf(fresh))))
		verdicts[advice.Verdict]++
		if fits := advice.Verdict == headroomv1.Verdict_VERDICT_FITS; fits && seen.refused || !fits && !seen.anyRefused ||
			advice.Verdict == headroomv1.Verdict_VERDICT_NO_FIT && seen.allAdmitted {
			r.Fatalf("got %s, and the orders gave %+v", gist(advice), seen)
		}
	})
	if len(verdicts) < 3 {
		t.Errorf("the cases gave only %v", verdicts)
	}
}

func numaTotals(node string, free ...int) string {
	var entries []string
	for i, available := range free {
		entries = append(entries, fmt.Sprintf(`{name: node-%d, type: Node, resources: [{name: cpu, capacity: 16, allocatable: 16, available: %d},
			{name: memory, capacity: 16Gi, allocatable: 16Gi, available: 16Gi}, {name: d.io/nic, capacity: 1, allocatable: 1, available: 1}]}`, i, available))
	}
	return object("topology.node.k8s.io/v1alpha2", "NodeResourceTopology", node,
		"attributes: [{name: topologyManagerPolicy, value: single-numa-node}], zones: ["+strings.Join(entries, ", ")+"]")
}

func TestNodeResourceTopologyStandsInForAnExporter(t *testing.T) {
	a := fleetWith(t, numaTotals("n", 6, 8))
	if got := gist(adviseOn(t, a, asks(9))); got != "NO_FIT needs 9 CPUs on one NUMA node; the best has 8" {
		t.Error(got)
	}
	advice := adviseOn(t, a, placing(asking("cpu: 8, memory: 1Gi, d.io/nic: 1")))
	if advice.Verdict != headroomv1.Verdict_VERDICT_FITS || advice.Basis != headroomv1.Basis_BASIS_NUMA_TOTALS {
		t.Fatal(advice)
	}
	if c := advice.Placements[0].Containers[0]; c.Cpus != "" || !slices.Equal(c.NumaNodes, []int32{1}) || slices.ContainsFunc(c.Devices, func(d *headroomv1.DeviceAllocation) bool { return d.Id != "" }) {
		t.Errorf("got %v, want NUMA node 1 and no made-up ids", c)
	}
	if got := gist(adviseOn(t, fleetWith(t, numaTotals("n", 6, 8), machine("n")), asks(9))); !strings.HasPrefix(got, "FITS") {
		t.Errorf("beside an exporter: %s", got)
	}
	notes, err := quiet().AddObjects(strings.NewReader(strings.ReplaceAll(numaTotals("n", 17), "\t", "")), "f")
	if err != nil || !strings.Contains(fmt.Sprint(notes), "zones[0].resources[0]") {
		t.Errorf("more available than allocatable: %v, %v", notes, err)
	}
}
