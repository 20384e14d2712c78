package whatif_test

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// node has 16 CPUs and no exporter, and all of its pods are known.
type node struct {
	scenario.NodeBuilder
	name string
	pods []*model.Pod
}

func nodeIn(rack, name string, pods ...*model.Pod) node {
	return node{NodeBuilder: scenario.Node(name).Watched().Label("rack", rack), name: name, pods: pods}
}

// ownedPod returns a running pod. Its owner is written as KIND/NAME, and is empty for a pod without a controller.
func ownedPod(owner string, builder scenario.PodBuilder) *model.Pod {
	pod := builder.Bound()
	pod.Workload = owner
	return pod
}

// replica returns a running pod of a Deployment.
func replica(name string, cpus int) *model.Pod {
	return ownedPod("Deployment/web", scenario.Pod(name).CPUs(cpus))
}

// cacheOf returns some nodes, with a topology that has the levels rack and node.
func cacheOf(nodes ...node) *cache.Cache {
	fleet := cache.New()
	fleet.Define(&model.Definition{
		Ref:      model.Ref{Kind: "Topology", Name: "fabric"},
		Manifest: []byte("{}"),
		Topology: &network.Topology{Name: "fabric", Levels: []network.Level{
			{Name: "rack", Label: "rack"},
			{Name: network.NodeLevel, Label: "kubernetes.io/hostname"},
		}},
	})
	for _, n := range nodes {
		n.AddTo(fleet.Writer)
		for _, pod := range n.pods {
			fleet.SetPod(n.name, *pod, time.Time{})
		}
	}
	return fleet
}

func viewOf(fleet *cache.Cache) placement.Fleet {
	return placement.Fleet{Snapshot: fleet.Snapshot(), StaleBefore: scenario.StaleBefore}
}

func queryFor(pods ...scenario.PodBuilder) placement.Query {
	query := placement.QueryFor()
	for _, pod := range pods {
		query.Pods = append(query.Pods, pod.Spec())
	}
	return query
}

// placesOf returns each placement as "POD on NODE".
func placesOf(advice *placement.Advice) (places []string) {
	for _, p := range advice.Placements {
		places = append(places, p.Name+" on "+p.Node.Name)
	}
	return places
}

// changed returns a pod after some changes to it.
func changed(pod *model.Pod, changes ...func(*model.Pod)) *model.Pod {
	for _, change := range changes {
		change(pod)
	}
	return pod
}

func protected(pod *model.Pod) { pod.Disruption.ProtectedBy = "karpenter.sh/do-not-disrupt=true" }
func unowned(pod *model.Pod)   { pod.Workload = "" }
func inGang(pod *model.Pod)    { pod.Disruption.Gang = "PyTorchJob/train" }

func withLocalData(pod *model.Pod) {
	pod.Disruption.LocalVolumes = "scratch"
	pod.Disruption.HasLocalData = true
}

func withPriority(priority int32) func(*model.Pod) {
	return func(pod *model.Pod) { pod.Priority = priority }
}

func describeMoves(moves []whatif.Move) (described []string) {
	for _, move := range moves {
		described = append(described, move.Pod.Name+" from "+move.From+" to "+move.To)
	}
	return described
}

func named(nodes ...string) whatif.NodeSelection { return whatif.NodeSelection{Names: nodes} }
