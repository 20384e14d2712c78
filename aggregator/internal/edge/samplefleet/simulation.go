// Package samplefleet simulates 200 nodes for four weeks. A pod goes to any node whose
// free totals cover it, and the kubelet model decides whether the pod is admitted.
package samplefleet

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/simulate"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	day           = 24 * time.Hour
	week          = 7 * day
	historyLength = 4 * week
	// stepLength is the time between changes to the fleet. Long steps keep the simulation quick.
	stepLength   = 6 * time.Hour
	meanLifetime = 12 * day
	// Silent is the node whose exporter stops with the last step.
	Silent = "sample-cpu-17"
)

// lastStepClock is a Thursday noon. With it, a seed gives the same fleet whenever the sample is started.
var lastStepClock = time.Date(2026, time.January, 8, 12, 0, 0, 0, time.UTC)

// Step is the fleet from one whole hour until another.
type Step struct {
	Start, End time.Time
	// Changed lists the nodes that differ from the previous step. The next step changes these snapshots in place.
	Changed []*headroomv1.NodeSnapshot
	Usage   map[string][]capacity.Usage
	// DeviceUsage covers the step's first hour, and every other hour of the step is the same.
	DeviceUsage map[string][]capacity.DevicePeriod
	Rejections  []Rejection
}

// Rejection is a pod that a kubelet rejected, with its node as it was then.
type Rejection struct {
	Incident incidents.Incident
	Spec     *model.PodSpec
	Node     *headroomv1.NodeSnapshot
}

type node struct {
	*headroomv1.NodeSnapshot
	// jobs has the job of each of the snapshot's pods, in the same order.
	jobs []job
}

type simulation struct {
	random *rand.Rand
	pools  [][]*node
	step   *Step
	// clock is the step's time as the sample's users see it. It decides when they work and when they rest.
	clock time.Time
}

// Steps yields the fleet's history. The last step begins at a full hour, and its End is zero.
// That hour is at least five minutes ago, so that the node Silent is stale from the start.
func Steps(seed uint64, now time.Time) iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		last := now.UTC().Add(-5 * time.Minute).Truncate(time.Hour)
		first := last.Add(-historyLength)
		s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), step: &Step{}}
		rack := 0
		for _, p := range pools {
			var nodes []*node
			for number := range p.racks * nodesPerRack {
				nodes = append(nodes, &node{NodeSnapshot: p.newNode(number, rack+number/nodesPerRack)})
				s.markChanged(nodes[number])
			}
			s.pools = append(s.pools, nodes)
			rack += p.racks
		}
		for at := first; !at.After(last); at = at.Add(stepLength) {
			s.step.Start = at
			s.clock = lastStepClock.Add(at.Sub(last))
			if at.Before(last) {
				s.step.End = at.Add(stepLength)
			}
			for i := range pools {
				s.adjustLoad(&pools[i], s.pools[i], at.Sub(first))
			}
			s.injectFaults(last.Sub(at))
			s.step.Usage = s.usage()
			s.step.DeviceUsage = s.deviceUsage()
			if !yield(s.step) {
				return
			}
			s.step = &Step{}
		}
	}
}

func (s *simulation) markChanged(n *node) {
	if !slices.Contains(s.step.Changed, n.NodeSnapshot) {
		s.step.Changed = append(s.step.Changed, n.NodeSnapshot)
	}
}

// demandOf returns the amount by which a pool's load is measured: a pod's GPUs, or its CPUs if it has no GPUs.
func demandOf(p sample.Pod) int {
	if p.GPUs > 0 {
		return p.GPUs
	}
	return p.CPUs
}

// adjustLoad ends some of a pool's pods at random, and then starts or stops pods to approach the pool's target load.
// age is the time since the first step.
func (s *simulation) adjustLoad(p *pool, nodes []*node, age time.Duration) {
	at := s.clock
	offPeak := 0.2 * (1 + math.Cos(2*math.Pi*float64(at.Hour()-3)/24))
	if at.Weekday() == time.Saturday || at.Weekday() == time.Sunday {
		offPeak = 1
	}
	share := p.initialLoad + p.weeklyGrowth*float64(age)/float64(week) - p.offPeakDrop*offPeak + 0.006*s.random.NormFloat64()
	// missing is how far the running pods are below the target.
	missing := int(share * float64(len(nodes)*demandOf(p.allocatable())))
	for _, n := range nodes {
		for i, j := range slices.Backward(n.jobs) {
			missing -= demandOf(j.Pod)
			if s.random.Float64() < float64(stepLength)/float64(meanLifetime) {
				missing += s.stop(n, i)
			}
		}
	}
	for range 8 * len(nodes) {
		n := nodes[s.random.IntN(len(nodes))]
		j := p.jobs[s.random.IntN(len(p.jobs))]
		switch {
		case missing >= demandOf(j.Pod) && s.start(p, n, j):
			missing -= demandOf(j.Pod)
		case missing < -demandOf(p.allocatable()) && len(n.jobs) > 0:
			missing += s.stop(n, len(n.jobs)-1)
		}
	}
}

func (s *simulation) stop(n *node, pod int) (freed int) {
	freed = demandOf(n.jobs[pod].Pod)
	simulate.Stop(n.NodeSnapshot, pod)
	n.jobs = slices.Delete(n.jobs, pod, pod+1)
	s.markChanged(n)
	return freed
}

// start starts a job's pod on a node, and reports whether the pod runs. It records a rejection by the kubelet as an incident.
func (s *simulation) start(p *pool, n *node, j job) bool {
	free := p.allocatable()
	for _, other := range append(slices.Clip(n.jobs), j) {
		free.CPUs -= max(other.CPUs, other.initCPUs)
		free.MemoryGiB -= other.MemoryGiB
		free.GPUs -= other.GPUs
	}
	if min(free.CPUs, free.MemoryGiB, free.GPUs) < 0 || n.GetScheduling().GetCordoned() {
		return false
	}
	name := fmt.Sprintf("%s-%05x", j.Name, s.random.UintN(1<<20))
	spec := podspec.Parse(j.spec(name))
	if !simulate.Start(n.NodeSnapshot, spec) {
		incident := incidents.Incident{
			Kind:      incidents.Rejection,
			Time:      s.step.Start,
			Namespace: j.Namespace,
			Pod:       name,
			UID:       "sample-" + name,
			Workload:  "Job/" + j.Name,
			Node:      n.GetName(),
			Reason:    "TopologyAffinityError",
			Message:   "sample: the node's totals had room, and none of its NUMA nodes did",
		}
		s.step.Rejections = append(s.step.Rejections, Rejection{Incident: incident, Spec: spec, Node: proto.CloneOf(n.NodeSnapshot)})
		return false
	}
	n.jobs = append(n.jobs, j)
	s.markChanged(n)
	return true
}

func (s *simulation) usage() map[string][]capacity.Usage {
	all := map[string][]capacity.Usage{}
	for _, n := range slices.Concat(s.pools...) {
		usage := []capacity.Usage{{}}
		for _, j := range n.jobs {
			usage = append(usage, capacity.Usage{
				Namespace:     j.Namespace,
				CPUs:          j.utilization * float64(j.CPUs),
				IdleExclusive: (1 - j.utilization) * float64(j.CPUs),
				MemoryBytes:   0.7 * float64(j.MemoryGiB<<30),
			})
		}
		all[n.GetName()] = usage
	}
	return all
}
