package model

import (
	"cmp"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/fragment"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

// PodShape is a pod's requests as the least-fragmentation strategy counts them.
// A pod with devices of several resources has one shape for each resource.
type PodShape struct {
	fragment.Shape
	Rules LabelRules
}

// Compare orders shapes by their amounts and then by their rules.
func (a PodShape) Compare(b PodShape) int {
	order := cmp.Or(
		cmp.Compare(a.Resource, b.Resource),
		cmp.Compare(a.Amount, b.Amount),
		cmp.Compare(a.CPU, b.CPU),
		cmp.Compare(a.Memory, b.Memory),
	)
	if order != 0 {
		return order
	}
	return a.Rules.Compare(b.Rules)
}

// shapesOf returns a pod's shapes. devices lists the pod's devices that are not in its requests, in thousandths.
func shapesOf(pod *Pod, devices []kubelet.Request) (shapes []PodShape) {
	base := PodShape{Rules: pod.LabelRules}
	for _, request := range pod.Requests {
		switch {
		case request.Resource == amount.CPU:
			base.CPU = request.Amount
		case request.Resource == amount.Memory:
			base.Memory = request.Amount
		case amount.IsExtended(request.Resource):
			thousandths := min(request.Amount, MaxDevices) * class.One
			devices = append(slices.Clip(devices), kubelet.Request{Resource: request.Resource, Amount: thousandths})
		}
	}
	for _, d := range devices {
		whole := slices.IndexFunc(shapes, func(w PodShape) bool { return w.Resource == d.Resource && w.Amount >= class.One })
		if whole >= 0 && d.Amount >= class.One {
			shapes[whole].Amount += d.Amount
		} else if d.Amount > 0 {
			base.Resource = d.Resource
			base.Amount = d.Amount
			shapes = append(shapes, base)
		}
	}
	if shapes == nil && base.CPU > 0 {
		return []PodShape{base}
	}
	return shapes
}

// PodShapes returns the shapes of the node's pods, including the held pods.
func (n *Node) PodShapes() (shapes []PodShape) {
	claimed := map[string][]kubelet.Request{}
	for i := range n.Devices {
		item := &n.Devices[i]
		for _, holding := range item.Holdings {
			if fragment.Counts(item) && len(holding.Pods) > 0 {
				pod := holding.Pods[0]
				claimed[pod] = append(claimed[pod], kubelet.Request{Resource: item.Resource, Amount: item.Share(holding.Use)})
			}
		}
	}
	held := map[*Pod][]kubelet.Request{}
	for i, place := range n.Places {
		if place.DoneBy == "" {
			pod := cmp.Or(n.Takers[i], place.Member().Pod)
			held[pod] = n.appendHeldShares(held[pod], place.Member().Devices)
		}
	}
	for _, pod := range n.Pods {
		devices := claimed[pod.Name]
		if devices == nil || pod.Held {
			devices = held[pod]
		}
		shapes = append(shapes, shapesOf(pod, devices)...)
	}
	return shapes
}

// appendHeldShares appends the share of each held device that the node still has, in thousandths.
func (n *Node) appendHeldShares(shares []kubelet.Request, devices []HeldDevice) []kubelet.Request {
	for _, d := range devices {
		at := slices.IndexFunc(n.Devices, func(item class.Item) bool {
			return item.ID == d.ID && item.Pool == d.Pool && item.Resource == d.Resource
		})
		if at < 0 {
			continue
		}
		item := &n.Devices[at]
		if fragment.Counts(item) && len(d.Capacity) == len(item.Capacities) {
			shares = append(shares, kubelet.Request{Resource: d.Resource, Amount: item.Share(d.Use)})
		}
	}
	return shares
}

// WaitingShapes returns the shapes of a pod that has no node yet. It reads classes from the spec, since Pod.Requests omits them.
func WaitingShapes(pod *Pod) []PodShape {
	spec := pod.Spec.Decode()
	if len(spec.Claims) > 0 {
		return nil // What a claim will take is unknown until it is allocated.
	}
	var devices []kubelet.Request
	for _, c := range spec.Containers {
		for name, quantity := range mergeMaps(c.Limits, c.Requests) {
			if amount.IsClass(string(name)) {
				className := strings.TrimPrefix(string(name), amount.ClassPrefix)
				devices = append(devices, kubelet.Request{Resource: className, Amount: class.Thousandths(quantity)})
			}
		}
	}
	return shapesOf(pod, devices)
}
