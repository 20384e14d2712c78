package history

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ObjectReader adds the body of an Object part to a fleet. It returns a function that removes that object again.
type ObjectReader func(body []byte, into cache.Writer) (remove func(), _ error)

// Segment is a node during a period in which nothing about the node changed.
type Segment struct {
	Start, End time.Time
	Fleet      cache.Snapshot
	// Node is nil in the segments for multi-node devices.
	Node *model.Node
	// Snapshot is nil for a node without an exporter.
	Snapshot *headroomv1.NodeSnapshot
	// Silent is when the node's exporter went silent. It is zero while the exporter reports.
	Silent time.Time
}

// Replay applies a period of history to a fleet, one node at a time. The fleet ends up as it was at the period's end.
type Replay struct {
	Fleet      cache.Writer
	Start, End time.Time
	Bounds
	ReadObject ObjectReader
	// Each is called with every Segment, unless Start is End.
	Each func(Segment)
	// Forgetful removes each node from the fleet after its replay, for a caller that needs only the segments.
	Forgetful bool

	generation int64
	// podTemplates caches pods without their names, so that the requests of pods with equal specs are computed once.
	podTemplates map[string]*model.Pod
}

// Node replays one node from all of its intervals that overlap the period.
// The intervals that belong to no node must be replayed first, with an empty name.
func (r *Replay) Node(name string, intervals []*Interval) error {
	times := r.changeTimes(intervals)
	n := &nodeReplay{Replay: r, name: name, remove: map[*Interval]func(){}, decoder: partDecoder{}}
	for i, t := range times {
		if err := n.moveTo(t, intervals); err != nil {
			return fmt.Errorf("node %s at %s: %w", name, t.UTC().Format(time.RFC3339), err)
		}
		if i == len(times)-1 {
			break
		}
		fleet := r.Fleet.Publish()
		node := fleet.Get(name)
		if node != nil || name == "" {
			r.Each(Segment{
				Start:    t,
				End:      times[i+1],
				Fleet:    fleet,
				Node:     node,
				Snapshot: n.snapshot,
				Silent:   n.silent,
			})
		}
	}
	if r.Forgetful && name != "" {
		return n.moveTo(time.Time{}, nil)
	}
	return nil
}

// changeTimes returns the period's start and end, and each time in between at which an interval changes, in order.
func (r *Replay) changeTimes(intervals []*Interval) []time.Time {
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
	*Replay
	name string
	// remove has a function for each Kubernetes object that is in the fleet now, which removes that object.
	remove  map[*Interval]func()
	decoder partDecoder
	// state is the current State part. snapshot and report are built from that part.
	state    *Interval
	snapshot *headroomv1.NodeSnapshot
	report   *model.Report
	silent   time.Time
}

func (interval *Interval) covers(t time.Time) bool {
	return !interval.Start.After(t) && (interval.End.IsZero() || interval.End.After(t))
}

// moveTo makes the node in the fleet what it was at a time.
func (n *nodeReplay) moveTo(t time.Time, intervals []*Interval) (err error) {
	for interval, remove := range n.remove {
		if !interval.covers(t) {
			remove()
			delete(n.remove, interval)
		}
	}
	var snapshotParts []*Interval
	var state *Interval
	for _, interval := range intervals {
		switch {
		case !interval.covers(t):
		case interval.Kind == State:
			state = interval
			snapshotParts = append(snapshotParts, interval)
		case interval.Kind < NodeObject:
			snapshotParts = append(snapshotParts, interval)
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
func (n *nodeReplay) setReport(t time.Time, state *Interval, snapshotParts []*Interval) error {
	if state == nil {
		if n.state != nil {
			n.Fleet.DropReport(n.name, n.generation)
		}
		n.state = nil
		n.snapshot = nil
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
		seen = state.Silent.Add(-n.StaleAfter - time.Microsecond)
	}
	err := n.Fleet.SetReport(n.report, n.generation, seen)
	if errors.Is(err, cache.ErrFull) {
		// Several aggregators that each accepted a node at the same time may have stored more nodes than a fleet can have.
		return nil
	}
	return err
}

// buildReport sets the snapshot and the report from the parts.
// A state that cannot be read is set aside, so that the history of the other nodes stays readable.
func (n *nodeReplay) buildReport(parts []*Interval) error {
	err := n.readParts(parts)
	if err == nil {
		return nil
	}
	blank := &headroomv1.NodeSnapshot{Name: n.name, Kubelet: &headroomv1.Kubelet{}}
	n.snapshot = model.SetAside(blank, fmt.Errorf("history: %w", err))
	n.report, err = model.NewReport(n.snapshot)
	return err
}

func (n *nodeReplay) readParts(parts []*Interval) (err error) {
	n.snapshot, err = n.decoder.join(parts)
	if err != nil {
		return err
	}
	// Only the report that stays in the fleet after the replay needs an encoding.
	var encoded []byte
	if n.state.covers(n.End) && !n.Forgetful {
		encoded = encodeSnapshot(n.snapshot)
	}
	n.report, err = model.ReportOf(n.snapshot, encoded)
	return err
}

// apply adds a Kubernetes object to the fleet. It returns a function that removes that object again.
func (n *nodeReplay) apply(interval *Interval) (remove func(), _ error) {
	switch interval.Kind {
	case NodeObject:
		state := &headroomv1.NodeState{}
		if err := proto.Unmarshal(interval.Body, state); err != nil {
			return nil, err
		}
		object, err := model.ObjectOf(state)
		if err != nil {
			return nil, err
		}
		remove = func() { _ = n.Fleet.SetObject(n.name, nil) } // Removing a Node object cannot fail.
		return remove, n.Fleet.SetObject(n.name, object)
	case BoundPod:
		pod, err := n.boundPod(interval.Body)
		if err != nil {
			return nil, err
		}
		n.Fleet.SetPod(n.name, *pod, time.Time{})
		return func() { n.Fleet.ForgetPod(n.name, pod) }, nil
	case Object:
		return n.ReadObject(interval.Body, n.Fleet)
	}
	return func() {}, nil // A later release wrote this kind of part.
}

func (r *Replay) boundPod(body []byte) (*model.Pod, error) {
	bound := &headroomv1.BoundPod{}
	if err := proto.Unmarshal(body, bound); err != nil {
		return nil, err
	}
	name := bound.GetName()
	uid := bound.GetUid()
	bound.Name = ""
	bound.Uid = ""
	key := string(encode(bound))
	if r.podTemplates[key] == nil {
		template, err := workload.Bound(bound)
		if err != nil {
			return nil, err
		}
		if r.podTemplates == nil {
			r.podTemplates = map[string]*model.Pod{}
		}
		r.podTemplates[key] = template
	}
	pod := *r.podTemplates[key]
	pod.Name = name
	pod.UID = uid
	return &pod, nil
}
