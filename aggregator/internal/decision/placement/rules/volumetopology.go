package rules

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// This file says which nodes reach a volume, and which volumes a claim could get.

// zoneLabels pairs each deprecated label of a volume's zone or region with the label that replaced it.
var zoneLabels = [][2]string{
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
}

// reaches reports whether a node meets a volume's node affinity, and lies in the zone and region that the volume's labels name.
func reaches(node *model.Node, volume *kubeobject.Volume) bool {
	if volume.NodeAffinity != nil && !volume.NodeAffinity.Match(nodeObject(node.Name, node.Labels)) {
		return false
	}
	return inZoneOf(node, volume)
}

func inZoneOf(node *model.Node, volume *kubeobject.Volume) bool {
	nodeHasZone := false
	matches := true
	for _, pair := range zoneLabels {
		for _, key := range pair {
			own := cmp.Or(node.Labels[key], node.Labels[pair[1]])
			nodeHasZone = nodeHasZone || own != ""
			// A volume in several zones has their names joined by two underscores.
			if zones := volume.Labels[key]; zones != "" && !slices.Contains(strings.Split(zones, "__"), own) {
				matches = false
			}
		}
	}
	// The nodes of a cluster with one zone need no labels.
	return matches || !nodeHasZone
}

// isRestricted reports whether only some nodes may reach a volume.
func isRestricted(volume *kubeobject.Volume) bool {
	return volume.NodeAffinity != nil || zoneOf(volume) != ""
}

func zoneOf(volume *kubeobject.Volume) string {
	for _, pair := range zoneLabels {
		for _, key := range pair {
			if volume.Labels[key] != "" {
				return key + "=" + volume.Labels[key]
			}
		}
	}
	return ""
}

// allowsNode reports whether a class may make volumes for a node.
func allowsNode(class *kubeobject.StorageClass, node *model.Node) bool {
	return len(class.AllowedTopologies) == 0 || slices.ContainsFunc(class.AllowedTopologies, func(term corev1.TopologySelectorTerm) bool {
		for _, requirement := range term.MatchLabelExpressions {
			value, labelled := node.Labels[requirement.Key]
			if !labelled || !slices.Contains(requirement.Values, value) {
				return false
			}
		}
		return len(term.MatchLabelExpressions) > 0
	})
}

// freeVolumes is the existing volumes that an unbound claim could be bound to. Each list has the smallest first.
type freeVolumes struct {
	// onHost has the volumes that only one host reaches, by that host's label. others has the rest.
	onHost map[string][]*kubeobject.Volume
	others []*kubeobject.Volume
}

func freeVolumesFor(claim *podClaim, objects *kubeobject.Store) freeVolumes {
	selector, err := labels.Parse(claim.Selector)
	if err != nil {
		selector = labels.Nothing()
	}
	var suitable []*kubeobject.Volume
	for volume := range kubeobject.List[*kubeobject.Volume](objects, "") {
		if volume.Unavailable || volume.Bytes < claim.Bytes || volume.Block != claim.Block {
			continue
		}
		if volume.Claim == claim.Meta {
			suitable = []*kubeobject.Volume{volume} // A volume that is kept for the claim is the only one that it can get.
			break
		}
		isFree := volume.Claim.Name == "" && volume.StorageClass == claim.className()
		if isFree && hasAccessModes(volume, claim.AccessModes) && selector.Matches(labels.Set(volume.Labels)) {
			suitable = append(suitable, volume)
		}
	}
	slices.SortStableFunc(suitable, bySize)
	free := freeVolumes{onHost: map[string][]*kubeobject.Volume{}}
	for _, volume := range suitable {
		if volume.OnlyOnHost != "" {
			free.onHost[volume.OnlyOnHost] = append(free.onHost[volume.OnlyOnHost], volume)
		} else {
			free.others = append(free.others, volume)
		}
	}
	return free
}

func bySize(a, b *kubeobject.Volume) int { return cmp.Compare(a.Bytes, b.Bytes) }

func hasAccessModes(volume *kubeobject.Volume, wanted []corev1.PersistentVolumeAccessMode) bool {
	return !slices.ContainsFunc(wanted, func(mode corev1.PersistentVolumeAccessMode) bool { return !slices.Contains(volume.AccessModes, mode) })
}

// smallestFor returns the smallest volume that a node reaches and that is not taken, or nil.
func (v freeVolumes) smallestFor(node *model.Node, isTaken func(*kubeobject.Volume) bool) *kubeobject.Volume {
	var smallest *kubeobject.Volume
	for _, list := range [][]*kubeobject.Volume{v.onHost[node.Labels[corev1.LabelHostname]], v.others} {
		at := slices.IndexFunc(list, func(volume *kubeobject.Volume) bool { return !isTaken(volume) && reaches(node, volume) })
		if at >= 0 && (smallest == nil || list[at].Bytes < smallest.Bytes) {
			smallest = list[at]
		}
	}
	return smallest
}

func (v freeVolumes) isEmpty() bool { return len(v.onHost)+len(v.others) == 0 }

// accessibleTopology says which nodes will reach a volume that has yet to be made.
type accessibleTopology struct {
	// keys is the node labels in which those nodes agree. It is empty for a volume that all nodes reach.
	keys []string
	// unknown is set when nothing tells how the driver places its volumes.
	unknown bool
}

// accessibleTopologyOf finds a class's topology keys in its driver's CSINodes, or else in its allowedTopologies.
func accessibleTopologyOf(class *kubeobject.StorageClass, objects *kubeobject.Store) accessibleTopology {
	registered := false
	for node := range kubeobject.List[*kubeobject.CSINode](objects, "") {
		driver, has := node.Drivers[class.Provisioner]
		if len(driver.TopologyKeys) > 0 {
			return accessibleTopology{keys: driver.TopologyKeys}
		}
		registered = registered || has
	}
	var keys []string
	for _, term := range class.AllowedTopologies {
		for _, requirement := range term.MatchLabelExpressions {
			keys = append(keys, requirement.Key)
		}
	}
	if keys != nil {
		return accessibleTopology{keys: keys}
	}
	for volume := range kubeobject.List[*kubeobject.Volume](objects, "") {
		if volume.Driver == class.Provisioner && isRestricted(volume) {
			return accessibleTopology{unknown: true}
		}
	}
	return accessibleTopology{unknown: !registered}
}

// placeOf returns a text that is equal for the nodes that are sure to reach the same volumes.
func (r accessibleTopology) placeOf(node *model.Node) string {
	if r.unknown {
		return node.Name
	}
	var place strings.Builder
	for _, key := range r.keys {
		place.WriteString(node.Labels[key] + " ")
	}
	return place.String()
}
