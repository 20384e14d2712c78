package history

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// fleetReplay is the progress of one replay, which goes one node at a time.
type fleetReplay struct {
	history.Replay
	fleet      cache.Writer
	staleAfter time.Duration
	readObject ObjectReader

	generation int64
	// podTemplates caches pods without their names, so that the requests of pods with equal specs are computed once.
	podTemplates map[string]*model.Pod
}

// replayNode replays one node from all of its intervals that overlap the period.
// The intervals that belong to no node must be replayed first, with an empty name.
func (r *fleetReplay) replayNode(name string, intervals []*history.Interval) error {
	times := r.changeTimes(intervals)
	n := &nodeReplay{fleetReplay: r, name: name, remove: map[*history.Interval]func(){}}
	for i, t := range times {
		if err := n.moveTo(t, intervals); err != nil {
			return fmt.Errorf("node %s at %s: %w", name, t.UTC().Format(time.RFC3339), err)
		}
		if i == len(times)-1 {
			break
		}
		fleet := r.fleet.Publish()
		node := fleet.Get(name)
		if node != nil || name == "" {
			r.Each(history.Segment{
				Start:  t,
				End:    times[i+1],
				Fleet:  fleet,
				Node:   node,
				Silent: n.silent,
			})
		}
	}
	if r.SegmentsOnly && name != "" {
		return n.moveTo(time.Time{}, nil)
	}
	return nil
}

// changeTimes returns the period's start and end, and each time in between at which an interval changes, in order.
func (r *fleetReplay) changeTimes(intervals []*history.Interval) []time.Time {
	times := []time.Time{r.Start, r.End}
	for _, interval := range intervals {
		for _, t := range []time.Time{interval.Start, interval.End, interval.Silent} {
			if t.After(r.Start) && t.Before(r.End) {
				times = append(times, t)
			}
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return slices.CompactFunc(times, time.Time.Equal)
}

// nodeReplay is the progress of one node's replay.
type nodeReplay struct {
	*fleetReplay
	name string
	// remove has a function for each Kubernetes object that is in the fleet now, which removes that object.
	remove map[*history.Interval]func()
	// state is the current State part. report is built from that part.
	state  *history.Interval
	report *model.Report
	silent time.Time
}

// moveTo makes the node in the fleet what it was at a time.
func (n *nodeReplay) moveTo(t time.Time, intervals []*history.Interval) (err error) {
	for interval, remove := range n.remove {
		if !interval.Covers(t) {
			remove()
			delete(n.remove, interval)
		}
	}
	var snapshotParts []history.Part
	var state *history.Interval
	for _, interval := range intervals {
		switch {
		case !interval.Covers(t):
		case interval.Kind == history.State:
			state = interval
			snapshotParts = append(snapshotParts, interval.Part)
		case interval.Kind < history.NodeObject:
			snapshotParts = append(snapshotParts, interval.Part)
		case n.remove[interval] == nil:
			n.remove[interval], err = n.apply(interval)
			if err != nil {
				return err
			}
		}
	}
	return n.setReport(t, state, snapshotParts)
}

// setReport gives the fleet the node's report at a time. state is nil if the node had no report then.
func (n *nodeReplay) setReport(t time.Time, state *history.Interval, snapshotParts []history.Part) error {
	if state == nil {
		if n.state != nil {
			n.fleet.DropReport(n.name, n.generation)
		}
		n.state = nil
		n.silent = time.Time{}
		return nil
	}
	if state != n.state {
		n.state = state
		n.generation++
		if err := n.buildReport(snapshotParts); err != nil {
			return err
		}
	}
	seen := t
	n.silent = time.Time{}
	if !state.Silent.IsZero() && !state.Silent.After(t) {
		n.silent = state.Silent
		seen = state.Silent.Add(-n.staleAfter - time.Microsecond)
	}
	err := n.fleet.SetReport(n.report, n.generation, seen)
	if errors.Is(err, cache.ErrFull) {
		// Several aggregators that each accepted a node at the same time may have stored more nodes than a fleet can have.
		return nil
	}
	return err
}

// buildReport sets the report from the parts.
// A state that cannot be read is set aside, so that the history of the other nodes stays readable.
func (n *nodeReplay) buildReport(parts []history.Part) (err error) {
	n.report, err = nodereport.FromParts(SnapshotParts(parts), n.report)
	if err == nil {
		return nil
	}
	blank := &headroomv1.NodeSnapshot{Name: n.name, Kubelet: &headroomv1.Kubelet{}}
	n.report, err = nodereport.New(nodereport.SetAside(blank, fmt.Errorf("history: %w", err)))
	return err
}

// apply adds a Kubernetes object to the fleet. It returns a function that removes that object again.
func (n *nodeReplay) apply(interval *history.Interval) (remove func(), _ error) {
	switch interval.Kind {
	case history.NodeObject:
		state := &headroomv1.NodeState{}
		if err := proto.Unmarshal(interval.Body, state); err != nil {
			return nil, err
		}
		object, err := nodereport.ParseObject(state)
		if err != nil {
			return nil, err
		}
		remove = func() { _ = n.fleet.SetObject(n.name, nil) } // Removing a Node object cannot fail.
		return remove, n.fleet.SetObject(n.name, object)
	case history.BoundPod:
		pod, err := n.boundPod(interval.Body)
		if err != nil {
			return nil, err
		}
		n.fleet.SetPod(n.name, *pod, time.Time{})
		return func() { n.fleet.ForgetPod(n.name, pod) }, nil
	case history.Object:
		return n.readObject(interval.Body, n.fleet)
	}
	return func() {}, nil // A later release wrote this kind of part.
}

func (r *fleetReplay) boundPod(body []byte) (*model.Pod, error) {
	bound := &headroomv1.BoundPod{}
	if err := proto.Unmarshal(body, bound); err != nil {
		return nil, err
	}
	name := bound.GetName()
	uid := bound.GetUid()
	bound.Name = ""
	bound.Uid = ""
	key := string(nodeparts.Encode(bound))
	if r.podTemplates[key] == nil {
		restoreEmptySelectors(bound)
		template, err := nodereport.ParseBoundPod(bound)
		if err != nil {
			return nil, err
		}
		template.TemplateDigest = model.TemplateDigest(bound.GetSpec().GetUpdate().GetTemplateDigest())
		r.podTemplates[key] = template
	}
	pod := *r.podTemplates[key]
	pod.Name = name
	pod.UID = uid
	return &pod, nil
}

// restoreEmptySelectors corrects a pod that was recorded by a release that kept no labels. Such a release
// left out an empty selector, which selects every pod. An absent selector now selects no pod.
func restoreEmptySelectors(bound *headroomv1.BoundPod) {
	if bound.GetLabelsKnown() {
		return
	}
	for _, term := range bound.GetSpec().GetAntiAffinity() {
		term.LabelSelector = new(term.GetLabelSelector())
	}
}
