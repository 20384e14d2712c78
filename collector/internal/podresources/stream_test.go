package podresources

import (
	"bytes"
	"fmt"
	"testing"

	"google.golang.org/protobuf/proto"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// A reply without devices must decode as the protobuf library decodes it, and no reply may cause a panic.
func FuzzReadReply(f *testing.F) {
	container := &api.ContainerResources{Name: "app", CpuIds: []int64{2, 3}}
	for _, devices := range [][]*api.ContainerDevices{nil, {{ResourceName: "a/b", DeviceIds: []string{"x-memory-1", "y"}}}} {
		container.Devices = devices
		pod := &api.PodResources{Name: "p", Containers: []*api.ContainerResources{container}}
		seed, err := proto.Marshal(&api.ListPodResourcesResponse{PodResources: []*api.PodResources{pod}})
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}

	f.Fuzz(func(t *testing.T, encoded []byte) {
		got := &api.ListPodResourcesResponse{}
		want := &api.ListPodResourcesResponse{}
		if readReply(bytes.NewReader(encoded), len(encoded), pathInList, got) != nil || proto.Unmarshal(encoded, want) != nil {
			return
		}
		if describeWithoutDevices(got) != describeWithoutDevices(want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func describeWithoutDevices(reply *api.ListPodResourcesResponse) (text string) {
	for _, pod := range reply.PodResources {
		text += fmt.Sprintln(pod.Namespace, pod.Name, pod.CpuIds)
		for _, c := range pod.Containers {
			text += fmt.Sprintln(c.Name, c.CpuIds)
		}
	}
	return text
}
