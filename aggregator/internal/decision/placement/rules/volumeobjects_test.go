package rules

import (
	"fmt"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

var withData = plainPod.Mounts("data")

// unboundClaim returns the claim "data", which asks for 10 GiB.
func unboundClaim(fields string) string {
	const spec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}, %s}"
	return scenario.Manifest("PersistentVolumeClaim", "data", fmt.Sprintf(spec, fields))
}

// csiVolume returns a ReadWriteOnce volume of the driver "csi".
func csiVolume(name string) string {
	return scenario.Manifest("PersistentVolume", name, "spec: {accessModes: [ReadWriteOnce], csi: {driver: csi, volumeHandle: "+name+"}}")
}

func TestVolumeObjects(t *testing.T) {
	bound := scenario.BoundClaim("data", "disk")
	checkRule(t, VolumeObjects{}, map[string]ruleCase{
		"the claim and its volume exist": {node: plainNode, pod: withData, objects: []string{bound, csiVolume("disk")}, want: nil},
		"a watched cluster lacks the claim": {
			node: plainNode,
			pod:  withData,
			want: reason.ObjectDoesNotExist{Kind: "PersistentVolumeClaim", Namespace: "default", Name: "data"},
		},
		"the files lack the claim": {
			node:      plainNode,
			pod:       withData,
			fromFiles: true,
			want:      reason.ObjectNotGiven{Kind: "PersistentVolumeClaim", Namespace: "default", Name: "data"},
		},
		"the volume is missing": {
			node:    plainNode,
			pod:     withData,
			objects: []string{bound},
			want:    reason.ObjectDoesNotExist{Kind: "PersistentVolume", Name: "disk"},
		},
		"the class is missing": {
			node: plainNode,
			pod:  plainPod.Ephemeral("scratch", "fast", 1),
			want: reason.ObjectDoesNotExist{Kind: "StorageClass", Name: "fast"},
		},
		"a class name of volumes that are made by hand needs no StorageClass": {
			node:    plainNode,
			pod:     withData,
			objects: []string{unboundClaim("storageClassName: local"), scenario.LocalVolume("disk", "n", "10Gi")},
			want:    nil,
		},
		"the files do not tell whether there is a default class": {
			node:      plainNode,
			pod:       withData,
			objects:   []string{unboundClaim("")},
			fromFiles: true,
			want:      reason.ObjectNotGiven{Kind: "StorageClass"},
		},
		"the claim is being deleted": {
			node:    plainNode,
			pod:     withData,
			objects: []string{`{kind: PersistentVolumeClaim, metadata: {name: data, deletionTimestamp: "2026-01-01T00:00:00Z"}}`},
			want:    ClaimUnusable{Claim: "data"},
		},
		"the volume is bound to another claim": {
			node:    plainNode,
			pod:     withData,
			objects: []string{bound, scenario.Manifest("PersistentVolume", "disk", "spec: {claimRef: {namespace: default, name: logs}}")},
			want:    VolumeOfAnotherClaim{Claim: "data", Volume: "disk", Other: "logs"},
		},
	})
}
