package model

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// AsNew returns a copy of the node as it would be when new. The copy is ready, has the given name and only the given pods,
// and has some labels replaced. report is the node's report without any pods, or nil if the node has no report.
func (n *Node) AsNew(name string, report *Report, pods []*Pod, labels map[string]string) *Node {
	object := n.Object
	object.Labels = mergeMaps(n.Labels, map[string]string{corev1.LabelHostname: name})
	maps.Copy(object.Labels, labels)
	object.Cordoned = false
	object.NotReady = false
	object.Taints = slices.DeleteFunc(slices.Clone(object.Taints), func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeUnschedulable || t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
	})
	s := Sources{Report: report, NodeObject: &object}
	if n.Setting.NoKubelet {
		host := *report
		s.Report = &host
		host.Object.Labels = object.Labels
		s.NodeObject = nil
	}
	for _, pod := range pods {
		copied := *pod
		copied.Pending = false
		copied.Reported = false
		copied.Fate = Active
		s.BoundPods = append(s.BoundPods, &copied)
	}
	for _, item := range n.SliceDevices {
		s.SliceDevices = append(s.SliceDevices, class.Item{Device: item.Device, Counters: item.Counters})
	}
	return NewNode(name, s, n.catalog, func(PoolName) bool { return true })
}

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
