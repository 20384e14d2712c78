package capacity_test

import (
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

func atMinute(minute int) time.Time { return scenario.Now.Add(time.Duration(minute) * time.Minute) }

// nodeDuring returns the segment of a node between two minutes of the hour that begins at scenario.Now.
func nodeDuring(node scenario.NodeBuilder, start, end int) history.Segment {
	segment := history.Segment{Start: atMinute(start), End: atMinute(end), Fleet: scenario.Fleet(node).Snapshot()}
	for only := range segment.Fleet.From("") {
		segment.Node = only
	}
	return segment
}

func silentSince(since time.Time, segment history.Segment) history.Segment {
	segment.Silent = since
	return segment
}

func TestRollupAveragesOverTheTimeInWhichNodesReported(t *testing.T) {
	a := scenario.Node("a").Label("pool", "batch")
	b := scenario.Node("b")
	busy := a.Running(scenario.Pod("p").CPUs(8))
	usage := map[string][]capacity.Usage{"a": {{Namespace: "default", CPUs: 3, IdleExclusive: 2}}}
	for name, test := range map[string]struct {
		segments []history.Segment
		usage    map[string][]capacity.Usage
		// The row with the key of want is compared. The rollup is assessed on node a without pods.
		want capacity.Row
	}{
		"a pod runs for a quarter of the hour": {
			segments: []history.Segment{nodeDuring(busy, 0, 15), nodeDuring(a, 15, 60)},
			want: capacity.Row{
				Key: fleetKey(amount.CPU), Seconds: 3600, Peak: 8,
				Figures: capacity.Figures{capacity.Capacity: 16, capacity.Allocated: 2, capacity.FitsCurrentPods: 16},
			},
		},
		"a namespace is averaged over the fleet's time": {
			segments: []history.Segment{nodeDuring(busy, 0, 15), nodeDuring(a, 15, 60)},
			want: capacity.Row{
				Key: namespaceKey(amount.CPU, "default"), Seconds: 3600, Peak: 8,
				Figures: capacity.Figures{capacity.Allocated: 2},
			},
		},
		"the peak is a mean over five minutes": {
			segments: []history.Segment{nodeDuring(busy, 0, 1), nodeDuring(a, 1, 60)},
			want: capacity.Row{
				Key: fleetKey(amount.CPU), Seconds: 3600, Peak: 8.0 / 5,
				Figures: capacity.Figures{capacity.Capacity: 16, capacity.Allocated: 8.0 / 60, capacity.FitsCurrentPods: 16},
			},
		},
		"a gap in all reports does not lower the means": {
			segments: []history.Segment{nodeDuring(busy, 0, 10), nodeDuring(busy, 40, 60)},
			want: capacity.Row{
				Key: fleetKey(amount.CPU), Seconds: 1800, Peak: 8,
				Figures: capacity.Figures{capacity.Capacity: 16, capacity.Allocated: 8, capacity.FitsCurrentPods: 16},
			},
		},
		"a node is silent for half of the hour": {
			segments: []history.Segment{nodeDuring(a, 0, 60), nodeDuring(b, 0, 30), silentSince(atMinute(30), nodeDuring(b, 30, 60))},
			want: capacity.Row{
				Key: fleetKey(amount.CPU), Seconds: 3600,
				Figures: capacity.Figures{capacity.Capacity: 24, capacity.Silent: 8, capacity.FitsCurrentPods: 16},
			},
		},
		"a node that has been silent for more than a day is left out": {
			segments: []history.Segment{nodeDuring(a, 0, 60), silentSince(atMinute(-25*60), nodeDuring(b, 0, 60))},
			want: capacity.Row{
				Key: fleetKey(amount.CPU), Seconds: 3600,
				Figures: capacity.Figures{capacity.Capacity: 16, capacity.FitsCurrentPods: 16},
			},
		},
		"a node joins a group when its label changes": {
			segments: []history.Segment{nodeDuring(busy.Label("pool", "web"), 0, 45), nodeDuring(a, 45, 60)},
			want: capacity.Row{
				Key: capacity.Key{Scope: "label:pool", Resource: amount.CPU, Name: "batch"}, Seconds: 900,
				Figures: capacity.Figures{capacity.Capacity: 16, capacity.FitsCurrentPods: 16},
			},
		},
		"usage is shown if every node measured it": {
			segments: []history.Segment{nodeDuring(busy, 0, 60)},
			usage:    usage,
			want: capacity.Row{
				Key: namespaceKey(amount.CPU, "default"), Seconds: 3600, Peak: 8,
				Figures: capacity.Figures{capacity.Allocated: 8, capacity.Metered: 1, capacity.Used: 3, capacity.IdleExclusive: 2},
			},
		},
		"usage is left out if half of the fleet did not measure it": {
			segments: []history.Segment{nodeDuring(busy, 0, 60), nodeDuring(b, 0, 60)},
			usage:    usage,
			want: capacity.Row{
				Key: fleetKey(amount.CPU), Seconds: 3600, Peak: 8,
				Figures: capacity.Figures{capacity.Capacity: 32, capacity.Allocated: 8, capacity.FitsCurrentPods: 16},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			rollup := &capacity.Rollup{Start: atMinute(0), End: atMinute(60), Labels: []string{"pool"}, Usage: test.usage}
			for _, segment := range test.segments {
				rollup.Add(segment)
			}
			if err := rollup.Assess(t.Context(), currentFleet(scenario.Fleet(a))); err != nil {
				t.Fatal(err)
			}
			test.want.Start = atMinute(0)
			test.want.Figures[capacity.Assessed] = 1
			expectEqual(t, test.want, rowWithKey(t, rollup.Rows(), test.want.Key))
		})
	}
}

func TestOverFleetsTimeCountsAnAbsentNamespaceAsEmpty(t *testing.T) {
	ml := namespaceKey(amount.CPU, "ml")
	web := namespaceKey(amount.CPU, "web")
	fleet := []capacity.Row{{Start: atMinute(0), Seconds: 7200}, {Start: atMinute(120), Seconds: 7200}}
	rows := []capacity.Row{
		{Key: ml, Start: atMinute(0), Seconds: 3600, Peak: 8, Figures: capacity.Figures{capacity.Allocated: 8, capacity.Metered: 1}},
		// The fleet has no row for this step yet.
		{Key: ml, Start: atMinute(240), Seconds: 3600},
		{Key: web, Start: atMinute(120), Seconds: 7200, Figures: capacity.Figures{capacity.Allocated: 2}},
	}
	want := []capacity.Row{
		{Key: ml, Start: atMinute(0), Seconds: 7200, Peak: 8, Figures: capacity.Figures{capacity.Allocated: 4, capacity.Metered: 1}},
		{Key: ml, Start: atMinute(120), Seconds: 7200},
		{Key: web, Start: atMinute(0), Seconds: 7200},
		{Key: web, Start: atMinute(120), Seconds: 7200, Figures: capacity.Figures{capacity.Allocated: 2}},
	}
	expectEqual(t, want, capacity.OverFleetsTime(rows, fleet))
}
