package kubelet_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// BenchmarkAdmit admits one pod with exclusive CPUs, pinned memory and GPUs to a node with two NUMA nodes.
func BenchmarkAdmit(b *testing.B) {
	for _, policy := range []string{"none", "best-effort", "restricted", "single-numa-node"} {
		b.Run(policy, func(b *testing.B) {
			snapshot := sample.Machine{Cores: 32, MemoryGiB: 256, GPUs: 4, TopologyPolicy: policy}.Snapshot("n")
			states := possibleStates(b, snapshot, kubelet.Alignment{})
			pod := shape(b, container(8, 2))
			b.ReportAllocs()
			for b.Loop() {
				decision := states.Admit(pod, kubelet.Options{MorePodsFollow: true})
				if decision.Verdict != reason.Fits {
					b.Fatal(summary(decision))
				}
			}
		})
	}
}
