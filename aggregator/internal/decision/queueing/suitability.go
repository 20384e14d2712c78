package queueing

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// mismatch says why the pod sets of a demand cannot use a flavor, whatever quota it has. The result's Kind is 0 if they can.
func (s *flavorSearch) mismatch(d *demand, flavor *kueue.ResourceFlavor) Mismatch {
	labelSources := []string{flavor.Name}
	if !s.onlyOwnLabels {
		labelSources = d.group.Flavors
	}
	isFlavorLabel := func(key string) bool {
		return slices.ContainsFunc(labelSources, func(name string) bool {
			_, hasLabel := s.flavors[name].NodeLabels[key]
			return hasLabel
		})
	}
	for _, i := range d.sets {
		if mismatch := s.topologyMismatch(i, d.group, flavor); mismatch.Kind != 0 {
			return mismatch
		}
		spec := s.PodSets[i].Pod.Spec
		if key := untoleratedTaint(spec, flavor); key != "" {
			return Mismatch{Flavor: flavor.Name, Kind: UntoleratedTaint, Name: key}
		}
		if selectsNodes(s.PodSets[i]) && !selectsLabels(spec, flavor.NodeLabels, isFlavorLabel) {
			return Mismatch{Flavor: flavor.Name, Kind: LabelsNotSelected}
		}
	}
	return Mismatch{}
}

func (c *candidate) topologyMismatch(position int, group kueue.ResourceGroup, flavor *kueue.ResourceFlavor) Mismatch {
	set := c.PodSets[position]
	isTopologyAware := flavor.Topology != ""
	switch {
	case !set.WantsTopology && isTopologyAware && !c.hasOnlyTopologyAwareFlavors():
		return Mismatch{Flavor: flavor.Name, Kind: OnlyTopologyAware}
	case set.WantsTopology && !isTopologyAware && c.requestsAnyOf(position, group):
		return Mismatch{Flavor: flavor.Name, Kind: NotTopologyAware}
	}
	if topology := c.ledger.topology(flavor.Topology); topology != nil {
		for _, level := range set.Levels {
			if topology.Depth(level) == 0 {
				return Mismatch{Flavor: flavor.Name, Kind: LevelMissing, Name: level}
			}
		}
	}
	return Mismatch{}
}

// hasOnlyTopologyAwareFlavors reports whether the queue places all of its workloads, even those that do not ask for it.
func (c *candidate) hasOnlyTopologyAwareFlavors() bool {
	for _, flavor := range c.flavors {
		if flavor.Topology == "" {
			return false
		}
	}
	return true
}

// untoleratedTaint returns the key of a flavor's taint that neither the pod nor the flavor itself tolerates, or "".
func untoleratedTaint(spec *model.PodSpec, flavor *kueue.ResourceFlavor) string {
	tolerations := slices.Concat(spec.Tolerations, flavor.Tolerations)
	for _, taint := range flavor.NodeTaints {
		isHard := taint.Effect != corev1.TaintEffectPreferNoSchedule
		if isHard && !helpers.TolerationsTolerateTaint(logr.Discard(), tolerations, &taint, true) {
			return taint.Key
		}
	}
	return ""
}

func selectsNodes(set PodSet) bool { return len(set.Pod.LabelKeys) > 0 }

// selectsLabels reports whether a pod would accept a node with a flavor's labels. It ignores what the pod asks of other labels.
func selectsLabels(spec *model.PodSpec, nodeLabels map[string]string, isFlavorLabel func(key string) bool) bool {
	relevant := &model.PodSpec{NodeSelector: map[string]string{}}
	for key, value := range spec.NodeSelector {
		if isFlavorLabel(key) {
			relevant.NodeSelector[key] = value
		}
	}
	for _, term := range spec.NodeAffinity {
		isOther := func(r corev1.NodeSelectorRequirement) bool { return !isFlavorLabel(r.Key) }
		expressions := slices.DeleteFunc(slices.Clone(term.MatchExpressions), isOther)
		if len(expressions) == 0 {
			// This term accepts every flavor, and a node needs to match only one term.
			relevant.NodeAffinity = nil
			break
		}
		relevant.NodeAffinity = append(relevant.NodeAffinity, corev1.NodeSelectorTerm{MatchExpressions: expressions})
	}
	// The pod's whole selector has been checked, so this part of it has no error.
	selector, _ := model.NodeSelector(relevant)
	matches, _ := selector.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: nodeLabels}})
	return matches
}

// topology returns the topology of a name, or nil.
func (l *Ledger) topology(name string) *network.Topology {
	for _, topology := range l.topologies {
		if topology.Name == name {
			return topology
		}
	}
	return nil
}

// withFlavor returns an assignment with one more flavor.
func (l *Ledger) withFlavor(a Assignment, flavor *kueue.ResourceFlavor) Assignment {
	a.Flavors = append(a.Flavors, flavor)
	if flavor.Topology == "" {
		return a
	}
	a.Topology = flavor.Topology
	if topology := l.topology(flavor.Topology); topology != nil {
		for _, level := range topology.Levels {
			if level.Label != "" && level.Label != corev1.LabelHostname {
				a.levelLabels = append(a.levelLabels, level.Label)
			}
		}
	}
	return a
}
