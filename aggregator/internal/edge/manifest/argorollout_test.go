package manifest

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
)

func rolloutOf(fields string) string {
	return object("argoproj.io/v1alpha1", "Rollout", "replicas: 8, selector: {matchLabels: {app: w}}, template: "+appTemplate+", "+fields)
}

func TestRolloutLimits(t *testing.T) {
	for strategy, want := range map[string][2]int{
		"canary: {steps: []}":                      {2, 2},
		"canary: {maxSurge: 1, maxUnavailable: 0}": {1, 0},
		"canary: {trafficRouting: {istio: {}}}":    {8, 0},
		"blueGreen: {activeService: s}":            {8, 0},
	} {
		update := podspec.Parse(readChecked(t, rolloutOf("strategy: {"+strategy+"}")).Pods[0]).Update.InPods(8)
		if got := [2]int{update.MaxSurge, update.MaxUnavailable}; got != want {
			t.Errorf("%s: got surge and unavailable %v, want %v", strategy, got, want)
		}
	}
}

func TestRolloutOfADeployment(t *testing.T) {
	rollout := object("argoproj.io/v1alpha1", "Rollout", "replicas: 3, workloadRef: {apiVersion: apps/v1, kind: Deployment, name: w}")
	runKindCases(t, map[string]kindCase{
		"given":   {file: documents(rollout, object("apps/v1", "Deployment", "replicas: 2, template: "+appTemplate)), want: []string{"w x3", "w x2"}},
		"missing": {file: rollout, err: "the files lack the Deployment in its spec.workloadRef"},
	})
}
