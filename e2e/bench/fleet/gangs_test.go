//go:build bench

package fleet

import (
	"flag"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var skipKueue = flag.Bool("skip-kueue", false, "time Headroom alone in TestGangs, which leaves the ratios to Kueue unchecked")

const (
	warmUpQueries = 4
	timedQueries  = 201

	memberCPUs = 8
	memberGPUs = 2
	memberMiB  = 64 << 10

	// The most that a fleet ten times as large may cost.
	maxGrowth = 30
)

type gang struct {
	count               int32
	required, preferred string
}

type gangCase struct {
	name string
	gang
	newShapes   bool
	timesFaster float64
}

var gangCases = []gangCase{
	{"1_pod/seen", gang{count: 1}, false, 50},
	{"1_pod/new", gang{count: 1}, true, 20},
	{"16_pods/seen", gang{count: 16, required: "rack"}, false, 30},
	{"16_pods/new", gang{count: 16, required: "rack"}, true, 10},
	{"512_pods/seen", gang{count: 512, preferred: "block"}, false, 10},
	{"512_pods/new", gang{count: 512, preferred: "block"}, true, 5},
}

// gangQuery is what changes before a request, and what each of its pods asks for.
type gangQuery struct {
	changes    []change
	mebibytes  int
	hasSidecar bool
}

func (q gangQuery) appLimits() map[string]string {
	return map[string]string{"cpu": strconv.Itoa(memberCPUs), gpuResource: strconv.Itoa(memberGPUs), "memory": fmt.Sprint(q.mebibytes, "Mi")}
}

// podRequests returns the sum of the requests of a pod's containers.
func (q gangQuery) podRequests() map[string]string {
	requests := q.appLimits()
	if q.hasSidecar {
		requests["cpu"] = fmt.Sprint(1000*memberCPUs+sidecarMilliCPUs, "m")
		requests["memory"] = fmt.Sprint(q.mebibytes+1024, "Mi")
	}
	return requests
}

// gangFleet is a cluster, and an aggregator that follows it.
type gangFleet struct {
	*cluster
	headroom *aggregator.Aggregator
	byName   map[string]*host
	shapes   int
	// changing is how many hosts change before each query.
	changing int
}

func newGangFleet(t *testing.T, spines int, kind fleetKind) *gangFleet {
	t.Helper()
	f := &gangFleet{cluster: newCluster(spines, kind), headroom: aggregator.New(aggregator.Options{}), byName: map[string]*host{}}
	f.changing = len(f.hosts) / 100
	_, err := f.headroom.AddObjects(strings.NewReader(fmt.Sprintf(`
apiVersion: headroom.dev/v1
kind: Topology
metadata: {name: fabric}
spec:
  levels:
  - {name: spine, nodeLabel: %s}
  - {name: block, nodeLabel: %s}
  - {name: rack, nodeLabel: %s}
`, levelLabels["spine"], levelLabels["block"], levelLabels["rack"])), "fixture")
	check(t, err)
	for _, h := range f.hosts {
		f.byName[h.name] = h
		snapshot := h.snapshot()
		h.changes.Next(snapshot)
		check(t, f.headroom.AddSnapshot(snapshot))
	}
	return f
}

// nextQuery gives a new shape an amount of memory that this fleet was never asked for.
func (f *gangFleet) nextQuery(newShape bool) gangQuery {
	mebibytes := memberMiB
	if newShape {
		f.shapes++
		mebibytes += f.shapes
	}
	return gangQuery{changes: f.churn(f.changing), mebibytes: mebibytes, hasSidecar: f.sidecars}
}

func (g gang) request(query gangQuery) *headroomv1.PlacementRequest {
	workers := &headroomv1.PodSpec{Name: "worker", Count: g.count}
	workers.Containers = []*headroomv1.ContainerSpec{{Name: "app", Limits: query.appLimits()}}
	if query.hasSidecar {
		workers.InitContainers = []*headroomv1.ContainerSpec{{Name: "proxy", Sidecar: true, Limits: sidecarLimits}}
	}
	return &headroomv1.PlacementRequest{Gangs: []*headroomv1.Gang{{Workers: workers, Topology: "fabric", RequiredLevel: g.required, PreferredLevel: g.preferred}}}
}

// run times taking in each query's changed nodes and then answering it.
func (f *gangFleet) run(t *testing.T, c gangCase) (whole timings, queries []gangQuery) {
	t.Helper()
	var replacing, advising timings
	var units [4]int
	runtime.GC()
	for i := range warmUpQueries + timedQueries {
		query := f.nextQuery(c.newShapes)
		request := c.request(query)
		var reports []*headroomv1.ReportRequest
		for _, changed := range query.changes {
			h := changed.host
			reports = append(reports, &headroomv1.ReportRequest{Node: h.name, Change: h.changes.Next(h.snapshot())})
		}
		start := time.Now()
		check(t, f.headroom.ApplyReports(reports))
		replaced := time.Since(start)
		advice, err := f.headroom.Advice().Advise(t.Context(), request)
		took := time.Since(start)

		check(t, err)
		units = f.verify(t, c.gang, advice)
		queries = append(queries, query)
		if i >= warmUpQueries {
			whole = append(whole, took.Seconds())
			replacing = append(replacing, replaced.Seconds())
			advising = append(advising, (took - replaced).Seconds())
		}
	}
	t.Logf("Headroom, %d queries on %d nodes: %s; its changes alone: %s; its advice alone: %s; last in %v spines, blocks, racks and nodes",
		len(whole), len(f.hosts), summary(whole), summary(replacing), summary(advising), units)
	return whole, queries
}

// verify holds an answer to the cluster as it now stands, so that a stale one
// fails. It returns how many spines, blocks, racks and nodes the gang uses.
func (f *gangFleet) verify(t *testing.T, g gang, advice *headroomv1.Advice) (units [4]int) {
	t.Helper()
	if advice.GetVerdict() != headroomv1.Verdict_VERDICT_FITS || advice.GetBasis() != headroomv1.Basis_BASIS_KUBELET || len(advice.GetPlacements()) != int(g.count) {
		t.Fatalf("%v on %v, with %d of %d pods placed: %v", advice.GetVerdict(), advice.GetBasis(), len(advice.GetPlacements()), g.count, advice.GetGangs())
	}
	if gangs := advice.GetGangs(); len(gangs) != 1 || !gangs[0].GetOptimal() {
		t.Fatalf("want one gang that is proved optimal, got %v", gangs)
	}
	pods := map[*host]int{}
	for _, placement := range advice.GetPlacements() {
		h := f.byName[placement.GetNode()]
		pods[h]++
		if h == nil || pods[h] > f.room(h) {
			t.Fatalf("node %q has no room for %d pods", placement.GetNode(), pods[h])
		}
	}
	for level, size := range []int{nodesPerSpine, nodesPerBlock, nodesPerRack, 1} {
		used := map[int]bool{}
		for h := range pods {
			used[h.index/size] = true
		}
		units[level] = len(used)
	}
	if racks := units[2]; g.required == "rack" && racks != 1 {
		t.Fatalf("the gang lies in %d racks, and requires one", racks)
	}
	return units
}

func summary(ts timings) string {
	return fmt.Sprintf("median %v, p99 %v", ts.median(), ts.quantile(0.99))
}

// TestGangs names its parts FLEET/REQUEST/SHAPE, as in -run TestGangs/varied/16_pods/new.
// The cases on one fleet follow one another, each from where the last left it.
func TestGangs(t *testing.T) {
	var peer string
	if !*skipKueue {
		peer = buildPeer(t, "kueue")
	}
	for _, kind := range []fleetKind{likeFleet, variedFleet, mixedFleet} {
		t.Run(kind.name, func(t *testing.T) {
			fleet := newGangFleet(t, 10, kind)
			for _, c := range gangCases {
				t.Run(c.name, func(t *testing.T) {
					fixture := newKueueFixture(fleet.cluster, c.gang)
					ours, queries := fleet.run(t, c)
					if *skipKueue {
						t.Skip("the ratio to Kueue is unchecked")
					}
					target := c.timesFaster
					if kind.name == mixedFleet.name {
						target /= 2
					}
					atLeastTimesFaster(t, ours, fixture.replay(t, peer, queries), target)
				})
			}
		})
	}
}

func TestGangsOnFiftyThousandNodes(t *testing.T) {
	medians := map[string]time.Duration{}
	fleet := newGangFleet(t, 10, likeFleet)
	for _, c := range gangCases {
		small, _ := fleet.run(t, c)
		medians[c.name] = small.median()
	}
	fleet = newGangFleet(t, 100, likeFleet)
	for _, c := range gangCases {
		large, _ := fleet.run(t, c)
		growth := float64(large.median()) / float64(medians[c.name])
		t.Logf("%s: %.1f times the cost at 5,000 nodes, for a target of at most %d", c.name, growth, maxGrowth)
		if growth > maxGrowth {
			t.Error("the target is missed")
		}
	}
}
