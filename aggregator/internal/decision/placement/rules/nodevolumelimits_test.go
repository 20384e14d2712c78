package rules

import (
	"fmt"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
)

func TestNodeVolumeLimits(t *testing.T) {
	limitOf := func(limit int, more ...string) []string {
		return append(more,
			csiNode(fmt.Sprintf("allocatable: {count: %d}", limit)),
			csiClass(waitsForPod),
			scenario.BoundClaim("data", "disk"),
			csiVolume("disk"),
			scenario.BoundClaim("logs", "log-disk"),
			csiVolume("log-disk"),
		)
	}
	withLogs := plainNode.Running(dbPod.Mounts("logs"))
	withScratch := plainPod.Ephemeral("scratch", "fast", 1)
	full := TooManyVolumes{Driver: "csi", Limit: 1, Attached: 1}
	uncertain := VolumeCountUncertain{Driver: "csi"}
	attachment := scenario.Manifest("VolumeAttachment", "left", "spec: {attacher: csi, nodeName: 'n', source: {persistentVolumeName: log-disk}}")
	checkRule(t, NodeVolumeLimits{}, map[string]ruleCase{
		"one more volume reaches the limit":       {node: withLogs, pod: withData, objects: limitOf(2), want: nil},
		"one more volume exceeds it":              {node: withLogs, pod: withData, objects: limitOf(1), want: full},
		"the volume is attached already":          {node: withLogs, pod: plainPod.Mounts("logs"), objects: limitOf(1), want: nil},
		"two pods share one volume":               {node: withLogs.Running(webPod.Mounts("logs")), pod: withData, objects: limitOf(2), want: nil},
		"a volume that has yet to be made counts": {node: withLogs, pod: withScratch, objects: limitOf(1), want: full},
		"each replica has its own volume":         {node: plainNode, pod: withScratch, assumed: []scenario.PodBuilder{withScratch}, objects: limitOf(1), want: full},
		"replicas share a volume":                 {node: plainNode, pod: withData, assumed: []scenario.PodBuilder{withData}, objects: limitOf(1), want: nil},
		"a terminating pod's volume may go in time": {
			node:    plainNode.Running(dbPod.Mounts("logs").Terminating()),
			pod:     withData,
			objects: limitOf(1),
			want:    uncertain,
		},
		"a volume without a pod is still attached": {node: plainNode, pod: withData, objects: limitOf(1, attachment), want: uncertain},
		"a running pod's claim was not given":      {node: plainNode.Running(dbPod.Mounts("other")), pod: withData, objects: limitOf(1), want: uncertain},
		"the node lacks the driver": {
			node: plainNode,
			pod:  withScratch,
			objects: []string{
				csiClass(waitsForPod),
				scenario.Manifest("CSINode", "n", "spec: {}"),
				scenario.Manifest("CSINode", "far", "spec: {drivers: [{name: csi}]}"),
			},
			want: DriverMissing{Driver: "csi"},
		},
	})
}
