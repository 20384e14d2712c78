package collector_test

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/collector"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const cardMemory = "example.com/card-memory"

// unitIDs has an entry for each id, as a kubelet's reply has.
func unitIDs(prefix string, count int) (devices []*api.ContainerDevices) {
	for unit := range count {
		devices = append(devices, &api.ContainerDevices{ResourceName: cardMemory, DeviceIds: []string{fmt.Sprint(prefix, unit)}})
	}
	return devices
}

func TestAnIDForEachMiBIsAnAmountOnACard(t *testing.T) {
	for mark, units := range map[string]int{"-memory-": 16, "-_-": 80, "-": 20_000} {
		offers := busyNode.offers()
		offers.Devices = append(offers.Devices, unitIDs("card-a"+mark, units)...)
		offers.Devices = append(offers.Devices, unitIDs("card-b"+mark, units)...)
		list := busyNode.list()
		owner := list.PodResources[0].Containers[0]
		owner.Devices = append(owner.Devices, unitIDs("card-a"+mark, 10)...)
		h := startHost(t, busyNode.files().put(offersFile, protojson.Format(offers)).put(listFile, protojson.Format(list)))

		snapshot := expect(t, h.open(collector.Options{}), mark, allKnown)
		want := []*headroomv1.DeviceAmount{
			{Resource: cardMemory, Device: "card-a", Amount: int64(units)},
			{Resource: cardMemory, Device: "card-b", Amount: int64(units)},
		}
		assertEqual(t, mark+": amounts", want, snapshot.Kubelet.DeviceAmounts)
		assertEqual(t, mark+": devices", len(busyNode.gpus), len(snapshot.Devices))
	}
}

func TestGrantsToAWholePodInTheStateFile(t *testing.T) {
	whole := pod{name: "whole", cpus: "2-5", containers: []container{{enforced: "2-5"}}}
	tree := node{pods: []pod{whole}}.files().without(listFile)
	tree.put(cpuState, object{"policyName": "static", "defaultCpuSet": "0-1,6-15", "podEntries": object{whole.id(): object{"cpuSet": "2-5"}}})

	runScenarios(t, map[string]scenario{"without PodResources": {tree, account{"whole": "exclusive=2-5"}}})
}
