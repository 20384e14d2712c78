package message

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/headroom/headroom/aggregator/internal/decision/topologyinfo"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// twoSocketMachine has NUMA nodes 0 and 2 on one socket, 4 on another, and 6 without CPUs or distances.
func twoSocketMachine(t *testing.T) *headroomv1.NodeSnapshot {
	t.Helper()
	device := func(id, fields string, attributes ...string) string {
		for _, pair := range attributes {
			key, value, _ := strings.Cut(pair, "=")
			fields += fmt.Sprintf(" attributes {key: %q value: %q}", key, value)
		}
		return fmt.Sprintf(`devices {resource: "r" id: %q %s}`, id, fields)
	}
	s := &headroomv1.NodeSnapshot{}
	err := prototext.Unmarshal([]byte(`name: "n" machine {
		sockets {id: 0 cpus: "0-3"} sockets {id: 1 cpus: "4-5"}
		numa_nodes {id: 0 cpus: "0-1" distances: [10, 12, 32, 50]} numa_nodes {id: 2 cpus: "2-3" distances: [12, 10, 32, 50]}
		numa_nodes {id: 4 cpus: "4-5" distances: [33, 32, 10, 50]} numa_nodes {id: 6}}`+
		device("gpu", `pci_address: "a" uuid: "U" numa_nodes: 0`, "kind=gpu", "pcieRoot=1", "pcieBridges=port,up,down1", "nvlinkPeers=b")+
		device("peer", `pci_address: "b" numa_nodes: 4`, "kind=gpu", "pcieRoot=4")+
		device("mig", `parent: "a"`)+
		device("nic", `pci_address: "c" numa_nodes: 0`, "pcieRoot=1", "pcieBridges=port,up,down2")+
		device("disk", `pci_address: "d" numa_nodes: 0`, "pcieRoot=1", "pcieBridges=port2,up2,down3")+
		device("near", `numa_nodes: 0`, "pcieRoot=2")+
		device("sibling", `numa_nodes: 2`)+
		device("virtual", `numa_nodes: 4`, "pcieRoot=1")+
		device("cxl", `numa_nodes: 6`)+
		device("lost", "")+device("lost2", "")), s)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestPathsBetweenDevices(t *testing.T) {
	for chosen, want := range map[string]string{
		"U mig":       "SAME_DEVICE 10",
		"gpu":         "NVLINK 33", // The word is a kind too.
		"mig peer":    "ACROSS_SOCKETS 33",
		"a nic":       "PCIE_SWITCH 10",
		"mig nic":     "PCIE_SWITCH 10",
		"nic disk":    "PCIE_ROOT 10",
		"nic near":    "NUMA_NODE 10",
		"nic sibling": "SAME_SOCKET 12",
		"nic virtual": "ACROSS_SOCKETS 33",
		"nic cxl":     "UNKNOWN 0",
		"nic lost":    "UNKNOWN 0",
		"lost lost2":  "UNKNOWN 0",
	} {
		within, err := distancesWithinSnapshot(twoSocketMachine(t), strings.Fields(chosen))
		if err != nil || len(within.GetPairs()) != 1 {
			t.Fatalf("%s: got %v, %v", chosen, within, err)
		}
		if pair := within.GetPairs()[0]; fmt.Sprint(pair.GetPath(), " ", pair.GetNumaDistance()) != "DEVICE_PATH_"+want {
			t.Errorf("%s: got %v, want %s", chosen, pair, want)
		}
	}
}

func TestChoosingDevices(t *testing.T) {
	s := twoSocketMachine(t)
	if all, err := distancesWithinSnapshot(s, nil); err != nil || len(all.GetPairs()) != 11*10/2 || len(all.GetNumaNodes()) != 4 {
		t.Errorf("got %v, %v", all, err)
	}
	for _, word := range []string{"tpu", ""} {
		if _, err := distancesWithinSnapshot(s, []string{"nic", word}); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("devices: %q is not", word)) {
			t.Errorf("%q: got %v", word, err)
		}
	}
	for i := range topologyinfo.MaxMatrixSize {
		s.Devices = append(s.Devices, &headroomv1.Device{Id: fmt.Sprint("vf", i)})
	}
	if _, err := distancesWithinSnapshot(s, nil); err == nil || !strings.Contains(err.Error(), "211 are past the limit of 200") {
		t.Errorf("got %v", err)
	}
	if some, err := distancesWithinSnapshot(s, []string{"r"}); err != nil || len(some.GetDevices()) != 11 {
		t.Errorf("got %v, %v", some, err)
	}
}
