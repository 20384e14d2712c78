// Package samplefleet makes up 200 nodes and four weeks of their life. Pods go
// to any node whose totals have room, and the admission model decides the rest.
package samplefleet

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/sample"
	"github.com/headroom/headroom/aggregator/internal/decision/simulate"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	day, week = 24 * time.Hour, 7 * 24 * time.Hour
	span      = 4 * week
	// The fleet changes only so often, which keeps it quick to make.
	stepLength = 6 * time.Hour
	lifetime   = 12 * day
	// Silent is the node whose exporter stops with the last step.
	Silent = "sample-cpu-17"
)

// Step is the fleet from one whole hour until another.
type Step struct {
	Start, End time.Time
	// Changed is the nodes that differ from the step before. The next step changes them again, in place.
	Changed    []*headroomv1.NodeSnapshot
	Usage      map[string][]capacity.Usage
	Rejections []*headroomv1.Incident
}

type node struct {
	*headroomv1.NodeSnapshot
	// jobs has each pod's.
	jobs []job
}

type world struct {
	random *rand.Rand
	pools  [][]*node
	step   *Step
}

// Steps ends with one that begins at the running hour, and has no end.
func Steps(seed uint64, now time.Time) iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		last := now.UTC().Truncate(time.Hour)
		first := last.Add(-span)
		w := &world{random: rand.New(rand.NewPCG(seed, 0)), step: &Step{}}
		rack := 0
		for _, p := range pools {
			var nodes []*node
			for number := range p.racks * nodesPerRack {
				nodes = append(nodes, &node{NodeSnapshot: p.newNode(number, rack+number/nodesPerRack)})
				w.touch(nodes[number])
			}
			w.pools = append(w.pools, nodes)
			rack = rack + p.racks
		}
		for at := first; !at.After(last); at, w.step = at.Add(stepLength), &(Step{}) {
			w.step.Start = at
			if at.Before(last) {
				w.step.End = at.Add(stepLength)
			}
			for i := range pools {
				w.turn(&pools[i], w.pools[i], at.Sub(first))
			}
			w.mishaps(last.Sub(at))
			w.step.Usage = w.usage()
			if !yield(w.step) {
				return
			}
		}
	}
}

func (w *world) touch(n *node) {
	if !slices.Contains(w.step.Changed, n.NodeSnapshot) {
		w.step.Changed = append(w.step.Changed, n.NodeSnapshot)
	}
}

// size is of what a pool is judged by.
func size(p sample.Pod) int {
	if p.GPUs > 0 {
		return p.GPUs
	}
	return p.CPUs
}

func (p *pool) room() sample.Pod {
	numa := max(2, p.machine.NUMANodes)
	return sample.Pod{CPUs: 2*numa*p.machine.Cores - 2, MemoryGiB: numa*p.machine.MemoryGiB - 1, GPUs: numa * p.machine.GPUs}
}

func (w *world) turn(p *pool, nodes []*node, age time.Duration) {
	at := w.step.Start
	lull := 0.2 * (1 + math.Cos(2*math.Pi*float64(at.Hour()-3)/24))
	if at.Weekday() == time.Saturday || at.Weekday() == time.Sunday {
		lull = 1
	}
	share := p.busy + p.growth*float64(age)/float64(week) - p.swing*lull + 0.006*w.random.NormFloat64()
	short := int(share * float64(len(nodes)*size(p.room())))
	for _, n := range nodes {
		for i, j := range slices.Backward(n.jobs) {
			short -= size(j.Pod)
			if w.random.Float64() < float64(stepLength)/float64(lifetime) {
				short += w.stop(n, i)
			}
		}
	}
	for range 8 * len(nodes) {
		n := nodes[w.random.IntN(len(nodes))]
		j := p.jobs[w.random.IntN(len(p.jobs))]
		switch {
		case short >= size(j.Pod) && w.start(p, n, j):
			short -= size(j.Pod)
		case short < -size(p.room()) && len(n.jobs) > 0:
			short += w.stop(n, len(n.jobs)-1)
		}
	}
}

func (w *world) stop(n *node, pod int) (freed int) {
	freed = size(n.jobs[pod].Pod)
	simulate.Stop(n.NodeSnapshot, pod)
	n.jobs = slices.Delete(n.jobs, pod, pod+1)
	w.touch(n)
	return freed
}

func (w *world) start(p *pool, n *node, j job) bool {
	free := p.room()
	for _, other := range append(slices.Clip(n.jobs), j) {
		free.CPUs = free.CPUs - max(other.CPUs, other.initCPUs)
		free.MemoryGiB = free.MemoryGiB - other.MemoryGiB
		free.GPUs = free.GPUs - other.GPUs
	}
	if min(free.CPUs, free.MemoryGiB, free.GPUs) < 0 || n.GetScheduling().GetCordoned() {
		return false
	}
	name := fmt.Sprintf("%s-%05x", j.Name, w.random.UintN(1<<20))
	if !simulate.Start(n.NodeSnapshot, j.spec(name)) {
		w.step.Rejections = append(w.step.Rejections, &headroomv1.Incident{
			Kind:      headroomv1.IncidentKind_INCIDENT_KIND_REJECTION,
			Time:      timestamppb.New(w.step.Start),
			Namespace: j.Namespace,
			Pod:       name,
			Uid:       "sample-" + name,
			Workload:  "Job/" + j.Name,
			Node:      n.GetName(),
			Reason:    "TopologyAffinityError",
			Message:   "sample: the node's totals had room, and none of its NUMA nodes did",
			Request:   &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{j.spec(name)}},
		})
		return false
	}
	n.jobs = append(n.jobs, j)
	w.touch(n)
	return true
}

// mishaps gives an operator something to look into. before is how long it is until the last step.
func (w *world) mishaps(before time.Duration) {
	edit := func(name string, change func(*node)) {
		for _, n := range slices.Concat(w.pools...) {
			if n.GetName() == name {
				change(n)
				w.touch(n)
			}
		}
	}
	fail := func(n *node) {
		for len(n.jobs) > 0 {
			w.stop(n, 0)
		}
		d := n.GetDevices()[w.random.IntN(len(n.GetDevices()))]
		d.State, d.Slots[0].State = headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY, headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY
	}
	switch before {
	case 9 * day:
		edit("sample-h100-12", fail)
	case 3 * day:
		edit("sample-a100-31", fail)
	case day:
		edit("sample-l4-08", func(n *node) { n.Scheduling.Cordoned = true })
	case 0:
		edit(Silent, func(n *node) { n.Labels["sample.headroom.dev/note"] = "powered-off" })
		edit("sample-mem-05", func(n *node) {
			n.Sources[5].State = headroomv1.SourceState_SOURCE_STATE_FAILED
			n.Sources[5].Message = "sample: open /sys/bus/pci/devices: permission denied"
		})
		edit("sample-h100-03", func(n *node) {
			for _, pod := range n.GetPods()[:min(1, len(n.GetPods()))] {
				pod.Containers[0].Drift = true
				pod.Containers[0].EnforcedCpus = new(n.GetMachine().GetOnlineCpus())
			}
		})
	}
}

func (w *world) usage() map[string][]capacity.Usage {
	all := map[string][]capacity.Usage{}
	for _, n := range slices.Concat(w.pools...) {
		own := []capacity.Usage{{}}
		for _, j := range n.jobs {
			own = append(own, capacity.Usage{
				Namespace:     j.Namespace,
				CPUs:          j.use * float64(j.CPUs),
				IdleExclusive: (1 - j.use) * float64(j.CPUs),
				MemoryBytes:   0.7 * float64(j.MemoryGiB<<30),
			})
		}
		all[n.GetName()] = own
	}
	return all
}
