package extender

import (
	"fmt"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/scheduling"
)

func TestWaitingIsFreeOnlyWhileFewPodsWaitAndNoneIsNew(t *testing.T) {
	const refused = `{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}`
	s := cluster.New(time.Now, time.Minute)
	set := func(name, node, conditions string) *cluster.Pod {
		pod, err := decodePod(fmt.Appendf(nil, `{"metadata": {"namespace": "n", "name": %q, "uid": %[1]q},
			"spec": {"containers": [{"name": "app"}]}, "status": {"conditions": [%s]}}`, name, conditions))
		if err != nil {
			t.Fatal(err)
		}
		pod.Node = node
		s.SetPod(s.Fleet.Writer, pod)
		return pod
	}
	e := New(s, scheduling.New(s, nil, nil, nil, nil), nil, Config{})
	asked := set("asked", "", "")
	want := func(free bool, when string) {
		t.Helper()
		if e.waitDelaysFewPods(asked) != free {
			t.Errorf("%s: want %v", when, free)
		}
	}
	want(true, "alone")
	set("new", "", "")
	want(false, "before a new pod")
	set("new", "node", "")
	want(true, "once that is bound")
	for i := range shortQueue - 1 {
		set(fmt.Sprint("p", i), "", refused)
	}
	want(true, "at the limit")
	last := set("last", "", refused)
	want(false, "past the limit")
	s.RemovePod(s.Fleet.Writer, last)
	want(true, "once one is deleted")
}
