package admission_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func TestLimitRangeBounds(t *testing.T) {
	outside := func(subject, name string, bound reason.LimitBound, allowed, asked string) reason.Cause {
		return reason.OutsideLimitRange{LimitRange: "limits", Subject: subject, Name: name, Resource: "cpu", Bound: bound, Allowed: allowed, Asked: asked}
	}
	const ratio = "type: Container, maxLimitRequestRatio: {cpu: 3}"
	for name, c := range map[string]struct {
		item string
		pod  scenario.PodBuilder
		want reason.Cause
	}{
		"on both bounds": {item: "type: Container, min: {cpu: 1}, max: {cpu: 1}", pod: plainPod},
		"below the minimum": {
			item: "type: Container, min: {cpu: 200m}",
			pod:  withSidecar(cpuRequest("100m")),
			want: outside("Container", "sidecar", reason.LimitMin, "200m", "100m"),
		},
		"above the maximum":                         {item: "type: Container, max: {cpu: 2}", pod: plainPod.CPUs(3), want: outside("Container", "app", reason.LimitMax, "2", "3")},
		"on the ratio":                              {item: ratio, pod: withSidecar(cpuRequest("100m") + cpuLimit("300m"))},
		"above the ratio":                           {item: ratio, pod: withSidecar(cpuRequest("100m") + cpuLimit("400m")), want: outside("Container", "sidecar", reason.LimitRatio, "3", "4")},
		"a ratio needs a limit":                     {item: ratio, pod: withSidecar(cpuRequest("1")), want: outside("Container", "sidecar", reason.LimitRatio, "3", "")},
		"a pod's bound is on the sum":               {item: "type: Pod, max: {cpu: 2}", pod: withSidecar(cpuLimit("2")), want: outside("Pod", "p", reason.LimitMax, "2", "3")},
		"an init container is not added to the sum": {item: "type: Pod, max: {cpu: 2}", pod: plainPod.With(`init_containers {name: "init" ` + cpuLimit("2") + "}")},
		"a new claim is too large": {
			item: "type: PersistentVolumeClaim, max: {storage: 5Gi}",
			pod:  plainPod.Ephemeral("scratch", "fast", 6),
			want: reason.OutsideLimitRange{
				LimitRange: "limits",
				Subject:    "PersistentVolumeClaim",
				Name:       "scratch",
				Resource:   "storage",
				Bound:      reason.LimitMax,
				Allowed:    "5Gi",
				Asked:      "6Gi",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := admit(t, c.pod, limitRange("limits", c.item)).Pod.Refusal; got != c.want {
				t.Errorf("got %#v, want %#v", got, c.want)
			}
		})
	}
}
