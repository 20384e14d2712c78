package incidents

import (
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

const (
	fits      = reason.Fits
	noFit     = reason.NoFit
	byKubelet = placement.BasisKubelet
)

// newRecorder follows a cluster whose node "a" has two NUMA nodes of 8 CPUs, under the policy single-numa-node.
func newRecorder() (*Recorder, *fakeStore) {
	c := servicetest.ClusterOf(scenario.Node("a").Watched().Exporter(sample.Machine{Cores: 4, MemoryGiB: 32}))
	db := &fakeStore{}
	return NewRecorder(servicetest.Now, c, db, func() {}), db
}

// runAndSave does all of the queued work. It must be called in a synctest bubble.
func runAndSave(t *testing.T, r *Recorder) {
	go r.Run(t.Context())
	synctest.Wait()
	if _, err := r.Save(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestPredictionsAreScored(t *testing.T) {
	for name, c := range map[string]struct {
		cpus          int
		bindingMissed bool
		want          Outcome
		wantKinds     []Kind
	}{
		"admitted as predicted":           {cpus: 2, want: Outcome{fits, byKubelet, true}},
		"rejected as predicted":           {cpus: 10, want: Outcome{noFit, byKubelet, false}, wantKinds: []Kind{Rejection}},
		"admitted against the prediction": {cpus: 10, want: Outcome{noFit, byKubelet, true}, wantKinds: []Kind{Disagreement}},
		"rejected against the prediction": {cpus: 2, want: Outcome{fits, byKubelet, false}, wantKinds: []Kind{Disagreement, Rejection}},
		"admitted without a prediction":   {cpus: 2, bindingMissed: true, want: Outcome{Admitted: true}},
		"rejected without a prediction":   {cpus: 2, bindingMissed: true, wantKinds: []Kind{Rejection}},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, db := newRecorder()
			pod := scenario.Pod("p").CPUs(c.cpus)
			if !c.bindingMissed {
				r.cluster.SetPod(r.cluster.Fleet.Writer, servicetest.PendingPod(pod, "a"))
			}
			decided := servicetest.PendingPod(pod, "a")
			wantRejections := map[string]int64{}
			if c.want.Admitted {
				decided.Pending = false
			} else {
				decided.Fate = model.Rejected
				decided.Reason = "TopologyAffinityError"
				wantRejections[decided.Reason] = 1
			}
			r.cluster.SetPod(r.cluster.Fleet.Writer, decided)
			runAndSave(t, r)

			outcomes, rejections := r.Scores()
			if diff := cmp.Diff(map[Outcome]int64{c.want: 1}, outcomes) + cmp.Diff(wantRejections, rejections); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
			var want, got []Incident
			for _, kind := range c.wantKinds {
				want = append(want, Incident{
					Kind: kind, Time: scenario.Now, Namespace: "default", Pod: "p", UID: "uid-p", Node: "a",
					Reason: decided.Reason, Predicted: c.want.Verdict, Basis: c.want.Basis,
				})
			}
			for _, saved := range db.saved {
				got = append(got, saved.Incident)
				if saved.Spec == nil || saved.Advice == nil || len(saved.NodeBefore.BoundPods) != 0 {
					t.Errorf("%s: the evidence is %+v", name, saved)
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		})
	}
}

func TestDeletedPodIsRecordedOnlyIfTheSchedulerFoundNoNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, db := newRecorder()
		r.cluster.RemovePod(r.cluster.Fleet.Writer, servicetest.PendingPod(scenario.Pod("new"), ""))
		refused := servicetest.PendingPod(scenario.Pod("p").CPUs(100), "")
		refused.Reason = "Unschedulable"
		r.cluster.RemovePod(r.cluster.Fleet.Writer, refused)
		runAndSave(t, r)
		if len(db.saved) != 1 || db.saved[0].Advice.Verdict != noFit {
			t.Fatalf("saved %+v", db.saved)
		}
		want := Incident{Kind: Unscheduled, Time: scenario.Now, Namespace: "default", Pod: "p", UID: "uid-p", Reason: "Unschedulable"}
		if diff := cmp.Diff(want, db.saved[0].Incident); diff != "" {
			t.Error(diff)
		}
	})
}
