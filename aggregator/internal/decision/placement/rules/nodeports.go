package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// NodePorts refuses a node on which one of the pod's host ports is taken. It doubts a node whose pods' ports are unknown.
type NodePorts struct{}

// PreFilter applies to a pod that has host ports.
func (NodePorts) PreFilter(_ *Cluster, pod *workload.PodSet) Filter {
	if len(pod.HostPorts) == 0 {
		return nil
	}
	return portFilter{ports: pod.HostPorts}
}

type portFilter struct{ ports []*headroomv1.HostPort }

func (f portFilter) Filter(info NodeInfo) Result {
	taken := takenPorts(info)
	for _, port := range f.ports {
		if slices.ContainsFunc(taken, func(other *headroomv1.HostPort) bool { return conflict(port, other) }) {
			return Result{Refusal: &kubelet.Refusal{
				Cause:  headroomv1.RejectionCause_REJECTION_CAUSE_HOST_PORT,
				Reason: "NodePorts",
				Text:   fmt.Sprintf("host port %d is taken", port.GetPort()),
			}}
		}
	}
	lacksPodObject := func(pod *model.Pod) bool { return pod.Estimated }
	if info.Node.MayHaveMorePods || slices.ContainsFunc(info.Node.Pods, lacksPodObject) {
		return doubted(kubelet.Unknown("without their Pod objects, the host ports of the node's pods are unknown"))
	}
	return Result{}
}

// takenPorts returns the ports that are known to be taken. A pod that only a stale report lists may have ended since.
func takenPorts(info NodeInfo) []*headroomv1.HostPort {
	var taken []*headroomv1.HostPort
	for _, pod := range info.Assumed {
		taken = append(taken, pod.HostPorts...)
	}
	for _, pod := range info.Node.Pods {
		seenByWatch := info.PodsWatched && pod.Shape != nil
		if !info.Stale || pod.Held || seenByWatch {
			taken = append(taken, pod.HostPorts...)
		}
	}
	return taken
}

// conflict reports whether two host ports cannot both be taken.
func conflict(a, b *headroomv1.HostPort) bool {
	samePort := a.GetPort() == b.GetPort() && cmp.Or(a.GetProtocol(), "TCP") == cmp.Or(b.GetProtocol(), "TCP")
	sameAddress := onAllAddresses(a) || onAllAddresses(b) || a.GetIp() == b.GetIp()
	return samePort && sameAddress
}

func onAllAddresses(port *headroomv1.HostPort) bool {
	return port.GetIp() == "" || port.GetIp() == "0.0.0.0"
}
