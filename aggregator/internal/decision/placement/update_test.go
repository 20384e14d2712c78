package placement_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func TestManifestWithoutReplicasKeepsTheirNumber(t *testing.T) {
	const workload = "Deployment/web"
	old := func(name string) scenario.PodBuilder {
		return scenario.Pod(name).CPUs(4).OwnedBy(workload, oldTemplate)
	}
	scaledByAutoscaler := nodeList(nodeA.Running(old("x"), old("y"), old("z")))
	checkAdvice(t, map[string]adviceCase{
		"all three replicas are replaced": {
			nodes:      scaledByAutoscaler,
			pods:       podList(updating(webPod.CPUs(5), workload, `strategy: "Recreate" keeps_replicas: true`)),
			want:       reason.Fits,
			wantPlaces: []string{"web-0 on a", "web-1 on a", "web-2 on a"},
			wantUpdate: "0 kept, 3 replaced, 3 started, 0 waiting",
		},
		"three larger replicas do not fit": {
			nodes:      scaledByAutoscaler,
			pods:       podList(updating(webPod.CPUs(6), workload, `strategy: "Recreate" keeps_replicas: true`)),
			want:       reason.NoFit,
			wantPlaces: []string{"web-0 on a", "web-1 on a"},
			wantUpdate: "0 kept, 3 replaced, 2 started, 1 waiting",
		},
	})
}

func TestStatefulSetWaitsForItsPendingPod(t *testing.T) {
	const workload = "StatefulSet/web"
	stuck := podList(scenario.Pod("web-0").CPUs(99).OwnedBy(workload, oldTemplate))
	checkAdvice(t, map[string]adviceCase{
		"in order": {
			nodes:      nodeList(nodeA),
			waiting:    stuck,
			pods:       podList(updating(webPod.CPUs(1), workload, `strategy: "RollingUpdate"`)),
			want:       reason.MayFail,
			wantPlaces: []string{"web-0 on a"},
			wantReason: reason.UpdateWaitsForPod{Workload: workload, Pod: "default/web-0"},
		},
		"in parallel": {
			nodes:      nodeList(nodeA),
			waiting:    stuck,
			pods:       podList(updating(webPod.CPUs(1), workload, `strategy: "RollingUpdate" parallel: true`)),
			want:       reason.Fits,
			wantPlaces: []string{"web-0 on a"},
		},
	})
}
