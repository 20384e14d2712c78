// Package replay places a trace's pods one by one on a simulated fleet that starts empty.
package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Node is a node of the simulated fleet. Either Snapshot is set, or the other fields give the node's totals.
type Node struct {
	Snapshot            *headroomv1.NodeSnapshot
	Name                string
	Labels, Allocatable map[string]string
	SharedGPUs          int
}

// Pod is one pod of a trace. Its spec must have passed manifest.Check.
// Arrives is zero if the time is unknown, and Leaves is zero if the pod never leaves.
type Pod struct {
	Spec            *headroomv1.PodSpec
	Arrives, Leaves time.Time
}

// Run replays the pods once for each strategy, and calls offered after each pod. It fails on a malformed node or strategy, and when ctx ends.
func Run(ctx context.Context, nodes []Node, pods []Pod, strategies []headroomv1.Strategy, offered func()) (*headroomv1.Replay, error) {
	answer := &headroomv1.Replay{Nodes: int32(len(nodes)), Pods: int32(len(pods))}
	for _, strategy := range strategies {
		parsed, err := message.ParseStrategy(strategy)
		if err != nil {
			return nil, err
		}
		c, err := newCluster(nodes)
		if err != nil {
			return nil, err
		}
		r := &run{
			cluster:  c,
			strategy: parsed,
			result:   &headroomv1.ReplayResult{Strategy: strategy},
			leaving:  btree.NewBTreeG(departsBefore),
		}
		for i, pod := range pods {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			placed, err := r.offer(ctx, i, pod)
			if err != nil {
				return nil, err
			}
			offered()
			if placed != nil && len(strategies) == 1 {
				answer.Placements = append(answer.Placements, message.Placement(placed))
			}
		}
		r.result.PeakNodes = c.peakNodes
		r.result.Resources = c.resources()
		answer.Results = append(answer.Results, r.result)
		answer.Warnings = slices.Concat(r.late.warning(), r.invalid.warning())
	}
	return answer, nil
}

// run is the replay of a trace with one strategy.
type run struct {
	*cluster
	strategy placement.Strategy
	result   *headroomv1.ReplayResult
	chooser  placement.Chooser
	now      time.Time
	leaving  *btree.BTreeG[departure]
	// late counts the pods that are out of order, and invalid counts the pods that advice refuses as bad input.
	late, invalid faultCount
}

type departure struct {
	at    time.Time
	index int
	leave func()
}

func departsBefore(a, b departure) bool {
	if a.at.Equal(b.at) {
		return a.index < b.index
	}
	return a.at.Before(b.at)
}

// offer places one pod and starts it. It returns nil if the pod finds no place.
func (r *run) offer(ctx context.Context, index int, pod Pod) (placed *placement.Placement, _ error) {
	r.advance(pod)
	fleet := placement.Fleet{Snapshot: r.fleet.Publish()}
	spec := podspec.Parse(pod.Spec)
	query := placement.QueryFor(spec)
	query.Strategy = r.strategy
	request, err := placement.NewRequest(fleet, query)
	if err != nil {
		r.invalid.add("could not be advised on", err.Error())
	} else {
		placed, err = r.chooser.Choose(ctx, request)
		if err != nil {
			return nil, err
		}
	}
	var leave func()
	if placed == nil {
		r.result.Unplaced++
		leave = r.addWaiting(index, spec)
	} else {
		leave = r.start(index, placed)
		placed.Rank = index
		r.result.Placed++
		if placed.Verdict == reason.MayFail {
			r.result.MayFail++
		}
	}
	if !pod.Leaves.IsZero() {
		r.leaving.Set(departure{pod.Leaves, index, leave})
	}
	return placed, nil
}

// advance moves the clock to a pod's arrival, and ends the pods that have left by then. The clock never runs backwards.
func (r *run) advance(pod Pod) {
	if pod.Arrives.After(r.now) {
		r.now = pod.Arrives
	} else if !pod.Arrives.IsZero() && pod.Arrives.Before(r.now) {
		r.late.add("were offered after a pod that arrived later, so sort the trace by time", pod.Spec.GetName())
	}
	for {
		next, found := r.leaving.Min()
		if !found || next.at.After(r.now) {
			return
		}
		r.leaving.Delete(next)
		next.leave()
	}
}

// faultCount counts the pods that have one fault, and keeps the first example.
type faultCount struct {
	pods         int
	fault, first string
}

func (t *faultCount) add(fault, example string) {
	t.pods++
	if t.pods == 1 {
		t.fault = fault
		t.first = example
	}
}

func (t *faultCount) warning() []string {
	if t.pods == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%d of the pods %s; the first: %s", t.pods, t.fault, t.first)}
}
