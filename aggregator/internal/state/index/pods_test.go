package index_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	"github.com/headroom/headroom/internal/seeded"
)

func describePods(x *index.Index, pods []index.PodOnNode) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name+" on "+x.Names()[pod.Node])
	}
	slices.Sort(names)
	return names
}

func TestPodsAreFoundByWorkloadAndClaim(t *testing.T) {
	web := scenario.Pod("web-1").OwnedBy("Deployment/web", "").Mounts("data")
	x := scenario.Fleet(
		scenario.Node("a").Running(web, scenario.Pod("bare")),
		scenario.Node("b").Running(web.Namespace("team"), scenario.Pod("job-1").OwnedBy("Job/job", "").With(`unknown_labels: "index"`)),
	).Snapshot().Index
	for name, c := range map[string]struct {
		got  []index.PodOnNode
		want []string
	}{
		"a Deployment":                {got: x.PodsOfWorkload("default", "Deployment/web"), want: []string{"default/web-1 on a"}},
		"a pod without a controller":  {got: x.PodsOfWorkload("default", "Pod/bare"), want: []string{"default/bare on a"}},
		"a pod with an unknown label": {got: x.PodsOfWorkload("default", "Job/job"), want: []string{"default/job-1 on b"}},
		"a claim":                     {got: x.PodsUsingClaim("team", "data"), want: []string{"team/web-1 on b"}},
		"an unused claim":             {got: x.PodsUsingClaim("team", "logs")},
	} {
		if diff := cmp.Diff(c.want, describePods(x, c.got)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func drawLabelledPod(t *rapid.T, name string) *model.Pod {
	pod := scenario.Pod(name).With(rapid.SampledFrom([]string{
		``,
		`labels {key: "app" value: "web"}`,
		`labels {key: "app" value: ""}`,
		`labels {key: "app" value: "db"} labels {key: "tier" value: "1"}`,
		`unknown_labels: "app"`,
	}).Draw(t, "labels"))
	selectors := []string{"", "app=web", "app=", "app in (web,db)", "app in (,db)", "app", "!app", "app notin (web)", "app=db,tier=1"}
	for _, selector := range rapid.SliceOfN(rapid.SampledFrom(selectors), 0, 2).Draw(t, "selectors") {
		pod = pod.Avoids(selector, "zone")
	}
	return pod.Bound()
}

// checkSelectedPods checks that the index finds each pod that a selector selects once, and no pod that has gone.
func checkSelectedPods(t *rapid.T, x *index.Index, selector *model.PodSelector) {
	isUnselected := func(pod index.PodOnNode) bool { return selector.Match(pod.Pod) == model.No }
	want := slices.DeleteFunc(slices.Collect(x.AllPods()), isUnselected)
	got := slices.DeleteFunc(x.PodsMaybeSelected(selector), isUnselected)
	if diff := cmp.Diff(describePods(x, want), describePods(x, got)); diff != "" {
		t.Fatalf("the pods of %q: %s", selector, diff)
	}
}

// checkSelectingTerms checks the same of the terms that select a pod. It lists the owner of each term.
func checkSelectingTerms(t *rapid.T, x *index.Index, pod *model.Pod) {
	var want, got []index.PodOnNode
	for owner := range x.AllPods() {
		for _, term := range owner.AffinityTerms {
			if term.Pods.Match(pod) != model.No {
				want = append(want, owner)
			}
		}
	}
	for _, found := range x.TermsMaybeSelecting(pod) {
		if found.Term.Pods.Match(pod) != model.No {
			got = append(got, found.PodOnNode)
		}
	}
	if diff := cmp.Diff(describePods(x, want), describePods(x, got)); diff != "" {
		t.Fatalf("the terms that select %v: %s", pod.Labels, diff)
	}
}

func TestPodEntriesEqualASearchOfEveryPod(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		fleet := scenario.Fleet(scenario.Node("a"), scenario.Node("b"))
		for range 10 {
			earlier := fleet.Snapshot().Index
			node := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "node")
			pod := drawLabelledPod(t, rapid.SampledFrom([]string{"x", "y", "z"}).Draw(t, "name"))
			switch rapid.IntRange(0, 5).Draw(t, "change") {
			case 4:
				fleet.ForgetPod(node, pod)
			case 5:
				fleet.DeleteNode(node, scenario.Now)
				scenario.Node(node).AddTo(fleet.Writer)
			default:
				fleet.SetPod(node, *pod, scenario.Now)
			}
			asking := drawLabelledPod(t, "new")
			for _, x := range []*index.Index{earlier, fleet.Snapshot().Index} {
				checkSelectingTerms(t, x, asking)
				for _, term := range asking.AffinityTerms {
					checkSelectedPods(t, x, &term.Pods)
				}
			}
		}
	})
}
