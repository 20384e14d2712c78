package capacity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// offering is a node's devices of one sort.
type offering struct {
	node *corev1.Node
	item *class.Item
}

// demand is all that decides whether a pod would take a lesser device.
type demand struct {
	pod      model.EncodedSpec
	resource string
	class    *class.Class
	memory   int64
}

// addPrized enters the devices whose pods would as well accept one with less
// memory that the fleet has. Only a Pod object tells what a pod would accept.
func addPrized(v cache.Snapshot, sheets map[string]sheet) {
	offers := map[string][]offering{}
	for node := range v.From("") {
		object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, Spec: corev1.NodeSpec{Taints: node.Taints}}
		first := map[string]int{}
		for i := range node.Devices {
			it := &node.Devices[i]
			if _, begun := first[it.Resource]; !begun {
				first[it.Resource] = len(offers[it.Resource])
			}
			if hasMemory(it) && !slices.ContainsFunc(offers[it.Resource][first[it.Resource]:], func(o offering) bool {
				return o.item.MemoryBytes == it.MemoryBytes && o.item.Membership == it.Membership
			}) {
				offers[it.Resource] = append(offers[it.Resource], offering{object, it})
			}
		}
	}
	claimed := claimedClasses(v)
	lesser := map[demand]bool{}
	for node := range v.From("") {
		for i := range node.Devices {
			it := &node.Devices[i]
			for _, h := range it.Holdings {
				at := slices.IndexFunc(node.Pods, func(pod *model.Pod) bool { return pod.Shape != nil && !pod.Held && holdsOnly(h, pod) })
				if at < 0 || !hasMemory(it) || sheets[node.Name] == nil {
					continue
				}
				d := demand{node.Pods[at].FullSpec, it.Resource, claimed[[3]string{it.Resource, it.Pool, it.ID}], it.MemoryBytes}
				if _, known := lesser[d]; !known {
					lesser[d] = (it.Origin == class.Plugin || d.class != nil) && d.hasLesser(offers[it.Resource])
				}
				for _, resource := range resourcesOf(it) {
					if lesser[d] {
						sheets[node.Name].own(resource, h.Namespace, Prized, devices(it.Share(h.Use)))
					}
				}
			}
		}
	}
}

func (d demand) hasLesser(offers []offering) bool {
	pod, err := workload.New(d.pod.Spec())
	return err == nil && slices.ContainsFunc(offers, func(o offering) bool {
		return o.item.MemoryBytes < d.memory && (d.class == nil || o.item.In(d.class) == class.Yes) && pod.Selects(o.node) &&
			!slices.ContainsFunc(o.node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule && !pod.Tolerates(t) })
	})
}

// claimedClasses has, by driver, pool and name, the devices that were claimed by a class and nothing more.
func claimedClasses(v cache.Snapshot) map[[3]string]*class.Class {
	classes := map[[3]string]*class.Class{}
	for claim := range v.Claims() {
		for _, result := range claim.Results {
			at := slices.IndexFunc(claim.Spec.GetRequests(), func(r *headroomv1.DeviceRequest) bool {
				return r.GetName() == result.Request && len(r.GetCel())+len(r.GetCapacity())+len(r.GetFirstAvailable()) == 0
			})
			if at >= 0 && len(claim.Spec.GetConstraints()) == 0 {
				classes[[3]string{result.Pool.Driver, result.Pool.Name, result.Device}] = v.Class(claim.Spec.GetRequests()[at].GetClass(), class.DeviceClass)
			}
		}
	}
	return classes
}
