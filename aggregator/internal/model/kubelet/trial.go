package kubelet

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/cpu"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// The most that one decision may search: steps among sets of NUMA nodes, and
// states that random picks of devices lead to.
const (
	maxSteps  = 1_000_000
	maxWorlds = 4096
)

// trial takes one pod through the resource managers in every world at once.
type trial struct {
	PossibleStates
	Options
	pod *Pod
	// arrival is zero for a new pod.
	arrival Arrival
	steps   *budget.Steps

	spans    []int
	varies   bool
	overflow bool
	// miscounts is set when a fault of the CPU Manager would fail or hang it.
	miscounts bool
	// random is the resources of which the kubelet had a choice that mattered.
	random []string

	refusals     []Refusal
	refusedSteps []string
	refusedUnder [guessLimit]bool
}

func newTrial(o PossibleStates, p *Pod, opts Options) *trial {
	return &trial{
		PossibleStates: o,
		Options:        opts,
		pod:            p,
		steps:          budget.Of(maxSteps),
		spans:          make([]int, len(p.containers)),
	}
}

func (t *trial) run() Decision {
	worlds := slices.Clone(t.worlds)
	for i := range worlds {
		worlds[i].home = t.node.topology.Nodes
	}
	if t.node.podScope {
		worlds = t.keep(worlds, func(w *world) *Refusal { return t.align(w, t.pod.whole) })
	}
	for i, c := range t.pod.containers {
		worlds = t.keep(worlds, func(w *world) *Refusal {
			w.grants = append(slices.Clip(w.grants), Grant{Container: c.Name})
			if t.node.podScope {
				return nil
			}
			return t.align(w, c)
		})
		worlds = t.grant(worlds, i)
	}
	if t.overflow || t.steps.Exhausted() {
		return t.blind(doubt(headroomv1.DoubtCause_DOUBT_CAUSE_SEARCH_BUDGET,
			"the kubelet has too many choices of NUMA nodes or devices to try them all"))
	}
	if t.miscounts {
		return t.blind(doubt(headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED,
			"under distribute-cpus-across-numa the kubelet would settle on a NUMA node that lacks the CPUs"))
	}
	if len(worlds) == 0 {
		return Decision{Verdict: headroomv1.Verdict_VERDICT_NO_FIT, Refusals: t.refusals, Steps: t.refusedSteps}
	}
	return t.admitted(worlds)
}

// keep applies a step to each world and drops those that it refuses.
func (t *trial) keep(worlds []world, step func(*world) *Refusal) []world {
	kept := worlds[:0]
	for i := range worlds {
		if r := step(&worlds[i]); r != nil {
			t.refuse(&worlds[i], *r)
		} else {
			kept = append(kept, worlds[i])
		}
	}
	return kept
}

func (t *trial) refuse(w *world, r Refusal) {
	if len(t.refusals) == 0 {
		t.refusedSteps = w.steps
	}
	t.refusedUnder[w.guess] = true
	if !slices.ContainsFunc(t.refusals, func(other Refusal) bool { return other.Reason == r.Reason }) {
		t.refusals = append(t.refusals, r)
	}
}

func (t *trial) admitted(worlds []world) Decision {
	first := worlds[0]
	d := Decision{
		Grants:   slices.Clone(first.grants),
		Varies:   t.varies,
		Refusals: t.refusals,
		Steps:    first.steps,
		Next:     t.PossibleStates,
	}
	for i := range d.Grants {
		d.Grants[i].Span = max(1, t.spans[i])
	}
	if len(t.refusals) > 0 {
		d.Doubts = append(d.Doubts, t.disagreement(worlds))
	}
	if i := slices.IndexFunc(worlds, func(w world) bool { return w.unlocated != "" }); i >= 0 {
		d.Doubts = append(d.Doubts, doubt(headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN,
			"where its %s lies is unknown, so the demanded alignment cannot be checked", worlds[i].unlocated))
	}
	for i := range worlds {
		d.Varies = d.Varies || !slices.EqualFunc(first.grants, worlds[i].grants, samePlace)
		t.start(&worlds[i])
	}
	d.Next.worlds = distinct(worlds)
	return d
}

func samePlace(a, b Grant) bool {
	return a.CPUs.Equal(b.CPUs) && a.MemoryNodes == b.MemoryNodes && a.Nodes == b.Nodes
}

// start moves a world on to the time when the pod's init containers have ended.
func (t *trial) start(w *world) {
	defer func() { w.progress = progress{} }()
	if !t.MorePodsFollow {
		return
	}
	w.cpus = cpu.State{Free: w.cpus.Free}
	if t.node.InFlight() {
		t.noteReleases(w)
	} else if t.node.memory != nil {
		w.memory = t.node.memory.Started(w.memory)
	}
	w.devices = slices.Clone(w.devices)
	for i := range w.devices {
		w.devices[i] = w.devices[i].Started()
	}
}

// disagreement says why some worlds admit the pod and others do not.
func (t *trial) disagreement(admitted []world) Doubt {
	r := t.refusals[0]
	failure := strings.TrimPrefix(r.Reason+": "+r.Message("the node then"), ": ")
	if t.node.InFlight() {
		return doubt(inFlight, "it depends on when other pods start or end on the node, and on the devices that they get (%s)", failure)
	}
	if slices.ContainsFunc(admitted, func(w world) bool { return t.refusedUnder[w.guess] }) {
		picked := "earlier pods' devices"
		if len(t.random) > 0 {
			picked = strings.Join(t.random, " and ")
		}
		return doubt(headroomv1.DoubtCause_DOUBT_CAUSE_RANDOM_DEVICE_CHOICE,
			"the kubelet picks %s at random, and some picks fail (%s)", picked, failure)
	}
	refused := guess(slices.Index(t.refusedUnder[:], true))
	return doubt(headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN,
		"it depends on %s, which the node has not told (%s)", unknownFacts(refused^admitted[0].guess), failure)
}

func (t *trial) cpuManager(w *world) cpu.Manager {
	m := *t.node.cpu
	m.EvenCacheShares = w.guess&evenCacheShares != 0
	return m
}

func (t *trial) memoryManager(w *world) memory.Manager {
	m := *t.node.memory
	m.MixesGroups = w.guess&mixesGroups != 0
	return m
}
