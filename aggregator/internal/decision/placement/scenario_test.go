package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

const hostname = corev1.LabelHostname

var (
	// Each of these nodes has 16 CPUs. The nodes a and b share a zone.
	nodeA  = scenario.Node("a").Watched().Label("zone", "1")
	nodeB  = scenario.Node("b").Watched().Label("zone", "1")
	nodeC  = scenario.Node("c").Watched().Label("zone", "2")
	webPod = scenario.Pod("web").Label("app", "web")
	dbPod  = scenario.Pod("db").Label("app", "db")
)

// adviceCase is one request on one fleet, with what the answer must say.
type adviceCase struct {
	nodes []scenario.NodeBuilder
	// objects has manifests. They are all that a watched cluster has, unless fromFiles is set.
	objects   []string
	fromFiles bool
	// waiting has the pods that exist and have no node.
	waiting  []scenario.PodBuilder
	pods     []scenario.PodBuilder
	strategy placement.Strategy

	want reason.Verdict
	// wantPlaces has each placement as "POD on NODE", followed by " evicting VICTIM..." if it preempts.
	wantPlaces []string
	// wantReason is a doubt of some placement, a cause of some rejection, or a warning. It may be left out.
	wantReason any
	// wantUpdate is as describeUpdates writes it.
	wantUpdate string
}

func nodeList(nodes ...scenario.NodeBuilder) []scenario.NodeBuilder { return nodes }

func podList(pods ...scenario.PodBuilder) []scenario.PodBuilder { return pods }

func (c adviceCase) request() *placement.Request {
	fleet := scenario.Fleet(c.nodes...)
	defineFabric(fleet)
	scenario.AddObjects(fleet, c.objects...)
	if !c.fromFiles {
		scenario.WatchAllKinds(fleet)
	}
	for _, waiting := range c.waiting {
		pod := waiting.Bound()
		fleet.SetWaiting(pod.Name, pod)
	}
	query := placement.QueryFor()
	query.Strategy = c.strategy
	for _, pod := range c.pods {
		query.Pods = append(query.Pods, pod.Spec())
	}
	return must(placement.NewRequest(placement.Fleet{Snapshot: fleet.Snapshot(), StaleBefore: scenario.StaleBefore}, query))
}

func checkAdvice(t *testing.T, cases map[string]adviceCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			advice := must(placement.Advise(t.Context(), c.request()))
			reasons := reasonsOf(advice)
			if advice.Verdict != c.want {
				t.Errorf("got the verdict %v, want %v; the reasons are %#v", advice.Verdict, c.want, reasons)
			}
			if diff := cmp.Diff(c.wantPlaces, describePlaces(advice)); diff != "" {
				t.Error(diff)
			}
			isWanted := func(got any) bool { return fmt.Sprintf("%#v", got) == fmt.Sprintf("%#v", c.wantReason) }
			if c.wantReason != nil && !slices.ContainsFunc(reasons, isWanted) {
				t.Errorf("got the reasons %#v, want %#v among them", reasons, c.wantReason)
			}
			if got := describeUpdates(advice); got != c.wantUpdate {
				t.Errorf("got the update %q, want %q", got, c.wantUpdate)
			}
		})
	}
}

func describePlaces(advice *placement.Advice) (places []string) {
	for _, p := range advice.Placements {
		place := p.Name + " on " + p.Node.Name
		if len(p.Victims) > 0 {
			place += " evicting"
		}
		for _, victim := range p.Victims {
			place += " " + strings.TrimPrefix(victim.Name, "default/")
		}
		places = append(places, place)
	}
	return places
}

func describeUpdates(advice *placement.Advice) string {
	var updates []string
	for _, u := range advice.Updates {
		updates = append(updates, fmt.Sprintf("%d kept, %d replaced, %d started, %d waiting", u.Kept, u.Replaced, u.Started, u.Unplaced))
	}
	return strings.Join(updates, "; ")
}

func reasonsOf(advice *placement.Advice) (reasons []any) {
	for _, p := range advice.Placements {
		for _, doubt := range p.Doubts {
			reasons = append(reasons, doubt)
		}
	}
	for _, rejection := range advice.Rejections {
		reasons = append(reasons, rejection.Cause)
	}
	for _, warning := range advice.Warnings {
		reasons = append(reasons, warning)
	}
	return reasons
}
