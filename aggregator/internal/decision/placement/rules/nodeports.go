package rules

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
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

type portFilter struct{ ports []model.HostPort }

func (f portFilter) Filter(info NodeInfo) Result {
	taken := takenPorts(info)
	for _, port := range f.ports {
		if slices.ContainsFunc(taken, func(other model.HostPort) bool { return conflict(port, other) }) {
			return Result{Refusal: &reason.Refusal{Cause: HostPortTaken{Port: port.Port}, KubeletReason: "NodePorts"}}
		}
	}
	lacksPodObject := func(pod *model.Pod) bool { return pod.Estimated }
	if info.Node.MayHaveMorePods || slices.ContainsFunc(info.Pods, lacksPodObject) {
		return doubted(HostPortsUnknown{})
	}
	return Result{}
}

// takenPorts returns the ports that are known to be taken. A pod that only a stale report lists may have ended since.
func takenPorts(info NodeInfo) []model.HostPort {
	var taken []model.HostPort
	for _, pod := range info.Assumed {
		taken = append(taken, pod.HostPorts...)
	}
	for _, pod := range info.Pods {
		seenByWatch := info.PodsWatched && pod.Shape != nil
		if !info.Stale || pod.Held || seenByWatch {
			taken = append(taken, pod.HostPorts...)
		}
	}
	return taken
}

// conflict reports whether two host ports cannot both be taken.
func conflict(a, b model.HostPort) bool {
	samePort := a.Port == b.Port && cmp.Or(a.Protocol, "TCP") == cmp.Or(b.Protocol, "TCP")
	sameAddress := onAllAddresses(a) || onAllAddresses(b) || a.IP == b.IP
	return samePort && sameAddress
}

func onAllAddresses(port model.HostPort) bool {
	return port.IP == "" || port.IP == "0.0.0.0"
}

// HostPortTaken means that another pod has one of the host ports.
type HostPortTaken struct{ Port int32 }

// RefusalKind implements reason.Cause.
func (HostPortTaken) RefusalKind() reason.RefusalKind { return reason.RefusedHostPort }

// HostPortsUnknown means that some of the node's pods have no Pod object to tell their host ports.
type HostPortsUnknown struct{}

// DoubtKind implements reason.Doubt.
func (HostPortsUnknown) DoubtKind() reason.DoubtKind { return reason.DoubtStateUnknown }
