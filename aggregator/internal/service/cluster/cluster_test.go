package cluster

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
)

func TestNodesGoStaleByTheClustersClock(t *testing.T) {
	now := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	c := New(func() time.Time { return now }, time.Minute)
	if got, want := c.Now().StaleBefore, now.Add(-time.Minute); !got.Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFirstListIsOneBatchThatSetWatchStatePublishes(t *testing.T) {
	c := New(time.Now, time.Minute)
	c.SetWatchState(WatchState{Kind: "Nodes"})
	if err := c.SetNode(c.WriterFor("Nodes"), "a", &model.Object{Watched: true}); err != nil {
		t.Fatal(err)
	}
	if now := c.Now(); now.Len() != 0 || !errors.Is(now.Partial, service.ErrUnavailable) {
		t.Errorf("during the list: %d nodes, %v", now.Len(), now.Partial)
	}
	c.SetWatchState(WatchState{Kind: "Nodes", Synced: true})
	if now := c.Now(); now.Len() != 1 || now.Partial != nil {
		t.Errorf("after the list: %d nodes, %v", now.Len(), now.Partial)
	}
}

func TestEventsOfAPodFireInOrder(t *testing.T) {
	c := New(time.Now, time.Minute)
	var got []string
	c.Events.BoundPodChanging.Subscribe(func(PodChange) { got = append(got, "changing") })
	c.Events.BoundPodEnding.Subscribe(func(*Pod) { got = append(got, "ending") })
	c.Events.NodeChanged.Subscribe(func(node string) { got = append(got, node) })
	c.Events.BoundPodChanged.Subscribe(func(*Pod) { got = append(got, "changed") })
	c.Events.PodDeleting.Subscribe(func(*Pod) { got = append(got, "deleting") })
	pod := &Pod{Pod: &model.Pod{Name: "ns/p", UID: "1"}, ObjectUID: "1", Node: "a"}
	c.SetPod(c.Fleet.Writer, pod)
	c.RemovePod(c.Fleet.Writer, pod)
	want := []string{"changing", "a", "changed", "ending", "a", "changed", "deleting"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAssumedPodThatTheWatchNeverShowsCountsOnlyBriefly(t *testing.T) {
	now := time.Now()
	c := New(func() time.Time { return now }, time.Minute)
	next := &Pod{Pod: &model.Pod{Name: "ns/next"}}
	c.Assume(&Pod{Pod: &model.Pod{Name: "ns/first"}}, []string{"a"}, false)
	if got := c.OtherUnboundPods(next); len(got) != 1 {
		t.Errorf("at first: got %v", got)
	}
	now = now.Add(bindingTime)
	if got := c.OtherUnboundPods(next); len(got) != 0 {
		t.Errorf("later: got %v", got)
	}
}
