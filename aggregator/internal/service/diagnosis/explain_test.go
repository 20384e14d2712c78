package diagnosis

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
)

// fakeStore returns all of its incidents as the failures of any name.
type fakeStore []incidents.Incident

func (f fakeStore) Incident(_ context.Context, id int64) (*incidents.Incident, error) {
	whole := f[id-1]
	whole.EncodedEvidence = []byte("evidence")
	return &whole, nil
}

func (f fakeStore) Failures(context.Context, string, string, int) (failures []*incidents.Incident, _ error) {
	for _, incident := range f {
		failures = append(failures, &incident)
	}
	return failures, nil
}

func podOfJob(pod scenario.PodBuilder, node string) *cluster.Pod {
	p := servicetest.PendingPod(pod, node)
	p.Workload = "Job/train"
	return p
}

func TestPodsOfAWorkloadAreExplainedWithTheWaitingOnesFirst(t *testing.T) {
	c := servicetest.ClusterOf(scenario.Node("a").Watched())
	admitted := podOfJob(scenario.Pod("admitted"), "a")
	admitted.Pending = false
	rejected := podOfJob(scenario.Pod("rejected"), "a")
	rejected.Fate = model.Rejected
	other := servicetest.PendingPod(scenario.Pod("other"), "")
	bound := podOfJob(scenario.Pod("bound"), "a")
	waiting := podOfJob(scenario.Pod("waiting").CPUs(99), "")
	for _, p := range []*cluster.Pod{admitted, rejected, other, bound, waiting} {
		c.SetPod(c.Fleet.Writer, p)
	}
	stored := fakeStore{
		{ID: 1, Pod: "deleted", UID: "uid-deleted", Workload: "Job/train"},
		{ID: 2, Pod: "rejected", UID: "uid-rejected", Workload: "Job/train", Node: "a"},
		{ID: 3, Pod: "of-a-deployment", UID: "3", Workload: "Deployment/train"},
	}
	explanations, err := New(c, stored, servicetest.Healthy{}, "").Explain(t.Context(), Target{Kind: "job", Name: "train"})
	if err != nil || explanations.Omitted != 0 {
		t.Fatalf("got %+v, %v", explanations, err)
	}
	type row struct {
		Pod, Evidence string
		State         cluster.PodState
		Deleted       bool
		Verdict       reason.Verdict
	}
	var got []row
	for _, e := range explanations.Pods {
		summary := row{Pod: e.Incident.Pod, Evidence: string(e.Incident.EncodedEvidence), State: e.State, Deleted: e.Deleted}
		if e.Advice != nil {
			summary.Verdict = e.Advice.Verdict
		}
		got = append(got, summary)
	}
	want := []row{
		{Pod: "bound", State: cluster.PodBound, Verdict: reason.Fits},
		{Pod: "waiting", State: cluster.PodUnscheduled, Verdict: reason.NoFit},
		{Pod: "rejected", State: cluster.PodRejected, Evidence: "evidence"},
		{Pod: "deleted", State: cluster.PodUnscheduled, Evidence: "evidence", Deleted: true},
		{Pod: "admitted", State: cluster.PodAdmitted},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLikePodsShareAdviceAndThosePastTheLimitAreCounted(t *testing.T) {
	c := servicetest.ClusterOf(scenario.Node("a"))
	for i := range maxExplained + 2 {
		c.SetPod(c.Fleet.Writer, podOfJob(scenario.Pod(fmt.Sprint("p", i)), ""))
	}
	result, err := New(c, fakeStore{}, servicetest.Healthy{}, "").Explain(t.Context(), Target{Name: "train"})
	if err != nil {
		t.Fatal(err)
	}
	got := result.Pods
	if len(got) != maxExplained || result.Omitted != 2 {
		t.Fatalf("explained %d and omitted %d", len(got), result.Omitted)
	}
	if got[0].Advice == nil || got[0].Advice != got[1].Advice {
		t.Errorf("got the advice %p and %p", got[0].Advice, got[1].Advice)
	}
}

func TestTargetsThatCannotBeExplained(t *testing.T) {
	s := New(servicetest.ClusterOf(), fakeStore{}, servicetest.Healthy{}, "watch a cluster")
	for target, want := range map[Target]string{
		{}:          "name: missing; give that of a pod or a workload",
		{Name: "x"}: `no pod or workload "x" is known in namespace "default": watch a cluster`,
		{Namespace: "ml", Kind: "Job", Name: "x"}: `no job "x" is known in namespace "ml": watch a cluster`,
	} {
		if _, err := s.Explain(t.Context(), target); fmt.Sprint(err) != want {
			t.Errorf("%+v: got %v", target, err)
		}
	}
}
