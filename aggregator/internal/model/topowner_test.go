package model_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model"
)

func TestTopOwner(t *testing.T) {
	for want, pod := range map[string]model.Pod{
		"Pod/bare":         {Name: "ml/bare"},
		"Deployment/web":   {Workload: "Deployment/web"},
		"CronJob/nightly":  {Workload: "Job/nightly-29985120"},
		"Job/run-20261231": {Workload: "Job/run-20261231"},
		"JobSet/train":     {Workload: "Job/train-workers-0", Labels: map[string]string{"jobset.sigs.k8s.io/jobset-name": "train"}},
		"Notebook/lab":     {Workload: "StatefulSet/lab", Labels: map[string]string{"notebook-name": "lab"}},
		"Rollout/api":      {Workload: "ReplicaSet/api-6f7d", Labels: map[string]string{"rollouts-pod-template-hash": "6f7d"}},
	} {
		if got := pod.TopOwner(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
