package admission_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func limitRange(name, item string) string {
	return scenario.Manifest("LimitRange", name, "spec: {limits: [{"+item+"}]}")
}

// withSidecar returns a pod whose second container has some fields. The first has 1 CPU and 1 GiB of memory.
func withSidecar(fields string) scenario.PodBuilder {
	return plainPod.With(`containers {name: "sidecar" ` + fields + "}")
}

func cpuRequest(quantity string) string {
	return fmt.Sprintf(`requests {key: "cpu" value: %q} `, quantity)
}

func cpuLimit(quantity string) string { return fmt.Sprintf(`limits {key: "cpu" value: %q} `, quantity) }

func TestLimitRangeDefaults(t *testing.T) {
	const both = "default: {cpu: 2}, defaultRequest: {cpu: 500m}"
	for name, c := range map[string]struct {
		item string
		pod  scenario.PodBuilder
		// want is the CPU request and limit of the container "sidecar".
		want string
	}{
		"a container without either gets both":          {item: both, pod: withSidecar(""), want: "500m 2"},
		"a container keeps its request":                 {item: both, pod: withSidecar(cpuRequest("1")), want: "1 2"},
		"a container's own limit becomes its request":   {item: both, pod: withSidecar(cpuLimit("3")), want: "3 3"},
		"an init container gets them too":               {item: both, pod: plainPod.With(`init_containers {name: "sidecar"}`), want: "500m 2"},
		"the default limit is also the default request": {item: "default: {cpu: 2}", pod: withSidecar(""), want: "2 2"},
		"the maximum is also the default limit":         {item: "max: {cpu: 4}", pod: withSidecar(""), want: "4 4"},
		"another namespace gets nothing":                {item: both, pod: withSidecar("").Namespace("team"), want: "0 0"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := admit(t, c.pod, limitRange("limits", "type: Container, "+c.item)).Pod
			got := "no such container"
			for _, container := range pod.Containers {
				if container.Name == "sidecar" {
					got = fmt.Sprint(container.Resources.Requests.Cpu(), " ", container.Resources.Limits.Cpu())
				}
			}
			if got != c.want || pod.Refusal != nil {
				t.Errorf("got %s and the refusal %#v, want %s", got, pod.Refusal, c.want)
			}
		})
	}
}

func TestDefaultLimitBelowTheRequestRefusesThePod(t *testing.T) {
	got := admit(t, withSidecar(cpuRequest("700m")), limitRange("limits", "type: Container, default: {cpu: 500m}")).Pod.Refusal
	want := reason.DefaultLimitTooLow{Container: "sidecar", Resource: "cpu", Request: "700m", Limit: "500m"}
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func TestLimitRangesWithDifferentDefaultsAreADoubt(t *testing.T) {
	got := admit(t, withSidecar(""), limitRange("a", "type: Container, default: {cpu: 1}"), limitRange("b", "type: Container, default: {cpu: 2}"))
	if !slices.Equal(got.Doubts, []reason.Doubt{reason.LimitRangesDisagree{First: "a", Second: "b", Resource: "cpu"}}) {
		t.Errorf("got %#v", got.Doubts)
	}
}
