package admission_test

import (
	"fmt"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

var priorityClasses = []string{
	scenario.Manifest("PriorityClass", "high", "value: 1000"),
	scenario.Manifest("PriorityClass", "patient", "value: 500, preemptionPolicy: Never"),
	scenario.Manifest("PriorityClass", "default-a", "value: 20, globalDefault: true"),
	scenario.Manifest("PriorityClass", "default-b", "value: 10, globalDefault: true"),
}

func TestPriority(t *testing.T) {
	for name, c := range map[string]struct {
		class   string
		classes []string
		want    string
	}{
		"a named class":                     {class: "high", classes: priorityClasses, want: "high 1000 PreemptLowerPriority"},
		"a class that never preempts":       {class: "patient", classes: priorityClasses, want: "patient 500 Never"},
		"the lowest of two global defaults": {classes: priorityClasses, want: "default-b 10 PreemptLowerPriority"},
		"no global default":                 {want: " 0 PreemptLowerPriority"},
		"a class that every cluster has":    {class: "system-node-critical", want: "system-node-critical 2000001000 PreemptLowerPriority"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := admit(t, plainPod.With(fmt.Sprintf("priority_class: %q", c.class)), c.classes...).Pod
			got := fmt.Sprintf("%s %d %s", pod.Spec.PriorityClass, pod.Pod.Priority, pod.Spec.PreemptionPolicy)
			if got != c.want || pod.Refusal != nil {
				t.Errorf("got %q and the refusal %#v, want %q", got, pod.Refusal, c.want)
			}
		})
	}
}

func TestPriorityRefusals(t *testing.T) {
	for fields, want := range map[string]reason.Cause{
		`priority_class: "gone"`:                            reason.ObjectDoesNotExist{Kind: "PriorityClass", Name: "gone"},
		`priority_class: "high" priority: 1000`:             nil,
		`priority_class: "high" priority: 5`:                reason.FieldConflictsWithClass{Field: "priority", Kind: "PriorityClass", Class: "high"},
		`priority_class: "high" preemption_policy: "Never"`: reason.FieldConflictsWithClass{Field: "preemptionPolicy", Kind: "PriorityClass", Class: "high"},
	} {
		if got := admit(t, plainPod.With(fields), priorityClasses...).Pod.Refusal; got != want {
			t.Errorf("%s: got %#v, want %#v", fields, got, want)
		}
	}
}
