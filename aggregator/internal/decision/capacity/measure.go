package capacity

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func isPlain(resource string) bool {
	return resource == amount.CPU || resource == amount.Pods || amount.IsMemory(resource)
}

func namespaceOf(pod string) string {
	namespace, _, _ := strings.Cut(pod, "/")
	return namespace
}

// measure returns the figures that follow from a node alone. snapshot is its report's, or nil.
func measure(node *model.Node, snapshot *headroomv1.NodeSnapshot) sheet {
	s := sheet{}
	blind := node.MayHaveMorePods || node.Setting.NoKubelet
	s.of(Nodes, "")[Capacity] = 1
	for _, total := range node.Setting.Totals {
		if isPlain(total.Resource) && total.Allocatable > 0 {
			f := s.of(total.Resource, "")
			f[Capacity] = inUnits(total.Resource, total.Allocatable)
			if blind {
				f[Unknown] = f[Capacity]
			}
		}
	}
	busy := false
	for _, pod := range node.Pods {
		for _, ask := range pod.Requests {
			if isPlain(ask.Resource) && !pod.Held && !blind {
				s.own(ask.Resource, namespaceOf(pod.Name), Allocated, inUnits(ask.Resource, ask.Amount))
				busy = busy || !isFixture(pod)
			}
		}
	}
	if busy {
		s.of(Nodes, "")[Allocated] = 1
	}
	s.addStock(node.Devices)
	for _, pod := range snapshot.GetPods() {
		s.addWaste(pod, node.Devices)
	}
	return s
}

// isFixture reports whether a pod belongs to its node.
func isFixture(pod *model.Pod) bool {
	return strings.HasPrefix(pod.Workload, "DaemonSet/") || strings.HasPrefix(pod.Workload, "Node/")
}

// resourcesOf returns an item's own, and its classes'.
func resourcesOf(it *class.Item) []string {
	resources := []string{it.Resource}
	for _, member := range it.Classes {
		if member.Match == class.Yes {
			resources = append(resources, resourceOf(member.Class))
		}
	}
	return resources
}

func devices(thousandths int64) float64 { return float64(thousandths) / class.One }

func (s sheet) addStock(stock class.Inventory) {
	for i := range stock {
		it := &stock[i]
		for _, resource := range resourcesOf(it) {
			s.of(resource, "")[Capacity] += devices(it.Size())
			if it.Status == class.Unknown {
				s.of(resource, "")[Unknown] += devices(it.Size())
				continue
			}
			for _, h := range it.Holdings {
				if !h.Held {
					s.own(resource, h.Namespace, Allocated, devices(it.Share(h.Use)))
				}
			}
		}
	}
}

func (s sheet) addWaste(pod *headroomv1.Pod, stock class.Inventory) {
	misaligned := false
	for _, c := range pod.GetContainers() {
		figure := Misaligned
		if c.GetFinished() {
			figure = FinishedInit
		} else {
			misaligned = misaligned || c.GetMisaligned()
			if !c.GetMisaligned() {
				continue
			}
		}
		if cpus, _ := cpuset.Parse(c.GetCpus().GetExclusive()); !cpus.IsEmpty() { // What is malformed is empty.
			s.own(amount.CPU, pod.GetNamespace(), figure, float64(cpus.Len()))
		}
		for _, block := range c.GetMemory() {
			s.own(block.GetResource(), pod.GetNamespace(), figure, float64(block.GetBytes()))
		}
		for _, d := range c.GetDevices() {
			at := slices.IndexFunc(stock, func(it class.Item) bool {
				return it.Resource == d.GetResource() && it.ID == d.GetDevice() && it.Pool == d.GetPool()
			})
			if at < 0 || c.GetFinished() && passedOn(pod, d) {
				continue
			}
			for _, resource := range resourcesOf(&stock[at]) {
				s.own(resource, pod.GetNamespace(), figure, devices(stock[at].Share(class.Use{Units: 1})))
			}
		}
	}
	if misaligned {
		s.own(amount.Pods, pod.GetNamespace(), Misaligned, 1)
	}
}

func passedOn(pod *headroomv1.Pod, d *headroomv1.DeviceAllocation) bool {
	return slices.ContainsFunc(pod.GetContainers(), func(c *headroomv1.Container) bool {
		return !c.GetFinished() && slices.ContainsFunc(c.GetDevices(), func(own *headroomv1.DeviceAllocation) bool {
			return own.GetResource() == d.GetResource() && own.GetId() == d.GetId()
		})
	})
}
