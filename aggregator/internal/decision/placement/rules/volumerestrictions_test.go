package rules

import (
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
)

func TestVolumeRestrictions(t *testing.T) {
	withMode := func(mode string, more ...string) []string {
		for _, manifest := range []string{scenario.BoundClaim("data", "disk"), csiVolume("disk")} {
			more = append(more, strings.Replace(manifest, "ReadWriteOnce", mode, 1))
		}
		return more
	}
	user := dbPod.Mounts("data")
	usedOnFar := nodeList(inZoneB.Running(user))
	onePod := withMode("ReadWriteOncePod")
	checkRule(t, VolumeRestrictions{}, map[string]ruleCase{
		"ReadWriteOncePod, unused":           {node: plainNode, pod: withData, objects: onePod, want: nil},
		"ReadWriteOncePod, used on the node": {node: plainNode.Running(user), pod: withData, objects: onePod, want: ClaimInUse{Claim: "data", Pod: "default/db"}},
		"ReadWriteOncePod, used by an earlier replica": {
			node:    plainNode,
			pod:     withData,
			objects: onePod,
			earlier: []string{"n"},
			want:    ClaimInUse{Claim: "data", Pod: "default/p"},
		},
		"ReadWriteOncePod, used by a terminating pod": {
			node:    plainNode.Running(user.Terminating()),
			pod:     withData,
			objects: onePod,
			want:    DependsOnUncertainPod{Rule: "ReadWriteOncePod", Pod: "default/db", Terminating: true},
		},
		"another namespace has a claim of the same name": {node: plainNode.Running(user.Namespace("team")), pod: withData, objects: onePod, want: nil},
		"ReadWriteOnce, used on the node":                {node: plainNode.Running(user), pod: withData, objects: withMode("ReadWriteOnce"), want: nil},
		"ReadWriteOnce, used on another node": {
			node:    plainNode,
			others:  usedOnFar,
			pod:     withData,
			objects: withMode("ReadWriteOnce"),
			want:    AttachedElsewhere{Claim: "data", Pod: "default/db", Node: "far"},
		},
		"ReadWriteOnce, of a driver that attaches nothing": {
			node:    plainNode,
			others:  usedOnFar,
			pod:     withData,
			objects: withMode("ReadWriteOnce", scenario.Manifest("CSIDriver", "csi", "spec: {attachRequired: false}")),
			want:    nil,
		},
		"ReadWriteMany": {node: plainNode, others: usedOnFar, pod: withData, objects: withMode("ReadWriteMany"), want: nil},
	})
}
