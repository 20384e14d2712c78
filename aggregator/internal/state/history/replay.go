package history

import (
	"cmp"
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

// ObjectReader gives a fleet an Object's body, and returns what takes it out again.
type ObjectReader func(body []byte, into cache.Writer) (remove func(), _ error)

// Segment is a node for as long as nothing about it changed.
type Segment struct {
	Start, End time.Time
	Fleet      cache.Snapshot
	// Node is nil for the devices that several nodes reach.
	Node *model.Node
	// Snapshot is nil for a node without an exporter.
	Snapshot *headroomv1.NodeSnapshot
	// Silent is zero while the node's exporter was heard, and else since when it was not.
	Silent time.Time
}

// Replay takes a fleet through a window of time, a node at a time, and leaves it as it stood at the end.
type Replay struct {
	Fleet      cache.Writer
	Start, End time.Time
	Bounds
	ReadObject ObjectReader
	// Each is called with every Segment, unless Start is End.
	Each func(Segment)
	// Forgetful takes each node out again, for a caller that wants only the segments.
	Forgetful bool

	generation int64
	// shapes spares working out the requests of pods that ask alike.
	shapes map[string]*model.Pod
}

// Node takes all of one node's intervals that touch the window. What belongs to no node must come first, under no name.
func (r *Replay) Node(name string, intervals []*Interval) error {
	times := []time.Time{r.Start, r.End}
	for _, in := range intervals {
		for _, t := range []time.Time{in.Start, in.End, in.Silent} {
			if t.After(r.Start) && t.Before(r.End) {
				times = append(times, t)
			}
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	times = slices.CompactFunc(times, time.Time.Equal)
	n := &nodeReplay{Replay: r, name: name, undo: map[*Interval]func(){}, decoded: decoded{}}
	for i, t := range times {
		if err := n.moveTo(t, intervals); err != nil {
			return fmt.Errorf("node %s at %s: %w", name, t.UTC().Format(time.RFC3339), err)
		}
		if i+1 < len(times) {
			view := r.Fleet.Publish()
			if node := view.Get(name); node != nil || name == "" {
				r.Each(Segment{t, times[i+1], view, node, n.snapshot, n.silent})
			}
		}
	}
	if r.Forgetful && name != "" {
		return n.moveTo(time.Time{}, nil)
	}
	return nil
}

type nodeReplay struct {
	*Replay
	name     string
	undo     map[*Interval]func()
	decoded  decoded
	state    *Interval
	snapshot *headroomv1.NodeSnapshot
	report   *model.Report
	silent   time.Time
}

func (in *Interval) holdsAt(t time.Time) bool {
	return !in.Start.After(t) && (in.End.IsZero() || in.End.After(t))
}

func (n *nodeReplay) moveTo(t time.Time, intervals []*Interval) (err error) {
	for in, undo := range n.undo {
		if !in.holdsAt(t) {
			undo()
			delete(n.undo, in)
		}
	}
	var current []*Interval
	var state *Interval
	for _, in := range intervals {
		switch {
		case !in.holdsAt(t):
		case in.Kind == State:
			state = in
			current = append(current, in)
		case in.Kind < NodeObject:
			current = append(current, in)
		case n.undo[in] == nil:
			n.undo[in], err = n.apply(in)
			if err != nil {
				return err
			}
		}
	}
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
		n.generation = n.generation + 1
		if err := n.join(current); err != nil {
			return err
		}
	}
	seen := t
	n.silent = (time.Time{})
	if !state.Silent.IsZero() && !state.Silent.After(t) {
		n.silent = state.Silent
		seen = state.Silent.Add(-n.StaleAfter - time.Microsecond)
	}
	// Aggregators that took a node each at one time may have stored more than a fleet holds.
	if err := n.Fleet.SetReport(n.report, n.generation, seen); !errors.Is(err, cache.ErrFull) {
		return err
	}
	return nil
}

// join sets aside a state that cannot be read, which must not cost the other nodes their past.
func (n *nodeReplay) join(parts []*Interval) (err error) {
	n.snapshot, err = n.decoded.join(parts)
	if err == nil && n.state.holdsAt(n.End) && !n.Forgetful {
		n.report, err = model.ReportOf(n.snapshot, encodeSnapshot(n.snapshot))
	} else if err == nil {
		n.report, err = model.ReportOf(n.snapshot, nil)
	}
	if err != nil {
		n.snapshot = model.SetAside(&headroomv1.NodeSnapshot{Name: n.name, Kubelet: &headroomv1.Kubelet{}}, fmt.Errorf("history: %w", err))
		n.report, err = model.NewReport(n.snapshot)
	}
	return err
}

func (n *nodeReplay) apply(in *Interval) (undo func(), _ error) {
	switch in.Kind {
	case NodeObject:
		state := &headroomv1.NodeState{}
		err := proto.Unmarshal(in.Body, state)
		object, bad := model.ObjectOf(state)
		err = cmp.Or(err, bad)
		if err != nil {
			return nil, err
		}
		return func() { _ = n.Fleet.SetObject(n.name, nil) }, n.Fleet.SetObject(n.name, object) // Taking one out cannot fail.
	case BoundPod:
		pod, err := n.boundPod(in.Body)
		if err != nil {
			return nil, err
		}
		n.Fleet.SetPod(n.name, *pod, time.Time{})
		return func() { n.Fleet.ForgetPod(n.name, pod) }, nil
	case Object:
		return n.ReadObject(in.Body, n.Fleet)
	}
	return func() {}, nil // A later release wrote it.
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
	if r.shapes[key] == nil {
		shape, err := workload.Bound(bound)
		if err != nil {
			return nil, err
		}
		if r.shapes == nil {
			r.shapes = map[string]*model.Pod{}
		}
		r.shapes[key] = shape
	}
	pod := *r.shapes[key]
	pod.Name = name
	pod.UID = uid
	return &pod, nil
}
