package collector_test

import (
	"testing"
)

func TestDeviceOnANUMANodeThatTheMachineLacks(t *testing.T) {
	// The plugin puts gpu4 on NUMA node 2, and firmware puts the card on NUMA node 7. The machine has 0 and 1.
	f := node{gpus: []string{"gpu0", "gpu4"}, pods: []pod{{name: "a", containers: []container{{cpus: "2-3", gpus: []string{"gpu4"}}}}}}.files()
	f.put(f.pci("pci0000:3a", "0000:3b:00.0", "0x020000", "0x15b3", "mlx5_core")+"numa_node", "7")
	s := f.read(t)

	want := account{"gpu0": "free[0]", "gpu4": "exclusive[]", "0000:3b:00.0": "unknown[]", "a/app": "exclusive=2-3 devices=[gpu4]"}
	if diff := want.diff(s); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	assertEqual(t, "the allocation's NUMA nodes", 0, len(s.Pods[0].Containers[0].Devices[0].NumaNodes))
	// The kubelet decides by what the plugin says, so advice must still see that.
	assertEqual(t, "the slot's NUMA nodes", []int32{2}, s.Devices[1].Slots[0].NumaNodes)
}
