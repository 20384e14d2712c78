package whatif_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
)

// This file compares MakeRoom with a search of every set of pods. That search does its own sums, and calls no product code.

// size is CPUs and GPUs.
type size struct{ cpus, gpus int }

var nodeSize = size{cpus: 16, gpus: 4}

func (s size) plus(other size, times int) size {
	return size{cpus: s.cpus + times*other.cpus, gpus: s.gpus + times*other.gpus}
}

func (s size) covers(other size) bool { return s.cpus >= other.cpus && s.gpus >= other.gpus }

type smallPod struct {
	size
	name      string
	node      int
	priority  int32
	protected bool
	// gang is 0 for a pod outside a gang.
	gang int
}

// smallFleet is a fleet and a request for some copies of a pod of priority 0.
type smallFleet struct {
	nodes  int
	pods   []smallPod
	wanted size
	copies int
}

// harm is the highest priority among the pods that stop, and how many stop.
type harm struct {
	priority int32
	stopped  int
}

func (h harm) isLessThan(other harm) bool {
	return h.priority < other.priority || h.priority == other.priority && h.stopped < other.stopped
}

func drawSmallFleet(random *rand.Rand) smallFleet {
	f := smallFleet{
		nodes:  4 + random.IntN(2),
		wanted: []size{{16, 4}, {12, 2}, {10, 0}, {8, 3}}[random.IntN(4)],
		copies: 1 + random.IntN(2),
	}
	for node := range f.nodes {
		for i := range 2 + random.IntN(2) {
			pod := smallPod{
				size:      size{cpus: 1 + random.IntN(5), gpus: random.IntN(2)},
				name:      fmt.Sprint("p", node, i),
				node:      node,
				priority:  []int32{-10, 0, 0, 0, 0, 10}[random.IntN(6)],
				protected: random.IntN(15) == 0,
				gang:      []int{0, 0, 0, 0, 0, 0, 1, 2}[random.IntN(8)],
			}
			f.pods = append(f.pods, pod)
		}
	}
	return f
}

func (f smallFleet) asFleet() placement.Fleet {
	nodes := make([]node, f.nodes)
	for i := range nodes {
		nodes[i] = nodeIn("r1", fmt.Sprint(i))
		nodes[i].NodeBuilder = nodes[i].GPUs(int64(nodeSize.gpus))
	}
	for _, p := range f.pods {
		pod := ownedPod("Job/j", scenario.Pod(p.name).CPUs(p.cpus).GPUs(p.gpus).Priority(int(p.priority)))
		if p.protected {
			protected(pod)
		}
		if p.gang > 0 {
			pod.Disruption.Gang = fmt.Sprint("JobSet/", p.gang)
		}
		nodes[p.node].pods = append(nodes[p.node].pods, pod)
	}
	return viewOf(cacheOf(nodes...))
}

// harmOf returns the harm of evicting some pods, and whether the rules allow it.
func (f smallFleet) harmOf(evicted []smallPod) (_ harm, allowed bool) {
	total := harm{priority: math.MinInt32}
	for _, pod := range f.pods {
		stops := slices.ContainsFunc(evicted, func(e smallPod) bool { return e == pod || e.gang > 0 && e.gang == pod.gang })
		if !stops {
			continue
		}
		if pod.protected || pod.priority > 0 {
			return harm{}, false
		}
		total.priority = max(total.priority, pod.priority)
		total.stopped++
	}
	return total, total.stopped <= 10
}

// makesRoom reports whether the request fits without some pods, and those pods then fit on
// nodes that lose no pod and get no copy. MakeRoom keeps to such nodes too.
func (f smallFleet) makesRoom(evicted []smallPod) bool {
	free := slices.Repeat([]size{nodeSize}, f.nodes)
	isClosed := make([]bool, f.nodes)
	for _, pod := range f.pods {
		if slices.Contains(evicted, pod) {
			isClosed[pod.node] = true
		} else {
			free[pod.node] = free[pod.node].plus(pod.size, -1)
		}
	}
	return f.placeRest(free, isClosed, f.copies, evicted)
}

// placeRest tries every node for each remaining copy, and then for each remaining pod.
func (f smallFleet) placeRest(free []size, isClosed []bool, copies int, pods []smallPod) bool {
	if copies == 0 && len(pods) == 0 {
		return true
	}
	for node := range free {
		left := slices.Clone(free)
		if copies > 0 && free[node].covers(f.wanted) {
			left[node] = left[node].plus(f.wanted, -1)
			closed := slices.Clone(isClosed)
			closed[node] = true
			if f.placeRest(left, closed, copies-1, pods) {
				return true
			}
		}
		if copies == 0 && !isClosed[node] && free[node].covers(pods[0].size) {
			left[node] = left[node].plus(pods[0].size, -1)
			if f.placeRest(left, isClosed, 0, pods[1:]) {
				return true
			}
		}
	}
	return false
}

// leastHarm tries every set of pods.
func (f smallFleet) leastHarm() (least harm, found bool) {
	movable := slices.DeleteFunc(slices.Clone(f.pods), func(pod smallPod) bool {
		_, allowed := f.harmOf([]smallPod{pod})
		return !allowed
	})
	for set := 1; set < 1<<len(movable); set++ {
		var evicted []smallPod
		for i, pod := range movable {
			if set&(1<<i) != 0 {
				evicted = append(evicted, pod)
			}
		}
		total, allowed := f.harmOf(evicted)
		isBetter := !found || total.isLessThan(least)
		if allowed && isBetter && f.makesRoom(evicted) {
			least = total
			found = true
		}
	}
	return least, found
}

func TestMakeRoomAgainstExhaustiveSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(20, 1))
	var possible, found, lowestPriority, shortest int
	for round := range 600 {
		f := drawSmallFleet(random)
		if f.makesRoom(nil) {
			continue
		}
		least, isPossible := f.leastHarm()
		query := queryFor(scenario.Pod("new").CPUs(f.wanted.cpus).GPUs(f.wanted.gpus).Count(f.copies))
		plan, err := whatif.MakeRoom(t.Context(), f.asFleet(), query, 0)
		if err != nil {
			t.Fatal(err)
		}
		if isPossible {
			possible++
		}
		if len(plan.Moves) == 0 {
			continue
		}
		evicted := slices.DeleteFunc(slices.Clone(f.pods), func(pod smallPod) bool {
			return !slices.ContainsFunc(plan.Moves, func(move whatif.Move) bool { return move.Pod.Name == "default/"+pod.name })
		})
		total, allowed := f.harmOf(evicted)
		if !allowed || !f.makesRoom(evicted) || total.stopped != len(plan.Moves)+len(plan.AlsoStopped) {
			t.Fatalf("round %d: the moves %v, which also stop %v, are not a valid plan for %+v", round, movesOf(plan), plan.AlsoStopped, f)
		}
		found++
		if total.priority == least.priority {
			lowestPriority++
		}
		if total == least {
			shortest++
		}
	}
	t.Logf("%d fleets have a plan: %d found, %d at the lowest priority, and %d of those the shortest", possible, found, lowestPriority, shortest)
	if possible < 100 || 100*shortest < 95*possible {
		t.Errorf("the list is the shortest in %d of %d fleets, want at least 95%% of at least 100", shortest, possible)
	}
}
