package rules

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

const (
	waitsForPod = "volumeBindingMode: WaitForFirstConsumer"
	onlyInZoneB = "allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [b]}]}]"
)

// csiClass returns the StorageClass "fast", of the driver "csi".
func csiClass(fields string) string {
	return scenario.Manifest("StorageClass", "fast", "provisioner: csi, "+fields)
}

// csiNode returns the CSINode of the node "n", with the driver "csi".
func csiNode(fields string) string {
	return scenario.Manifest("CSINode", "n", "spec: {drivers: [{name: csi, "+fields+"}]}")
}

func TestVolumeBindingOfBoundClaims(t *testing.T) {
	claim := scenario.BoundClaim("data", "disk")
	inZones := func(zones string) []string {
		return []string{claim, "{kind: PersistentVolume, metadata: {name: disk, labels: {topology.kubernetes.io/zone: " + zones + "}}}"}
	}
	zoned := plainNode.Label(corev1.LabelTopologyZone, "a")
	onFar := []string{claim, scenario.LocalVolume("disk", "far", "1Gi")}
	checkRule(t, VolumeBinding{}, map[string]ruleCase{
		"the volume is on the node": {node: plainNode, pod: withData, objects: []string{claim, scenario.LocalVolume("disk", "n", "1Gi")}, want: nil},
		"the volume is on another node": {
			node:    plainNode,
			pod:     withData,
			objects: onFar,
			want:    VolumeNodeAffinityConflict{Claim: "data", Volume: "disk", Where: "kubernetes.io/hostname=far"},
		},
		"the volume's label names another zone": {
			node:    zoned,
			pod:     withData,
			objects: inZones("b"),
			want:    VolumeNodeAffinityConflict{Claim: "data", Volume: "disk", Where: "topology.kubernetes.io/zone=b"},
		},
		"the volume's label names two zones": {node: zoned, pod: withData, objects: inZones("b__a"), want: nil},
		"a node without zone labels passes":  {node: plainNode, pod: withData, objects: inZones("b"), want: nil},
		"the node's labels are unknown":      {node: plainNode.OnlyReported(), pod: withData, objects: onFar, want: VolumeReachUnknown{}},
	})
}

func TestVolumeBindingToFreeVolumes(t *testing.T) {
	local := func(volumes ...string) []string { return append(volumes, scenario.LocalClass) }
	small := scenario.LocalVolume("small", "n", "10Gi")
	large := scenario.LocalVolume("large", "n", "50Gi")
	withSpec := func(fields string) string { return strings.Replace(small, "spec: {", "spec: {"+fields+", ", 1) }
	pod := plainPod.Ephemeral("data", "local", 10)
	none := NoFreeVolume{Claim: "data", Class: "local", Bytes: 10 * gibibyte}
	checkRule(t, VolumeBinding{}, map[string]ruleCase{
		"the node has a free volume":              {node: plainNode, pod: pod, objects: local(small), want: nil},
		"it is too small":                         {node: plainNode, pod: pod, objects: local(scenario.LocalVolume("tiny", "n", "9Gi")), want: none},
		"it is on another node":                   {node: plainNode, pod: pod, objects: local(scenario.LocalVolume("small", "far", "10Gi")), want: none},
		"it is a block device":                    {node: plainNode, pod: pod, objects: local(withSpec("volumeMode: Block")), want: none},
		"it is kept for another claim":            {node: plainNode, pod: pod, objects: local(withSpec("claimRef: {name: logs}")), want: none},
		"it lacks the access mode":                {node: plainNode, pod: pod, objects: local(strings.Replace(small, "ReadWriteOnce", "ReadOnlyMany", 1)), want: none},
		"an earlier replica has taken it":         {node: plainNode, pod: pod, objects: local(small), earlier: []string{"n"}, want: none},
		"there is one for each replica":           {node: plainNode, pod: pod, objects: local(small, large), earlier: []string{"n"}, want: nil},
		"two claims cannot share one volume":      {node: plainNode, pod: pod.Ephemeral("logs", "local", 1), objects: local(small), want: none},
		"the small claim leaves the large volume": {node: plainNode, pod: pod.Ephemeral("big", "local", 50), objects: local(small, large), want: nil},
		"it lacks the label that the claim selects": {
			node:    plainNode,
			pod:     withData,
			objects: local(small, unboundClaim("storageClassName: local, selector: {matchLabels: {disk: ssd}}")),
			want:    none,
		},
		"replicas that share a claim follow its volume": {
			node:    plainNode,
			others:  nodeList(inZoneB),
			pod:     withData,
			objects: local(small, scenario.LocalVolume("other", "far", "10Gi"), unboundClaim("storageClassName: local")),
			earlier: []string{"far"},
			want:    VolumeNodeAffinityConflict{Claim: "data", Volume: "other", Where: "kubernetes.io/hostname=far"},
		},
		"the files have no volumes": {node: plainNode, pod: pod, objects: local(), fromFiles: true, want: reason.ObjectNotGiven{Kind: "PersistentVolume"}},
		"nodeName bypasses the scheduler, so the claim stays pending": {
			node:    plainNode,
			pod:     pod.With(`node_name: "n"`),
			objects: local(small),
			want:    ClaimWaitsForScheduler{Claim: "data"},
		},
	})
}

func TestVolumeBindingByAProvisioner(t *testing.T) {
	pod := plainPod.Ephemeral("data", "fast", 10)
	withCapacity := func(zone, fields string) []string {
		return []string{
			csiClass(waitsForPod),
			scenario.Manifest("CSIDriver", "csi", "spec: {storageCapacity: true}"),
			scenario.Manifest("CSIStorageCapacity", "pool", "storageClassName: fast, nodeTopology: {matchLabels: {zone: "+zone+"}}, "+fields),
		}
	}
	tooLittle := func(largest int64) TooLittleStorage {
		return TooLittleStorage{Claim: "data", Class: "fast", Bytes: 10 * gibibyte, Largest: largest * gibibyte}
	}
	defaultClass := func(name, created, fields string) string {
		const class = `{kind: StorageClass, provisioner: csi, %s,
  metadata: {name: %s, creationTimestamp: "%s-01-01T00:00:00Z", annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`
		return fmt.Sprintf(class, fields, name, created)
	}
	outside := OutsideAllowedTopologies{Claim: "data", Class: "fast"}
	zonal := []string{csiClass(waitsForPod), csiNode("topologyKeys: [zone]"), unboundClaim("storageClassName: fast")}
	checkRule(t, VolumeBinding{}, map[string]ruleCase{
		"the class has no limits":              {node: inZoneA, pod: pod, objects: []string{csiClass(waitsForPod)}, want: nil},
		"outside allowedTopologies":            {node: inZoneA, pod: pod, objects: []string{csiClass(waitsForPod + ", " + onlyInZoneB)}, want: outside},
		"inside allowedTopologies":             {node: plainNode.Label("zone", "b"), pod: pod, objects: []string{csiClass(waitsForPod + ", " + onlyInZoneB)}, want: nil},
		"Immediate, outside allowedTopologies": {node: inZoneA, pod: pod, objects: []string{csiClass(onlyInZoneB)}, want: outside},
		"the newest default class counts": {
			node:    inZoneA,
			pod:     withData,
			objects: []string{unboundClaim(""), defaultClass("early", "2020", waitsForPod), defaultClass("fast", "2025", onlyInZoneB)},
			want:    outside,
		},
		"the capacity is just enough":     {node: inZoneA, pod: pod, objects: withCapacity("a", "capacity: 10Gi"), want: nil},
		"the capacity is too small":       {node: inZoneA, pod: pod, objects: withCapacity("a", "capacity: 9Gi"), want: tooLittle(9)},
		"the capacity is in another zone": {node: inZoneA, pod: pod, objects: withCapacity("b", "capacity: 1Ti"), want: tooLittle(0)},
		"maximumVolumeSize goes before the capacity": {
			node:    inZoneA,
			pod:     pod,
			objects: withCapacity("a", "capacity: 1Ti, maximumVolumeSize: 5Gi"),
			want:    tooLittle(5),
		},
		"the replicas together exceed the capacity": {
			node:    inZoneA,
			pod:     pod,
			objects: withCapacity("a", "capacity: 15Gi"),
			earlier: []string{"n"},
			want:    CapacityMayRunOut{Claim: "data", Class: "fast"},
		},
		"a shared claim's volume is made in this zone": {
			node:    inZoneA,
			others:  nodeList(neighbour),
			pod:     withData,
			objects: zonal,
			earlier: []string{"neighbour"},
			want:    nil,
		},
		"a shared claim's volume is made in another zone": {
			node:    inZoneA,
			others:  nodeList(inZoneB),
			pod:     withData,
			objects: zonal,
			earlier: []string{"far"},
			want:    VolumeProvisionedElsewhere{Claim: "data", Node: "far"},
		},
	})
}

func TestImmediateClaimMayGetItsVolumeInAnyAllowedZone(t *testing.T) {
	// The nodes are numbered by name: far, n, neighbour.
	eitherZone := []Choice{{Places: []index.Numbers{{1, 2}, {0}}, ByProvisioner: true, Doubt: VolumeNotProvisionedYet{Claim: "data"}}}
	for name, c := range map[string]struct {
		objects []string
		want    []Choice
	}{
		"a zonal driver":            {objects: []string{csiClass(""), csiNode("topologyKeys: [zone]")}, want: eitherZone},
		"a driver without topology": {objects: []string{csiClass(""), csiNode("")}},
		"one allowed zone":          {objects: []string{csiClass(onlyInZoneB)}},
		"WaitForFirstConsumer":      {objects: []string{csiClass(waitsForPod), csiNode("topologyKeys: [zone]")}},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := scenario.Fleet(inZoneA, neighbour, inZoneB)
			scenario.AddObjects(fleet, c.objects...)
			filters := PreFilter(&Cluster{Snapshot: fleet.Snapshot()}, plainPod.Ephemeral("data", "fast", 1).PodSet())
			if diff := cmp.Diff(c.want, filters.Choices()); diff != "" {
				t.Error(diff)
			}
		})
	}
}
