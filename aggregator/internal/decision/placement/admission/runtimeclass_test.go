package admission_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

var kata = scenario.Manifest("RuntimeClass", "kata", `handler: kata, overhead: {podFixed: {cpu: 250m}},
  scheduling: {nodeSelector: {runtime: kata}, tolerations: [{key: sandbox, operator: Exists}]}`)

func TestRuntimeClassAddsOverheadSelectorAndTolerations(t *testing.T) {
	pod := admit(t, plainPod.With(`runtime_class: "kata" node_selector {key: "zone" value: "a"}`), kata).Pod
	requests, _ := pod.Totals()
	if got := requests.Cpu().String(); got != "1250m" {
		t.Errorf("the pod requests %s CPUs, want 1250m", got)
	}
	if diff := cmp.Diff(map[string]string{"zone": "a", "runtime": "kata"}, pod.Spec.NodeSelector); diff != "" {
		t.Error(diff)
	}
	if !pod.Tolerates(corev1.Taint{Key: "sandbox", Effect: corev1.TaintEffectNoSchedule}) {
		t.Error("the pod lacks the class's toleration")
	}
}

func TestRuntimeClassRefusals(t *testing.T) {
	conflict := func(field, class string) reason.Cause {
		return reason.FieldConflictsWithClass{Field: field, Kind: "RuntimeClass", Class: class}
	}
	for fields, want := range map[string]reason.Cause{
		`runtime_class: "gone"`: reason.ObjectDoesNotExist{Kind: "RuntimeClass", Name: "gone"},
		`runtime_class: "kata" overhead {key: "cpu" value: "0.25"}`:          nil,
		`runtime_class: "kata" overhead {key: "cpu" value: "1"}`:             conflict("overhead", "kata"),
		`runtime_class: "kata" node_selector {key: "runtime" value: "runc"}`: conflict("nodeSelector", "kata"),
		`needs_kubelet: true overhead {key: "cpu" value: "1"}`:               conflict("overhead", ""),
	} {
		if got := admit(t, plainPod.With(fields), kata).Pod.Refusal; got != want {
			t.Errorf("%s: got %#v, want %#v", fields, got, want)
		}
	}
}
