package cluster

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/model"
)

func waitingPod(name string) *Pod {
	return &Pod{Pod: &model.Pod{Name: "ns/" + name, UID: name, Pending: true}, ObjectUID: name, PendingSpec: &model.PodSpec{}}
}

func TestStateOfAPod(t *testing.T) {
	for want, pod := range map[PodState]*Pod{
		PodUnscheduled: waitingPod("p"),
		PodBound:       {Node: "a", Pod: &model.Pod{Pending: true}},
		PodAdmitted:    {Node: "a", Pod: &model.Pod{}},
		PodRejected:    {Node: "a", Pod: &model.Pod{Pending: true, Fate: model.Rejected}},
	} {
		if got := pod.State(); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestNewPodOfTheSameNameDeletesTheOldOne(t *testing.T) {
	c := New(time.Now, time.Minute)
	var deleted []string
	c.Events.PodDeleting.Subscribe(func(p *Pod) { deleted = append(deleted, p.ObjectUID) })
	old := waitingPod("p")
	replacement := waitingPod("p")
	replacement.ObjectUID = "new"
	for _, p := range []*Pod{old, old, replacement} {
		c.SetPod(c.Fleet.Writer, p)
	}
	if diff := cmp.Diff([]string{"p"}, deleted); diff != "" || c.Watched(old) {
		t.Errorf("the old pod is watched: %v; %s", c.Watched(old), diff)
	}
	unscheduled, _ := c.Unscheduled(1)
	all := c.PodsWhere(func(*Pod) bool { return true })
	if !slices.Equal(unscheduled, []*Pod{replacement}) || !slices.Equal(all, unscheduled) {
		t.Errorf("got the pods %v, of which %v are unscheduled", all, unscheduled)
	}
}

func TestNodesOnWhichAnAssumedPodCounts(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Pod)
		want   []string
	}{
		"while it waits":              {change: func(*Pod) {}, want: []string{"a", "b"}},
		"once it is nominated":        {change: func(p *Pod) { p.NominatedNode = "b" }, want: []string{"b"}},
		"once it is bound":            {change: func(p *Pod) { p.Node = "a" }},
		"once the scheduler gives up": {change: func(p *Pod) { p.Reason = "Unschedulable" }},
		"while it waits for victims": {
			change: func(p *Pod) { p.Reason, p.NominatedNode = "Unschedulable", "c" },
			want:   []string{"c"},
		},
		"while it waits for victims at a lower priority": {
			change: func(p *Pod) { p.Reason, p.NominatedNode, p.Priority = "Unschedulable", "c", -1 },
		},
	} {
		c := New(time.Now, time.Minute)
		c.SetPod(c.Fleet.Writer, waitingPod("p"))
		c.Assume(waitingPod("p"), []string{"a", "b"}, true)
		changed := waitingPod("p")
		test.change(changed)
		c.SetPod(c.Fleet.Writer, changed)
		var got []string
		for _, unbound := range c.OtherUnboundPods(waitingPod("next")) {
			got = append(got, unbound.Nodes...)
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
