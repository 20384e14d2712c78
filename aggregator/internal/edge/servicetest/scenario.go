package servicetest

import (
	"fmt"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// Now is a clock that stands still at the time of the scenarios.
func Now() time.Time { return scenario.Now }

// ClusterOf returns a cluster that has some nodes, and whose clock is Now.
func ClusterOf(nodes ...scenario.NodeBuilder) *cluster.Cluster {
	c := cluster.New(Now, time.Minute)
	for _, node := range nodes {
		node.AddTo(c.Fleet.Writer)
	}
	return c
}

// PendingPod returns a pod of the Kubernetes API that no kubelet has admitted yet. node is empty for an unscheduled pod.
func PendingPod(builder scenario.PodBuilder, node string) *cluster.Pod {
	pod := builder.Bound()
	pod.Pending = true
	namespace, name, _ := strings.Cut(pod.Name, "/")
	return &cluster.Pod{
		Pod:         pod,
		Namespace:   namespace,
		BareName:    name,
		ObjectUID:   pod.UID,
		Node:        node,
		PendingSpec: builder.Spec(),
	}
}

// PodOfHold is like PendingPod, but the pod names a hold.
func PodOfHold(id string, builder scenario.PodBuilder, node string) *cluster.Pod {
	pod := PendingPod(builder, node)
	pod.HoldRef = &model.HoldRef{Hold: id, Index: -1}
	return pod
}

// Hold returns an active hold with the serial 1, which has a place for one pod on each of some nodes.
// Its members are named ID-0, ID-1 and so on.
func Hold(id string, builder scenario.PodBuilder, nodes ...string) *model.Hold {
	var members []model.Member
	for rank, node := range nodes {
		name := fmt.Sprintf("%s-%d", id, rank)
		pod := builder.Bound()
		pod.Name = "default/" + name
		pod.UID = ""
		pod.Pending = true
		pod.Held = true
		members = append(members, model.Member{Node: node, Name: name, Rank: rank, Pod: pod, Rules: builder.Spec()})
	}
	plan := model.NewPlan(id, false, members)
	plan.Serial = 1
	return &model.Hold{Plan: plan, Active: true}
}

// AddHold gives a cluster a hold, as the replica does once the store has committed it.
func AddHold(c *cluster.Cluster, hold *model.Hold) {
	c.Fleet.SetHolds(model.Changes{Holds: []*model.Hold{hold}})
}
