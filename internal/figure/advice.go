package figure

import headroomv1 "github.com/headroom/headroom/proto/headroom/v1"

var refusals = map[headroomv1.RefusedBy]string{
	headroomv1.RefusedBy_REFUSED_BY_QUEUE:      "Refused by the queue: Kueue would not admit the workload.",
	headroomv1.RefusedBy_REFUSED_BY_API_SERVER: "Refused by the API server: a pod would not be created.",
	headroomv1.RefusedBy_REFUSED_BY_SCHEDULER:  "Refused by the scheduler: a pod would stay Pending.",
	headroomv1.RefusedBy_REFUSED_BY_KUBELET:    "Refused by the kubelet: a pod would be bound to a node, and then fail there.",
}

// RefusedBy says which of the four gates refuses a workload. It returns "" if none does.
func RefusedBy(gate headroomv1.RefusedBy) string { return refusals[gate] }

// GrantedCPUs says which CPUs a container of a placement would get: a list, "shared" or "unknown".
func GrantedCPUs(placement *headroomv1.Placement, container *headroomv1.ContainerPlacement) string {
	switch {
	case container.GetCpus() != "":
		return container.GetCpus()
	case placement.GetGrantsUnknown():
		return "unknown"
	case container.GetName() != "" && placement.GetBasis() == headroomv1.Basis_BASIS_KUBELET:
		return "shared"
	}
	return ""
}
