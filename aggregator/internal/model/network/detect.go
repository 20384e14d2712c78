package network

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// labelFamily is the topology labels that one tool or cloud provider sets. levels lists them from the top down, as
// "NAME=LABEL".
type labelFamily struct {
	name   string
	levels []string
}

// tiers returns the levels of a family whose labels are numbered from tier-0 at the bottom.
func tiers(prefix string) (levels []string) {
	for tier := MaxLevels - 4; tier >= 0; tier-- {
		levels = append(levels, fmt.Sprintf("tier-%d=%s/tier-%[1]d", tier, prefix))
	}
	return levels
}

// under returns levels whose labels are their names with a prefix.
func under(prefix string, names ...string) (levels []string) {
	for _, name := range names {
		levels = append(levels, name+"="+prefix+name)
	}
	return levels
}

const kubernetesPrefix = "network.topology.kubernetes.io/"

var labelFamilies = []labelFamily{
	// An earlier draft of these labels had a zone of its own, above its datacenter.
	{"kubernetes", slices.Concat(
		[]string{"network-zone=" + kubernetesPrefix + "zone"},
		under(kubernetesPrefix, "datacenter", "spine", "block", "accelerator"),
	)},
	{"topograph", tiers("fabric.topograph.run")},
	{"nvidia", under("network.topology.nvidia.com/", "core", "spine", "leaf", "accelerator")},
	{"nvidia-tiers", tiers("network.topology.nvidia.com")},
	{"aws", append(
		under("topology.k8s.aws/network-node-", "layer-1", "layer-2", "layer-3", "layer-4"),
		"ultraserver=topology.k8s.aws/ultraserver-id",
	)},
	{"gke", under("cloud.google.com/gce-topology-", "block", "subblock", "host")},
	{"oci", []string{"block=oci.oraclecloud.com/host.network_block_id", "rack=oci.oraclecloud.com/host.rack_id"}},
	{"sakkara", []string{"rack=sakkara.topology.rack"}},
	// An NVLink domain need not lie under one switch, so it is a fabric of its own.
	{"accelerator", under("accelerator.topograph.run/", "domain", "sub-domain")},
	{"nvlink", []string{"clique=nvidia.com/gpu.clique"}},
}

var regionAndZone = []string{"region=" + corev1.LabelTopologyRegion, "zone=" + corev1.LabelTopologyZone}

// Detect returns the topologies that the members' labels show, each with only the levels that some node has.
// Topologies with more nodes come first. The last one, "cluster", has at most regions and zones.
func Detect(members []Member) (found []*Topology) {
	labelled := map[string]int{}
	for _, m := range members {
		for key := range maps.Keys(m.Labels) {
			labelled[key]++
		}
	}
	present := func(written []string) (levels []Level, nodes int) {
		for _, level := range written {
			name, label, _ := strings.Cut(level, "=")
			if labelled[label] > 0 {
				levels = append(levels, Level{Name: name, Label: label})
				nodes = max(nodes, labelled[label])
			}
		}
		return levels, nodes
	}
	top, _ := present(regionAndZone)
	topology := func(name string, levels []Level) *Topology {
		nodes := []Level{{Name: NodeLevel, Label: corev1.LabelHostname}}
		return &Topology{Name: name, Detected: true, Levels: slices.Concat(top, levels, nodes)}
	}
	nodeCounts := map[string]int{}
	for _, f := range labelFamilies {
		levels, nodes := present(f.levels)
		if levels != nil {
			found = append(found, topology(f.name, levels))
			nodeCounts[f.name] = nodes
		}
	}
	slices.SortStableFunc(found, func(a, b *Topology) int { return cmp.Compare(nodeCounts[b.Name], nodeCounts[a.Name]) })
	return append(found, topology("cluster", nil))
}
