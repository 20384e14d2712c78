package scheduling

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

const (
	fits  = reason.Fits
	noFit = reason.NoFit
)

// large returns a pod of which each node of threeNodes has room for one.
func large(name string) scenario.PodBuilder { return scenario.Pod(name).CPUs(6) }

func threeNodes() *cluster.Cluster {
	node := func(name string) scenario.NodeBuilder {
		return scenario.Node(name).Watched().Exporter(sample.Machine{NUMANodes: 1, Cores: 4, MemoryGiB: 32})
	}
	return servicetest.ClusterOf(node("a"), node("b"), node("c"))
}

func screen(t *testing.T, c *cluster.Cluster, pod *cluster.Pod) *Screening {
	t.Helper()
	screening, err := New(c, nil, nil, nil, nil).NewScreening(pod)
	if err != nil {
		t.Fatal(err)
	}
	return screening
}

func TestNodesThatPass(t *testing.T) {
	plain := servicetest.PendingPod(large("p"), "")
	member := servicetest.PodOfHold("h", large("p"), "")
	for name, test := range map[string]struct {
		pod    *cluster.Pod
		heldOn []string
		// other is a pod that the scheduler is about to bind to one of otherOn.
		other   *cluster.Pod
		otherOn []string
		want    []string
	}{
		"every empty node":              {pod: plain, want: []string{"a", "b", "c"}},
		"not the room of a hold":        {pod: plain, heldOn: []string{"b"}, want: []string{"a", "c"}},
		"only the places of its hold":   {pod: member, heldOn: []string{"b"}, want: []string{"b"}},
		"any node if its place is lost": {pod: member, heldOn: []string{"deleted"}, want: []string{"a", "b", "c"}},
		"no node that an unbound pod may go to": {
			pod: plain, other: servicetest.PendingPod(large("other"), ""), otherOn: []string{"a", "b"}, want: []string{"c"},
		},
		"any other node if an unbound pod is taking the last place": {
			pod: member, heldOn: []string{"a"},
			other: servicetest.PodOfHold("h", large("other"), ""), otherOn: []string{"a"}, want: []string{"b", "c"},
		},
		"not the place that an unbound pod is taking": {
			pod: member, heldOn: []string{"a", "b"},
			other: servicetest.PodOfHold("h", large("other"), ""), otherOn: []string{"a"}, want: []string{"b"},
		},
	} {
		c := threeNodes()
		if test.heldOn != nil {
			servicetest.AddHold(c, servicetest.Hold("h", large("p"), test.heldOn...))
		}
		if test.other != nil {
			c.Assume(test.other, test.otherOn, false)
		}
		names := []string{"a", "b", "c"}
		findings, err := screen(t, c, test.pod).Judge(t.Context(), names, placement.WithAlignment)
		var got []string
		for i, found := range findings {
			if found.Verdict == fits {
				got = append(got, names[i])
			}
		}
		if diff := cmp.Diff(test.want, got); diff != "" || err != nil {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
}

func TestOnlyTheRightVictimMakesRoom(t *testing.T) {
	c := threeNodes()
	c.SetPod(c.Fleet.Writer, servicetest.PendingPod(large("victim"), "a"))
	screening := screen(t, c, servicetest.PendingPod(large("p"), ""))
	for victim, want := range map[string]reason.Verdict{"uid-victim": fits, "uid-other": noFit} {
		if got := screening.JudgeWithout("a", []string{victim}).Verdict; got != want {
			t.Errorf("without %s: got %v, want %v", victim, got, want)
		}
	}
}

func TestNoPodIsJudgedUnlessTheWatchIsCurrent(t *testing.T) {
	for _, watch := range []cluster.WatchState{{Kind: "Pods"}, {Kind: "Pods", Synced: true, Fault: "out of reach"}} {
		c := threeNodes()
		c.SetWatchState(watch)
		_, err := New(c, nil, nil, nil, nil).NewScreening(servicetest.PendingPod(large("p"), ""))
		if !errors.Is(err, service.ErrUnavailable) {
			t.Errorf("%+v: got %v", watch, err)
		}
	}
}
