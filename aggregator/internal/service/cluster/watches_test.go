package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestStateOfAWatch(t *testing.T) {
	const fault = "Pods of the Kubernetes API: forbidden; allow it"
	since := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	type result struct {
		Synced, Ready   string
		Current         bool
		FailingOptional int
	}
	for name, test := range map[string]struct {
		synced, optional, failing bool
		want                      result
	}{
		"followed": {synced: true, want: result{Current: true}},
		"being listed": {want: result{
			Synced: "the cluster's Pods have not all been read yet; try again",
			Ready:  "the cluster's Pods have not all been read yet",
		}},
		"never listed":         {failing: true, want: result{Synced: "the cluster has not been read yet: " + fault, Ready: fault}},
		"lost":                 {synced: true, failing: true, want: result{Ready: fault}},
		"optional and failing": {optional: true, failing: true, want: result{Current: true, FailingOptional: 1}},
	} {
		watch := WatchState{Kind: "Pods", Synced: test.synced, Optional: test.optional}
		if test.failing {
			watch.Fault = "forbidden"
			watch.Fix = "allow it"
			watch.Since = since
		}
		c := New(time.Now, time.Minute)
		c.SetWatchState(watch)
		failingOptional, errReady := c.Ready()
		got := result{textOf(c.CheckSynced()), textOf(errReady), c.IsCurrent(), len(failingOptional)}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func TestAwaitEndsAtAChangeOrAtItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(time.Now, time.Minute)
		start := time.Now()
		c.Await(t.Context(), start.Add(time.Second), c.Watching)
		time.AfterFunc(time.Second, func() { c.SetWatchState(WatchState{Kind: "Pods"}) })
		c.Await(t.Context(), start.Add(time.Hour), c.Watching)
		if waited := time.Since(start); waited != 2*time.Second {
			t.Errorf("waited for %v", waited)
		}
	})
}
