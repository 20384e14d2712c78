package model

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// Emptied returns the node as it would be once all of its pods had ended. Holds stay.
func (n *Node) Emptied() *Node {
	emptied := n.emptied.Load()
	if emptied == nil {
		pods := slices.DeleteFunc(slices.Clone(n.Pods), func(pod *Pod) bool { return pod.Held })
		emptied = n.WithoutPods(pods)
		n.emptied.Store(emptied)
	}
	return emptied
}

// WithoutKubeletModel returns the node as a scheduler sees it, which is by its totals alone.
// It returns the node itself if that has no model of a kubelet.
func (n *Node) WithoutKubeletModel() *Node {
	if n.Kubelet == nil {
		return n
	}
	s := Sources{NodeObject: new(n.Object), BoundPods: n.Pods, SliceDevices: n.SliceDevices, LastSeen: n.LastSeen}
	return n.withSources(s, n.deviceInventory)
}

// withSources returns the node as it would be with other sources and the given devices.
func (n *Node) withSources(s Sources, devices deviceInventory) *Node {
	facts := merge(n.Name, s, func(class.Inventory) deviceInventory { return devices })
	return &Node{Name: n.Name, Sources: s, Facts: facts}
}

// WithoutPods returns the node as it would be once some of its pods had ended.
func (n *Node) WithoutPods(gone []*Pod) *Node {
	s := n.Sources
	s.BoundPods = slices.DeleteFunc(slices.Clone(s.BoundPods), func(p *Pod) bool { return slices.ContainsFunc(gone, p.Is) })
	for _, pod := range gone {
		ended := *pod
		ended.Fate = Ended
		ended.Reported = true
		s.BoundPods = append(s.BoundPods, &ended)
	}
	devices := n.deviceInventory
	devices.unreserved = devices.unreserved.Without(func(name string) bool {
		return slices.ContainsFunc(gone, func(p *Pod) bool { return p.Name == name })
	})
	return n.withSources(s, devices)
}

// SourcesBefore returns the node's sources as they were before a pod came to it.
// It leaves out holds and DRA devices, which play no part in the kubelet's decision.
func (n *Node) SourcesBefore(pod *Pod) Sources {
	s := n.Sources
	s.Places = nil
	s.SliceDevices = nil
	s.BoundPods = slices.DeleteFunc(slices.Clone(s.BoundPods), func(p *Pod) bool { return p.Name == pod.Name && p.UID == pod.UID })
	if n.Report != nil && slices.ContainsFunc(n.Report.Pods, pod.Is) {
		rejected := *pod
		rejected.Fate = Rejected
		s.BoundPods = append(s.BoundPods, &rejected)
	}
	return s
}

// WithPendingPods returns the node as it would be with more pods on their way to it.
func (n *Node) WithPendingPods(pods []*Pod) *Node {
	s := n.Sources
	s.BoundPods = slices.Concat(s.BoundPods, pods)
	return n.withSources(s, n.deviceInventory)
}

// WithoutPlaces returns the node as it would be without the held places that pass a test.
func (n *Node) WithoutPlaces(test func(Place) bool) *Node {
	s := n.Sources
	s.Places = slices.DeleteFunc(slices.Clone(s.Places), test)
	return n.withSources(s, n.deviceInventory)
}

// Closed returns the node as it would be once it was cordoned and drained. It keeps its labels, and so still counts as a
// topology domain, and it keeps its DaemonSet and static pods. It has no model of a kubelet, since no pod may go there.
func (n *Node) Closed() *Node {
	object := n.Object
	object.Cordoned = true
	staying := slices.DeleteFunc(slices.Clone(n.Pods), func(pod *Pod) bool { return !pod.BelongsToNode() })
	return n.withSources(Sources{NodeObject: &object, BoundPods: staying}, n.deviceInventory)
}

// WithDevicesTaken returns the node as it would be once a pod had been given some of its DRA devices or declared resources.
func (n *Node) WithDevicesTaken(pod *Pod, taken []HeldDevice) *Node {
	devices := n.deviceInventory
	devices.unreserved = slices.Clone(devices.unreserved)
	for _, d := range taken {
		at := slices.IndexFunc(devices.unreserved, func(item class.Item) bool {
			return item.Resource == d.Resource && item.Pool == d.Pool && item.ID == d.ID
		})
		if at >= 0 {
			addHolding(&devices.unreserved[at], class.Holding{Namespace: pod.Namespace(), Pods: []string{pod.Name}, Use: d.Use})
		}
	}
	return n.withSources(n.Sources, devices)
}
