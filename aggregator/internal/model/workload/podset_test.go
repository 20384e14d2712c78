package workload_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

const gibibyte = 1 << 30

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

// limits returns a Guaranteed container's limits in protobuf's text format.
func limits(cpus string) string {
	return fmt.Sprintf(`limits [{key: "cpu" value: %q}, {key: "memory" value: "1Gi"}]`, cpus)
}

func requestOf(shape *kubelet.Pod, name string) int64 {
	for _, request := range shape.Requests() {
		if request.Resource == name {
			return request.Amount
		}
	}
	return 0
}

// Each case adds to a pod whose one container has limits of 1 CPU and 1 GiB.
func TestEffectiveRequests(t *testing.T) {
	for name, test := range map[string]struct {
		added     string
		millicpus int64
		exclusive bool
	}{
		"a request defaults to its limit": {"", 1000, true},
		"app containers add up":           {"containers {" + limits("2") + "}", 3000, true},
		"a larger init container decides": {"init_containers {" + limits("4") + "}", 4000, true},
		"a sidecar runs beside the app":   {"init_containers {sidecar: true " + limits("2") + "}", 3000, true},
		"a sidecar runs beside a later init container": {
			"init_containers {sidecar: true " + limits("2") + "} init_containers {" + limits("4") + "}", 6000, true,
		},
		"overhead is added": {`overhead {key: "cpu" value: "250m"}`, 1250, true},
		"one Burstable container leaves all CPUs shared": {`containers {requests {key: "cpu" value: "1"}}`, 2000, false},
		"a pod-level request wins":                       {`requests {key: "cpu" value: "3"}`, 3000, false},
		"a pod-level limit leaves the containers' sum":   {`limits {key: "cpu" value: "3"}`, 1000, false},
	} {
		pod := scenario.Pod("p").With(test.added).PodSet()
		expect(t, name+": millicpus", requestOf(pod.Shape, amount.CPU), test.millicpus)
		expect(t, name+": exclusive CPUs", pod.Shape.WholeCPUs(), test.exclusive)
	}
}

func TestBadSpecIsRefusedWithItsField(t *testing.T) {
	for added, want := range map[string]string{
		`tolerations {operator: "Near"}`:                                                              "tolerations[0].operator",
		`tolerations {effect: "Never"}`:                                                               "tolerations[0].effect",
		`node_affinity {match_expressions {key: "zone" operator: "Near"}}`:                            "nodeAffinity",
		`anti_affinity {label_selector: "a in"}`:                                                      "antiAffinity[0].labelSelector",
		`limits {key: "cpu" value: "500m"}`:                                                           "cpu, 500m, is below the 1",
		`containers {limits [{key: "fast" value: "1"}, {key: "class.headroom.dev/fast" value: "1"}]}`: "asked for twice",
	} {
		_, err := workload.New(scenario.Pod("p").With(added).Spec())
		expectError(t, err, want)
	}
}

func TestRulesSelectNodesAndTolerateTaints(t *testing.T) {
	pod := scenario.Pod("p").With(`node_selector {key: "zone" value: "a"} tolerations {key: "gpu" operator: "Exists"}`).PodSet()
	for zone, want := range map[string]bool{"a": true, "b": false} {
		node := &corev1.Node{}
		node.Labels = map[string]string{"zone": zone}
		expect(t, "zone "+zone, pod.Selects(node), want)
	}
	for key, want := range map[string]bool{"gpu": true, "other": false} {
		expect(t, "taint "+key, pod.Tolerates(corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}), want)
	}
}

func TestChangedRequestKeepsTheQualityOfService(t *testing.T) {
	pod := mustLookUp(t, scenario.Pod("p").CPUs(4))
	smaller := pod.WithRequest(0, amount.CPU, 2000)
	expect(t, "the copy's request", smaller.Requested(0, amount.CPU), 2000)
	expect(t, "the copy's quality of service", smaller.QOS(), corev1.PodQOSGuaranteed)
	expect(t, "the original's request", pod.Requested(0, amount.CPU), 4000)
	expect(t, "with a container without limits", scenario.Pod("p").With("containers {}").PodSet().QOS(), corev1.PodQOSBurstable)
}
