package lab

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"regexp"

	"google.golang.org/protobuf/encoding/protojson"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/e2e/lab/recording"
)

// list retries, because all of a node's clients share one rate limit.
func (n *Node) list(ctx context.Context) (reply *podresources.ListPodResourcesResponse, err error) {
	err = n.kubelet.Await(ctx, "PodResources' List", func(ctx context.Context) (err error) {
		reply, err = podresources.NewPodResourcesListerClient(n.podResources).List(ctx, &podresources.ListPodResourcesRequest{})
		return err
	})
	return reply, err
}

// listed returns a pod's entry in List, or nil.
func (n *Node) listed(ctx context.Context, name string) (*podresources.PodResources, error) {
	reply, err := n.list(ctx)
	for _, pod := range reply.GetPodResources() {
		if pod.Namespace == n.Name && pod.Name == name {
			return pod, nil
		}
	}
	return nil, err
}

func (n *Node) readAllocatable(ctx context.Context) (reply json.RawMessage, err error) {
	err = n.kubelet.Await(ctx, "GetAllocatableResources", func(ctx context.Context) error {
		message, err := podresources.NewPodResourcesListerClient(n.podResources).GetAllocatableResources(ctx, &podresources.AllocatableResourcesRequest{})
		if err == nil {
			reply, err = protojson.Marshal(message)
		}
		return err
	})
	return reply, err
}

// readStateFile returns nil for the file of a manager that is off.
func (n *Node) readStateFile(name string) (json.RawMessage, error) {
	data, err := os.ReadFile(n.path(kubeletDir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func (n *Node) readState(ctx context.Context) (recording.State, error) {
	state := recording.State{Pods: n.Running(), Unhealthy: n.Unhealthy()}
	list, err := n.list(ctx)
	if err != nil {
		return state, err
	}
	state.List, err = protojson.Marshal(list)
	if err != nil {
		return state, err
	}
	if len(state.Unhealthy) > 0 {
		state.NodeAllocatable = n.allocatable
		state.Allocatable, err = n.readAllocatable(ctx)
		if err != nil {
			return state, err
		}
	}
	state.CPUManager, err = n.readStateFile("cpu_manager_state")
	if err != nil {
		return state, err
	}
	state.MemoryManager, err = n.readStateFile("memory_manager_state")
	if err != nil {
		return state, err
	}
	data, err := n.readStateFile("device-plugins/kubelet_internal_checkpoint")
	if err != nil {
		return state, err
	}
	var checkpoint struct {
		Data struct{ PodDeviceEntries json.RawMessage }
	}
	err = json.Unmarshal(data, &checkpoint)
	state.DeviceEntries = checkpoint.Data.PodDeviceEntries
	return state, err
}

var hintLine = regexp.MustCompile(`"Best TopologyHint" bestHint=(\{.*?\}) pod="([^"]+)"(?: containerName="([^"]+)")?`)

// readHints returns the merged hints that the kubelet logged for a pod, in order.
func (n *Node) readHints(name string) ([]recording.Hint, error) {
	log, err := os.ReadFile(n.kubelet.logPath)
	hints := []recording.Hint{}
	for _, match := range hintLine.FindAllSubmatch(log, -1) {
		if string(match[2]) == n.Name+"/"+name {
			hints = append(hints, recording.Hint{Container: string(match[3]), Hint: append(json.RawMessage{}, match[1]...)})
		}
	}
	return hints, err
}

// Metrics returns the kubelet's, as text.
func (n *Node) Metrics(ctx context.Context) ([]byte, error) {
	client, err := kubernetes.NewForConfig(&rest.Config{Host: n.KubeletURL, BearerToken: n.cluster.token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	if err != nil {
		return nil, err
	}
	return client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
}
