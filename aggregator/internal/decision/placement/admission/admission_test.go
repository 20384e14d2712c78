package admission_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/admission"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

var plainPod = scenario.Pod("p")

// admit applies the objects of a watched cluster to a pod.
func admit(t *testing.T, pod scenario.PodBuilder, manifests ...string) admission.Result {
	t.Helper()
	fleet := scenario.Fleet()
	scenario.AddObjects(fleet, manifests...)
	scenario.WatchAllKinds(fleet)
	result, err := admission.Admit(pod.Spec(), fleet.Snapshot().Objects)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestDefaultTolerations(t *testing.T) {
	const notReady, unreachable = corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable
	for name, c := range map[string]struct {
		fields   string
		wantKeys []string
	}{
		"a pod without tolerations gets both": {wantKeys: []string{notReady, unreachable}},
		"a pod's own toleration stays alone": {
			fields:   `tolerations {key: "node.kubernetes.io/unreachable" operator: "Exists" effect: "NoExecute"}`,
			wantKeys: []string{unreachable, notReady},
		},
		"a toleration of another effect does not count": {
			fields:   `tolerations {key: "node.kubernetes.io/unreachable" operator: "Exists" effect: "NoSchedule"}`,
			wantKeys: []string{unreachable, notReady, unreachable},
		},
		"a pod that tolerates everything gets none": {fields: `tolerations {operator: "Exists"}`, wantKeys: []string{""}},
		"a pod that exists gets none":               {fields: "created: true"},
	} {
		t.Run(name, func(t *testing.T) {
			var keys []string
			for _, toleration := range admit(t, plainPod.With(c.fields)).Pod.Spec.Tolerations {
				keys = append(keys, toleration.Key)
			}
			if diff := cmp.Diff(c.wantKeys, keys); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTerminatingNamespaceRefusesNewPods(t *testing.T) {
	got := admit(t, plainPod, scenario.Manifest("Namespace", "default", "status: {phase: Terminating}")).Pod.Refusal
	if got != (reason.NamespaceTerminating{Namespace: "default"}) {
		t.Errorf("got %#v", got)
	}
}

func TestMissingNamespaceIsOnlyAWarning(t *testing.T) {
	got := admit(t, plainPod.Namespace("new"))
	if got.Pod.Refusal != nil || !slices.Equal(got.Warnings, []reason.Warning{reason.NamespaceDoesNotExist{Namespace: "new"}}) {
		t.Errorf("got the refusal %#v and the warnings %#v", got.Pod.Refusal, got.Warnings)
	}
}

func TestClassThatTheFilesLackIsADoubt(t *testing.T) {
	pod := plainPod.With(`priority_class: "high" runtime_class: "kata"`)
	got, err := admission.Admit(pod.Spec(), kubeobject.NewStore())
	if err != nil {
		t.Fatal(err)
	}
	want := []reason.Doubt{reason.ObjectNotGiven{Kind: "PriorityClass", Name: "high"}, reason.ObjectNotGiven{Kind: "RuntimeClass", Name: "kata"}}
	if got.Pod.Refusal != nil || !slices.Equal(got.Doubts, want) {
		t.Errorf("got the refusal %#v and the doubts %#v", got.Pod.Refusal, got.Doubts)
	}
	if !got.PriorityUnknown || !got.Pod.Spec.GetsTolerations {
		t.Error("the priority and the tolerations are taken to be known")
	}
}
