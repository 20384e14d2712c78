package sample

import (
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/simulate"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Pod is a Guaranteed pod of one container.
type Pod struct {
	Namespace, Name       string
	CPUs, MemoryGiB, GPUs int
}

// Spec returns the pod in the form that a request uses.
func (p Pod) Spec() *headroomv1.PodSpec {
	limits := map[string]string{amount.CPU: fmt.Sprint(p.CPUs), amount.Memory: fmt.Sprint(p.MemoryGiB, "Gi")}
	if p.GPUs > 0 {
		limits[GPU] = fmt.Sprint(p.GPUs)
	}
	return &headroomv1.PodSpec{
		Namespace:  p.Namespace,
		Name:       p.Name,
		Containers: []*headroomv1.ContainerSpec{{Name: "app", Limits: limits}},
	}
}

// Start adds a pod to a Machine's snapshot. It returns false if the machine's kubelet would reject the pod.
func Start(s *headroomv1.NodeSnapshot, p Pod) bool { return simulate.Start(s, podspec.Parse(p.Spec())) }
