package kubelet

import (
	"cmp"
	"slices"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// chart is every state in which a new pod may find a node in flux.
type chart struct {
	// worlds has the likeliest first: all arrivals in, and nothing given back.
	worlds []world
	// safe is set for those of the flux's arrivals that are admitted in every order.
	safe []bool
	// doubts is why there are no worlds.
	doubts []Doubt
}

// tour takes worlds through every order of what is yet to happen to them.
type tour struct {
	PossibleStates
	worlds []world
	seen   map[string]bool
	// safe is the arrivals whose refusal ends a world, and refused those that were refused anywhere.
	safe, refused []bool
	doubts        []Doubt
}

func (o PossibleStates) tour(from []world, safe []bool) *tour {
	t := &tour{PossibleStates: o, seen: map[string]bool{}, safe: safe, refused: make([]bool, len(safe))}
	t.alignment = Alignment{} // The arrivals demand none.
	for _, w := range from {
		t.add(w)
	}
	for next := 0; next < len(t.worlds) && t.doubts == nil; next++ {
		w := t.worlds[next]
		for i, r := range w.releases {
			if i == 0 || r.key != w.releases[i-1].key {
				t.add(t.released(w, i))
			}
		}
		for i, waiting := range w.waiting {
			if waiting > 0 {
				t.arrive(w, i)
			}
		}
	}
	return t
}

func (t *tour) add(w world) {
	key := w.key()
	switch {
	case t.seen[key]:
	case len(t.worlds) == maxWorlds:
		t.doubts = []Doubt{doubt(inFlight, "too many pods are starting or ending on the node to try every order")}
	default:
		t.seen[key] = true
		t.worlds = append(t.worlds, w)
	}
}

func (t *tour) arrive(w world, index int) {
	a := t.node.pending.arrivals[index]
	w.waiting = slices.Clone(w.waiting)
	w.waiting[index]--
	o := t.PossibleStates
	o.worlds = []world{w}
	admission := newTrial(o, a.Pod, Options{MorePodsFollow: true})
	admission.arrival = a.Arrival
	d := admission.run()
	if d.Verdict != headroomv1.Verdict_VERDICT_NO_FIT && d.Grants == nil {
		t.doubts = d.Doubts
		return
	}
	for _, after := range d.Next.worlds {
		t.add(after)
	}
	t.refused[index] = t.refused[index] || d.Refusals != nil
	if a.MayNotStay || d.Refusals != nil && !a.Past && !t.safe[index] {
		t.add(w)
	}
}

// due counts the arrivals that have yet to come and stay.
func (o PossibleStates) due(w world) (count int) {
	for i, waiting := range w.waiting {
		if !o.node.pending.arrivals[i].MayNotStay {
			count += waiting
		}
	}
	return count
}

// open reports whether all has happened that comes before a new pod.
func (o PossibleStates) open(w world) bool {
	for i, waiting := range w.waiting {
		if waiting > 0 && o.node.pending.arrivals[i].Past {
			return false
		}
	}
	return !slices.ContainsFunc(w.releases, func(r *release) bool { return r.past })
}

func (o PossibleStates) likeliestFirst(worlds []world) []world {
	slices.SortStableFunc(worlds, func(a, b world) int { return cmp.Or(o.due(a)-o.due(b), len(b.releases)-len(a.releases)) })
	return worlds
}

func (o PossibleStates) chart() chart {
	t := o.tour(o.worlds, make([]bool, len(o.node.pending.arrivals)))
	worlds := slices.DeleteFunc(t.worlds, func(w world) bool { return !o.open(w) })
	if t.doubts == nil && len(worlds) == 0 {
		t.doubts = []Doubt{doubt(inFlight, "a pod runs that the node's last report leaves no room for")}
	}
	if t.doubts != nil {
		return chart{doubts: t.doubts}
	}
	c := chart{worlds: o.likeliestFirst(slices.Clone(worlds))}
	for i, a := range o.node.pending.arrivals {
		c.safe = append(c.safe, !a.MayNotStay && !t.refused[i])
	}
	return c
}

// admitWithPendingChanges tries a pod at each point of each order. An outcome counts as a
// refusal if the pod is admitted, but one that was safe without it then is not.
func (o PossibleStates) admitWithPendingChanges(p *Pod, opts Options) Decision {
	c := o.node.pending.charts[0]
	if o.byRoot {
		c = o.node.pending.charts[1]
	}
	if doubts := c().doubts; doubts != nil {
		return o.blind(doubts...)
	}
	if !o.charted {
		o.worlds = c().worlds
		o.charted = true
	}
	goesOn := opts.MorePodsFollow || slices.ContainsFunc(o.worlds, func(w world) bool { return o.due(w) > 0 })
	opts.MorePodsFollow = goesOn
	d := newTrial(o, p, opts).run()
	if d.Grants == nil || !goesOn {
		return d
	}
	t := o.tour(d.Next.worlds, c().safe)
	if t.doubts != nil {
		return o.blind(t.doubts...)
	}
	d.Next.worlds = o.likeliestFirst(t.worlds)
	if o.due(d.Next.worlds[0]) > 0 {
		if d.Refusals == nil {
			d.Refusals = []Refusal{{Cause: headroomv1.RejectionCause_REJECTION_CAUSE_EXHAUSTED, Text: "would take the room of a pod that is held or bound"}}
		}
		return Decision{Verdict: headroomv1.Verdict_VERDICT_NO_FIT, Refusals: d.Refusals, Steps: d.Steps}
	}
	for i, refused := range t.refused {
		if refused && t.safe[i] && d.Doubts == nil {
			d.Doubts = []Doubt{doubt(inFlight, "should it reach the kubelet first, a pod that is held or bound may be refused")}
		}
	}
	return d
}
