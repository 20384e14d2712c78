package whatif

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// This file has the pods that a purchase plan must find a place for, and places them.

// DemandSource says why a plan needs room for some pods.
type DemandSource int

// These are the sources. Displaced pods are those of a unit whose loss the plan must survive.
const (
	Displaced DemandSource = iota
	Waiting
	Growing
	Planned
)

// demandItem is some like pods, or one gang.
type demandItem struct {
	source DemandSource
	// name is what a user knows the pods by, and day is when they come, counted from today.
	name string
	day  int
	// step is nil unless the source is Growing. The pods then come in the course of the step.
	step *growthStep
	// spec is nil for a gang.
	spec *model.PodSpec
	gang *workload.Gang
	pods int
}

func podItem(source DemandSource, day int, spec *model.PodSpec, count int) *demandItem {
	return &demandItem{source: source, name: spec.NamespaceOrDefault() + "/" + spec.Name, day: day, spec: spec, pods: count}
}

// itemsOf returns a workload's pods and gangs as they would run if no queue held them back.
// name replaces the pods' own names, unless it is empty.
func itemsOf(w workload.Workload, source DemandSource, day int, name string, objects *kubeobject.Store) []*demandItem {
	var items []*demandItem
	for _, spec := range w.Pods {
		items = append(items, podItem(source, day, withoutQueue(spec, objects), max(1, spec.Count)))
	}
	for _, gang := range w.Gangs {
		copied := *gang
		copied.Workers = withoutQueue(gang.Workers, objects)
		if gang.Group.Name != "" {
			// Two workloads can have groups of the same name.
			copied.Group.Name = name + gang.Group.Name
		}
		item := podItem(source, day, copied.Workers, max(1, gang.Workers.Count))
		if gang.Leader != nil {
			copied.Leader = withoutQueue(gang.Leader, objects)
			item.pods++
		}
		item.spec = nil
		item.gang = &copied
		items = append(items, item)
	}
	for _, item := range items {
		item.name = cmp.Or(name, item.name)
	}
	return items
}

// withoutQueue returns a spec whose pods all start at once, beside any that run already. In place of its queue, the spec gets
// the node labels and the tolerations of the queue's flavors.
func withoutQueue(queued *model.PodSpec, objects *kubeobject.Store) *model.PodSpec {
	spec := *queued
	spec.Queue = nil
	spec.Update = nil
	spec.Elastic = nil
	spec.StartsAfter = nil
	spec.SchedulingGates = nil
	spec.Hold = ""
	for _, flavors := range flavorsFor(queued, objects) {
		var allowed [][]corev1.NodeSelectorRequirement
		for _, flavor := range flavors {
			var requirements []corev1.NodeSelectorRequirement
			for _, key := range slices.Sorted(maps.Keys(flavor.NodeLabels)) {
				requirements = append(requirements, labelIs(key, flavor.NodeLabels[key]))
			}
			allowed = append(allowed, requirements)
			spec.Tolerations = slices.Concat(spec.Tolerations, flavor.Tolerations)
		}
		requireOneOf(&spec, allowed)
	}
	return &spec
}

// flavorsFor returns the flavors of each resource group of a pod's ClusterQueue that covers one of the pod's requests.
func flavorsFor(spec *model.PodSpec, objects *kubeobject.Store) (groups [][]*kueue.ResourceFlavor) {
	if spec.Queue == nil {
		return nil
	}
	local := kubeobject.Get[*kueue.LocalQueue](objects, spec.NamespaceOrDefault(), spec.Queue.Name)
	if local == nil {
		return nil
	}
	queue := kubeobject.Get[*kueue.ClusterQueue](objects, "", local.ClusterQueue)
	if queue == nil {
		return nil
	}
	for _, group := range queue.ResourceGroups {
		isRequested := false
		for _, request := range workload.NewPod("", spec).Requests {
			isRequested = isRequested || slices.Contains(group.Resources, request.Resource)
		}
		var flavors []*kueue.ResourceFlavor
		for _, name := range group.Flavors {
			if flavor := kubeobject.Get[*kueue.ResourceFlavor](objects, "", name); flavor != nil {
				flavors = append(flavors, flavor)
			}
		}
		if isRequested && flavors != nil {
			groups = append(groups, flavors)
		}
	}
	return groups
}

func labelIs(key, value string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
}

// requireOneOf narrows a pod's node affinity to the nodes that meet all requirements of one of some alternatives.
func requireOneOf(spec *model.PodSpec, alternatives [][]corev1.NodeSelectorRequirement) {
	allowsEveryNode := func(requirements []corev1.NodeSelectorRequirement) bool { return len(requirements) == 0 }
	if slices.ContainsFunc(alternatives, allowsEveryNode) {
		return
	}
	terms := spec.NodeAffinity
	if len(terms) == 0 {
		terms = []corev1.NodeSelectorTerm{{}}
	}
	spec.NodeAffinity = nil
	for _, term := range terms {
		for _, requirements := range alternatives {
			narrowed := term
			narrowed.MatchExpressions = slices.Concat(term.MatchExpressions, requirements)
			spec.NodeAffinity = append(spec.NodeAffinity, narrowed)
		}
	}
}

// withoutQuotas returns a fleet in which no ResourceQuota and no default queue limits new pods, since neither is hardware.
func withoutQuotas(fleet placement.Fleet) placement.Fleet {
	objects := fleet.Objects
	for quota := range kubeobject.List[*kubeobject.ResourceQuota](objects, "") {
		fleet.Objects = fleet.Objects.Without(kubeobject.KeyOf(quota))
	}
	for queue := range kubeobject.List[*kueue.LocalQueue](objects, "") {
		fleet.Objects = fleet.Objects.Without(kubeobject.KeyOf(queue))
	}
	return fleet
}

// demand is so many pods of each of some items, in the order in which they are placed.
type demand []demandPart

type demandPart struct {
	*demandItem
	count int
}

func wholeDemand(items ...*demandItem) demand {
	parts := make(demand, len(items))
	for i, item := range items {
		parts[i] = demandPart{demandItem: item, count: item.pods}
	}
	return parts
}

func (d demand) podCount() (pods int) {
	for _, part := range d {
		pods += part.count
	}
	return pods
}

// firstDay returns the day on which the first of some unplaced pods comes, or nil if there are none.
func (d demand) firstDay() *int {
	var first *int
	for _, part := range d {
		if first != nil && part.day >= *first {
			continue
		}
		day := part.day
		if part.step != nil {
			day = part.step.dayRoomRunsOut(d)
		}
		if first == nil || day < *first {
			first = &day
		}
	}
	return first
}

// without returns the pods that are not in another demand.
func (d demand) without(other demand) demand {
	counts := map[*demandItem]int{}
	for _, part := range other {
		counts[part.demandItem] = part.count
	}
	var rest demand
	for _, part := range d {
		part.count -= counts[part.demandItem]
		if part.count > 0 {
			rest = append(rest, part)
		}
	}
	return rest
}

func (d demand) hasGang() bool {
	return slices.ContainsFunc(d, func(part demandPart) bool { return part.gang != nil })
}

// placementResult is the result of placing a demand.
type placementResult struct {
	placements []*placement.Placement
	unplaced   demand
}

// partName returns the name under which a demand's part is placed, and by which its placements are found again.
func partName(index int) string { return "part-" + strconv.Itoa(index) }

// place places a demand on a fleet. base has the claims and the options of the query.
func (d demand) place(ctx context.Context, fleet placement.Fleet, base placement.Query) (placementResult, error) {
	if len(d) == 0 {
		return placementResult{}, ctx.Err()
	}
	query := base
	for i, part := range d {
		name := partName(i)
		if part.gang != nil {
			gang := *part.gang
			gang.Name = name
			query.Gangs = append(query.Gangs, &gang)
			continue
		}
		spec := *part.spec
		spec.Name = name
		spec.Count = part.count
		query.Pods = append(query.Pods, &spec)
	}
	advice, err := advise(ctx, fleet, query)
	if err != nil {
		return placementResult{}, err
	}
	placed := map[string]int{}
	for _, p := range advice.Placements {
		placed[cmp.Or(p.Gang, p.Pod.Spec.Name)]++
	}
	result := placementResult{placements: advice.Placements}
	for i, part := range d {
		count := placed[partName(i)]
		switch {
		case part.gang != nil && count == 0:
			result.unplaced = append(result.unplaced, part)
		case part.gang == nil && !part.spec.EveryNode && count < part.count:
			result.unplaced = append(result.unplaced, demandPart{demandItem: part.demandItem, count: part.count - count})
		}
	}
	return result, nil
}

// selectedNodeLabels returns the keys of the node labels that an item's node selector and required node affinity look at.
func (item *demandItem) selectedNodeLabels() sets.Set[string] {
	spec := item.spec
	if item.gang != nil {
		spec = item.gang.Workers
	}
	keys := sets.KeySet(spec.NodeSelector)
	for _, term := range spec.NodeAffinity {
		for _, requirement := range term.MatchExpressions {
			keys.Insert(requirement.Key)
		}
	}
	return keys
}
