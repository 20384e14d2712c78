package workload

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// NewPod returns a pod that has yet to be admitted. The spec must have passed manifest.Check.
func NewPod(name string, spec *headroomv1.PodSpec) *model.Pod {
	shape := (&PodSet{Spec: spec}).shape()
	return &model.Pod{
		Name:         name,
		Requests:     shape.Requests(),
		HostPorts:    HostPorts(spec),
		Shape:        shape,
		ResourceSpec: model.EncodeResources(spec),
		Pending:      true,
	}
}

// Resolved returns the pod's resources with its classes replaced by device plugins' resources. raw has those
// resources for each container, and may be nil. The result keeps its meaning when classes are redefined.
func (p *PodSet) Resolved(raw []amount.Map) *headroomv1.PodSpec {
	spec := model.EncodeResources(p.Spec).Spec()
	for i, c := range slices.Concat(spec.GetInitContainers(), spec.GetContainers()) {
		for _, amounts := range []map[string]string{c.GetRequests(), c.GetLimits()} {
			maps.DeleteFunc(amounts, func(name, _ string) bool { return amount.IsClass(name) || slices.Contains(p.Either, name) })
		}
		if raw == nil {
			continue
		}
		for resource := range raw[i] {
			delete(c.GetRequests(), resource)
			if c.Limits == nil {
				c.Limits = map[string]string{}
			}
			c.Limits[resource] = amount.Format(resource, p.RawLimit(i, resource, raw[i]))
		}
	}
	return spec
}
