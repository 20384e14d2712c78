package placement

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// When a Deployment's template changes and its replicas grow at once, the controller first scales the old ReplicaSet up.
// This file adds those pods, which take room before the first new pod does.

// extraOldPods returns each number of added old pods that is worth trying. With a surge, new pods may reach the scheduler before them.
func (w *runningWorkload) extraOldPods(replicas int) []int {
	extra := replicas - w.MaxUnavailable - len(w.old)
	isDeployment := strings.HasPrefix(w.Workload, "Deployment/")
	onlyOldPods := len(w.current) == 0 && len(w.old) > 0
	switch {
	case !isDeployment || w.Strategy != model.RollingUpdate || !onlyOldPods || extra <= 0:
		return []int{0}
	case w.MaxSurge > 0:
		return []int{0, extra}
	}
	return []int{extra}
}

// scaleUpOldPods puts up to count copies of an old pod on the fleet. It returns the workload with those that found a place.
func (p *planner) scaleUpOldPods(ctx context.Context, running *runningWorkload, count int) (*runningWorkload, error) {
	if count == 0 {
		return running, nil
	}
	example := running.old[0].Pod
	pod := p.templateOf(example)
	if pod == nil {
		return running, nil
	}
	trial := p.fork()
	trial.NoPreemption = true
	if _, err := trial.placeReplicas(ctx, pod, replicaRange{count: count}); err != nil {
		return nil, err
	}

	scaled := *running
	scaled.old = slices.Clone(running.old)
	for i, placed := range trial.assignments[len(p.assignments):] {
		added := *example
		added.Name = fmt.Sprintf("%s-added-%d", example.Name, i)
		added.UID = ""
		added.Reported = false
		added.Pending = false
		p.addPod(placed.Name, &added)
		scaled.old = append(scaled.old, index.PodOnNode{Pod: &added, Node: placed.Number})
	}
	return &scaled, nil
}
