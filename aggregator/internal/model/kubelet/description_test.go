package kubelet_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/internal/cpuset"
)

func TestDrainedNodeWithAnotherPolicy(t *testing.T) {
	for name, test := range map[string]struct {
		change kubelet.Policy
		cpus   int
		want   reason.Verdict
	}{
		"the pod's NUMA node is free again":   {cpus: 8, want: reason.Fits},
		"no NUMA node has 10 CPUs":            {cpus: 10, want: reason.NoFit},
		"best-effort spans NUMA nodes":        {kubelet.Policy{TopologyPolicy: "best-effort"}, 10, reason.Fits},
		"shared CPUs need no alignment":       {kubelet.Policy{CPUPolicy: "none"}, 10, reason.Fits},
		"full-pcpus-only refuses half a core": {kubelet.Policy{CPUOptions: map[string]string{"full-pcpus-only": "true"}}, 3, reason.NoFit},
	} {
		node := nodeRunning(t, sample.Pod{CPUs: 8, GPUs: 1})
		node.Node = kubelet.New(node.Description().WithoutPods().WithPolicy(test.change, 14))
		expect(t, name, node.admit(podOf(test.cpus, 1)).Verdict, test.want)
	}
}

func TestNewStaticPolicyReservesTheFirstCore(t *testing.T) {
	description := nodeRunning(t).Description().WithPolicy(kubelet.Policy{CPUPolicy: "none"}, 14)
	description.ReservedCPUs = cpuset.Set{}
	static := description.WithPolicy(kubelet.Policy{CPUPolicy: "static"}, 14)
	expect(t, "reserved", static.ReservedCPUs.String(), "0,8")
	expect(t, "free", static.FreeCPUs.String(), "1-7,9-15")
}
