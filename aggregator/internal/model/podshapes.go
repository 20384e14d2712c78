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

// PodShape is a pod as the mix counts it. One with devices of several resources is one for each.
type PodShape struct {
	fragment.Shape
	Rules LabelRules
}

// Compare orders shapes by their amounts and then by their rules.
func (a PodShape) Compare(b PodShape) int {
	if order := cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Amount, b.Amount), cmp.Compare(a.CPU, b.CPU), cmp.Compare(a.Memory, b.Memory)); order != 0 {
		return order
	}
	return cmp.Compare(a.Rules.String(), b.Rules.String())
}

// shapesOf takes, in thousandths, the devices that the pod has beside those in its requests.
func shapesOf(pod *Pod, devices []kubelet.Request) (shapes []PodShape) {
	base := PodShape{Rules: pod.ResourceSpec.rules}
	for _, ask := range pod.Requests {
		switch {
		case ask.Resource == amount.CPU:
			base.CPU = ask.Amount
		case ask.Resource == amount.Memory:
			base.Memory = ask.Amount
		case amount.IsExtended(ask.Resource):
			devices = append(slices.Clip(devices), kubelet.Request{Resource: ask.Resource, Amount: min(ask.Amount, MaxDevices) * class.One})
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

// PodShapes returns the shapes of the node's pods, the held ones included.
func (n *Node) PodShapes() (shapes []PodShape) {
	claimed := map[string][]kubelet.Request{}
	promised := map[*Pod][]kubelet.Request{}
	for i := range n.Devices {
		for _, h := range n.Devices[i].Holdings {
			if it := &n.Devices[i]; fragment.Counts(it) && len(h.Pods) > 0 {
				claimed[h.Pods[0]] = append(claimed[h.Pods[0]], kubelet.Request{Resource: it.Resource, Amount: it.Share(h.Use)})
			}
		}
	}
	for i, p := range n.Places {
		pod := cmp.Or(n.Takers[i], p.Member().Pod)
		for _, d := range p.Member().Devices {
			at := slices.IndexFunc(n.Devices, func(it class.Item) bool { return it.ID == d.ID && it.Pool == d.Pool && it.Resource == d.Resource })
			if p.DoneBy == "" && at >= 0 && fragment.Counts(&n.Devices[at]) && len(d.Capacity) == len(n.Devices[at].Capacities) {
				promised[pod] = append(promised[pod], kubelet.Request{Resource: d.Resource, Amount: n.Devices[at].Share(d.Use)})
			}
		}
	}
	for _, pod := range n.Pods {
		devices := claimed[pod.Name]
		if devices == nil || pod.Held {
			devices = promised[pod]
		}
		shapes = append(shapes, shapesOf(pod, devices)...)
	}
	return shapes
}

// WaitingShapes reads the classes that a pod asks for, which are in no requests.
func WaitingShapes(pod *Pod) []PodShape {
	var devices []kubelet.Request
	for _, c := range pod.ResourceSpec.Spec().GetContainers() {
		for name, text := range withLabels(c.GetLimits(), c.GetRequests()) {
			if number, _, ok := class.ParseNumber(text); ok && amount.IsClass(name) {
				devices = append(devices, kubelet.Request{Resource: strings.TrimPrefix(name, amount.ClassPrefix), Amount: class.Thousandths(number)})
			}
		}
	}
	return shapesOf(pod, devices)
}
