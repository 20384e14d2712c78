package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Each resource is judged by the shapes that take the most of it, up to so many.
const shapesPerResource = 5

// shape is running pods that ask alike.
type shape struct {
	key string
	// pod is worked out from an example on a node, if only a report tells of it.
	pod     *kubelet.Pod
	node    *model.Node
	example *model.Pod
	// takes is what each has, in the unit of Figures. pieces is of how many devices.
	takes  map[string]float64
	pieces map[string]int
	pods   int
	// gang is how many run together in one rack, or 0.
	gang  int
	sieve *kubelet.AnswerCache[*copies]
}

func (s *shape) message() *headroomv1.PodShape {
	plain := amount.Map{}
	phrases := []string{}
	for _, ask := range s.pod.Requests() {
		if isPlain(ask.Resource) {
			plain[ask.Resource] = ask.Amount
		}
	}
	if text := amount.Describe(plain); text != "" {
		phrases = append(phrases, text)
	}
	for _, resource := range slices.Sorted(maps.Keys(s.pieces)) {
		phrases = append(phrases, strconv.FormatFloat(s.takes[resource], 'g', 3, 64)+" "+resource)
	}
	description := strings.Join(phrases, ", ")
	if s.pod.WholeCPUs() {
		description += " (Guaranteed)"
	}
	return &headroomv1.PodShape{Description: description, Pods: int32(s.pods), GangSize: int32(s.gang)}
}

// Shapes returns those that a fleet's room is assessed with.
func Shapes(v cache.Snapshot) (messages []*headroomv1.PodShape) {
	for _, s := range shapesOf(v, racksOf(v)) {
		messages = append(messages, s.message())
	}
	return messages
}

// racks is the lowest level above the nodes in the fleet's first topology.
type racks struct{ tree *network.Tree }

func racksOf(v cache.Snapshot) racks {
	if first := v.Topologies.List()[0]; len(first.Levels) > 1 {
		return racks{v.Topologies.Tree(first)}
	}
	return racks{}
}

// of returns -1 for a node whose rack is unknown.
func (r racks) of(node string) int32 {
	if r.tree == nil {
		return -1
	}
	leaf, found := r.tree.Leaf(node)
	if !found || r.tree.Units[len(r.tree.Levels)-1][r.tree.Nodes()[leaf].Parent].Unknown {
		return -1
	}
	return r.tree.Nodes()[leaf].Parent
}

// team is the pods of one shape and one job.
type team struct {
	pods      int
	node      string
	rack      int32
	spread    bool
	scattered bool
}

// jobOf returns what the pods of one gang have in common, or nothing for a pod that is of none.
func jobOf(pod *model.Pod) string {
	kind, _, _ := strings.Cut(pod.Workload, "/")
	if pod.Workload != "" && !slices.Contains([]string{"Deployment", "ReplicaSet", "DaemonSet", "Node"}, kind) {
		return namespaceOf(pod.Name) + "/" + pod.Workload
	}
	if stem := strings.TrimRight(pod.Name, "0123456789"); pod.Workload == "" && stem != pod.Name && strings.HasSuffix(stem, "-") {
		return stem
	}
	return ""
}

// shapesOf returns those that stand for what a fleet runs, that of the most pods first.
func shapesOf(v cache.Snapshot, r racks) []*shape {
	type job struct {
		*shape
		name string
	}
	byKey := map[string]*shape{}
	teams := map[job]*team{}
	for node := range v.From("") {
		for _, pod := range node.Pods {
			own := shapeOf(node, pod, byKey)
			if own == nil {
				continue
			}
			name := jobOf(pod)
			own.pods++
			if name == "" || len(own.pieces) == 0 {
				continue
			}
			t := cmp.Or(teams[job{own, name}], &team{node: node.Name, rack: r.of(node.Name)})
			t.pods = t.pods + 1
			t.spread = t.spread || node.Name != t.node
			t.scattered = t.scattered || t.rack < 0 || r.of(node.Name) != t.rack
			teams[job{own, name}] = t
		}
	}
	for j, t := range teams {
		if t.spread && !t.scattered {
			key := fmt.Sprint(j.key, " by ", t.pods)
			gang := cmp.Or(byKey[key], &shape{
				key:     key,
				pod:     j.pod,
				node:    j.node,
				example: j.example,
				takes:   j.takes,
				pieces:  j.pieces,
				gang:    t.pods,
			})
			j.pods, gang.pods, byKey[key] = j.pods-t.pods, gang.pods+t.pods, gang
		}
	}
	chosen := leading(slices.Collect(maps.Values(byKey)))
	for _, s := range chosen {
		if s.pod == nil {
			s.pod = workload.NewPod("", reportedSpec(s.node, s.example)).Shape
		}
	}
	return chosen
}

// shapeOf returns nil for a pod that says nothing of what others will ask.
func shapeOf(node *model.Node, pod *model.Pod, byKey map[string]*shape) *shape {
	if pod.Held || isFixture(pod) || len(pod.Requests) == 0 {
		return nil
	}
	takes := map[string]float64{}
	pieces := map[string]int{}
	for _, ask := range pod.Requests[1:] {
		if isPlain(ask.Resource) {
			takes[ask.Resource] = inUnits(ask.Resource, ask.Amount)
		}
	}
	for i := range node.Devices {
		it := &node.Devices[i]
		for _, h := range it.Holdings {
			if len(h.Pods) == 1 && h.Pods[0] == pod.Name && it.Share(h.Use) > 0 {
				takes[it.Resource] = takes[it.Resource] + devices(it.Share(h.Use))
				pieces[it.Resource] = pieces[it.Resource] + 1
			}
		}
	}
	key := fmt.Sprint(takes, pieces, pod.Pinned())
	if byKey[key] == nil {
		byKey[key] = (&shape{key: key, pod: pod.Shape, takes: takes, pieces: pieces})
		if pod.Shape == nil {
			byKey[key].node = node
			byKey[key].example = pod
		}
	}
	return byKey[key]
}

// reportedSpec is for a pod that only its node's report tells of.
func reportedSpec(node *model.Node, pod *model.Pod) *headroomv1.PodSpec {
	s, _ := node.Report.Snapshot() // NewReport encoded it.
	return workload.SpecOf(s.GetPods()[slices.IndexFunc(s.GetPods(), func(p *headroomv1.Pod) bool { return p.GetNamespace()+"/"+p.GetName() == pod.Name })])
}

func leading(all []*shape) (chosen []*shape) {
	takers := map[string][]*shape{}
	for _, s := range all {
		for resource := range s.takes {
			if s.pods > 0 {
				takers[resource] = append(takers[resource], s)
			}
		}
	}
	for resource, list := range takers {
		slices.SortFunc(list, func(a, b *shape) int {
			return cmp.Or(cmp.Compare(b.takes[resource]*float64(b.pods), a.takes[resource]*float64(a.pods)), cmp.Compare(a.key, b.key))
		})
		chosen = append(chosen, list[:min(len(list), shapesPerResource)]...)
	}
	slices.SortFunc(chosen, func(a, b *shape) int { return cmp.Or(b.pods-a.pods, cmp.Compare(a.key, b.key)) })
	return slices.Compact(chosen)
}

// freeOf returns what could still be had of an item, in thousandths.
func freeOf(it *class.Item, ledger *class.Ledger) int64 {
	if it.Status != class.Ready || it.Tainted(nil) || ledger.Blocks(it, it.Used) {
		return 0
	}
	return max(0, it.Size()-it.Share(it.Used.Plus(class.Use{Units: it.Due}, 1)))
}
