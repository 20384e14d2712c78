package kubelet

import (
	"slices"
	"testing"

	"github.com/headroom/headroom/internal/cpuset"
)

func TestWhichKubeletsHaveNarrowerDeviceHints(t *testing.T) {
	description := Description{
		PodsKnown:  true,
		Policy:     &Policy{TopologyPolicy: "restricted", TopologyScope: "container", CPUPolicy: "none", MemoryPolicy: "None"},
		NUMANodes:  []NUMANode{{ID: 0, CPUs: cpuset.Of(0)}, {ID: 1, CPUs: cpuset.Of(1)}},
		Cores:      []cpuset.Set{cpuset.Of(0), cpuset.Of(1)},
		OnlineCPUs: cpuset.Of(0, 1),
		Slots:      []Slot{{Resource: "a/gpu", ID: "0", NUMANodes: []int32{0}}},
	}
	node := New(description)
	older := []assumptions{deviceHintsOnAllNodes}
	newer := []assumptions{0}
	both := slices.Concat(newer, older)
	for text, want := range map[string][]assumptions{
		"v1.34.9": older, "v1.35.5": both, "v1.35.6": newer,
		"v1.36.0": both, "v1.36.1": both, "v1.36.2": newer, "v1.37.0": newer,
	} {
		if got := node.possibleAssumptions(parseVersion(text)); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}
