package network

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// member takes its labels as "KEY=VALUE KEY=VALUE", and a key alone has the value x.
func member(name, labels string) Member {
	m := Member{Name: name, Labels: map[string]string{}}
	for pair := range strings.FieldsSeq(labels) {
		key, value, valued := strings.Cut(pair, "=")
		m.Labels[key] = value
		if !valued {
			m.Labels[key] = "x"
		}
	}
	return m
}

func detected(members ...Member) (found []string) {
	for _, t := range Detect(members) {
		found = append(found, t.Name+": "+strings.Join(t.LevelNames(), " "))
	}
	return found
}

func TestDetectKnowsEachFamilyFromTheTopDown(t *testing.T) {
	const k, nv, aws, gke = "network.topology.kubernetes.io/", "network.topology.nvidia.com/", "topology.k8s.aws/", "cloud.google.com/gce-topology-"
	for want, labels := range map[string][]string{
		"kubernetes: datacenter spine block accelerator": {k + "datacenter", k + "spine", k + "block", k + "accelerator"},
		"kubernetes: network-zone datacenter block":      {k + "zone", k + "datacenter", k + "block"},
		"topograph: tier-10 tier-1 tier-0":               {"fabric.topograph.run/tier-10", "fabric.topograph.run/tier-1", "fabric.topograph.run/tier-0"},
		"accelerator: domain sub-domain":                 {"accelerator.topograph.run/domain", "accelerator.topograph.run/sub-domain"},
		"nvidia: core spine leaf accelerator":            {nv + "core", nv + "spine", nv + "leaf", nv + "accelerator"},
		"nvidia-tiers: tier-1 tier-0":                    {nv + "tier-1", nv + "tier-0"},
		"aws: layer-1 layer-2 layer-3 ultraserver":       {aws + "network-node-layer-1", aws + "network-node-layer-2", aws + "network-node-layer-3", aws + "ultraserver-id"},
		"gke: block subblock host":                       {gke + "block", gke + "subblock", gke + "host"},
		"oci: block rack":                                {"oci.oraclecloud.com/host.network_block_id", "oci.oraclecloud.com/host.rack_id"},
		"sakkara: rack":                                  {"sakkara.topology.rack"},
		"nvlink: clique":                                 {"nvidia.com/gpu.clique"},
	} {
		m := member("n", strings.Join(labels, " "))
		if diff := cmp.Diff([]string{want + " node", "cluster: node"}, detected(m)); diff != "" {
			t.Error(diff)
			continue
		}
		for i, label := range labels {
			if depth := Detect([]Member{m})[0].Depth(label); depth != i+1 {
				t.Errorf("%s is at depth %d, want %d", label, depth, i+1)
			}
		}
	}
}

func TestDetectPutsRegionsOnTopAndTheWidestFabricFirst(t *testing.T) {
	got := detected(
		member("a", "topology.kubernetes.io/region topology.kubernetes.io/zone nvidia.com/gpu.clique network.topology.kubernetes.io/block"),
		member("b", "nvidia.com/gpu.clique"))
	want := []string{"nvlink: region zone clique node", "kubernetes: region zone block node", "cluster: region zone node"}
	if diff := cmp.Diff(want, got) + cmp.Diff([]string{"cluster: node"}, detected()); diff != "" {
		t.Error(diff)
	}
}
