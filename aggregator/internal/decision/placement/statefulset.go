package placement

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

func isStatefulSet(pod *podInfo) bool {
	return pod.Spec.Update != nil && strings.HasPrefix(pod.Spec.Update.Workload, "StatefulSet/")
}

// ordinalStep starts the pods of some successive ordinals. It first stops an old pod, if it has one.
type ordinalStep struct {
	replicaRange
	// pod has the ordinal's own claims, if any of them exists.
	pod *podInfo
	old []index.PodOnNode
}

// placeStatefulSet starts the missing ordinals from the lowest up, and then replaces the old pods from the highest down. running may be nil.
func (p *planner) placeStatefulSet(ctx context.Context, pod *podInfo, running *runningWorkload, isLast bool) error {
	steps, surplus, changed := p.ordinalSteps(pod, running)
	p.stopOldPods(surplus)
	wanted := 0
	for _, step := range steps {
		wanted += step.count
	}
	started := 0
	for i, step := range steps {
		step.isLast = isLast && i == len(steps)-1
		p.stopOldPods(step.old)
		result, err := p.placeReplicas(ctx, step.pod, step.replicaRange)
		if err != nil {
			return err
		}
		started += result.placed
		if result.placed == step.count {
			continue
		}
		p.reportUpdate(pod, changed, started, wanted-started)
		withoutClaims := pod.withVolumes(slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), isKeptByOrdinal))
		own := demand{pod: step.pod, count: step.count}
		return p.recordUnplaced(ctx, result.scan, wanted-started, own, demand{pod: withoutClaims, count: started + 1})
	}
	p.reportUpdate(pod, changed, started, 0)
	return nil
}

func isKeptByOrdinal(volume model.PodVolume) bool { return volume.KeptByOrdinal }

// ordinalSteps returns the steps in the controller's order, and the pods whose ordinals are no longer wanted.
// changed is running with the pods that the partition protects counted as current.
func (p *planner) ordinalSteps(pod *podInfo, running *runningWorkload) (steps []ordinalStep, surplus []index.PodOnNode, changed *runningWorkload) {
	update := pod.Spec.Update
	changed = &runningWorkload{Update: update}
	exists := map[int]bool{}
	var replacements []ordinalStep
	if running != nil {
		for i, other := range slices.Concat(running.current, running.old) {
			ordinal, err := strconv.Atoi(other.Name[strings.LastIndex(other.Name, "-")+1:])
			replica := ordinal - update.FirstOrdinal
			switch {
			case err != nil || replica < 0 || replica >= pod.Count:
				surplus = append(surplus, other)
				continue
			case i < len(running.current) || replica < update.Partition:
				changed.current = append(changed.current, other)
			default:
				changed.old = append(changed.old, other)
				step := p.stepFor(pod, replica, true)
				step.old = []index.PodOnNode{other}
				replacements = append(replacements, step)
			}
			exists[replica] = true
		}
	}
	for replica := range pod.Count {
		if exists[replica] {
			continue
		}
		step := p.stepFor(pod, replica, false)
		if replica < update.Partition && running != nil && len(running.old) > 0 {
			step.pod = p.withOldTemplate(step.pod, running.old[0].Pod)
		}
		if last := len(steps) - 1; last >= 0 && steps[last].pod == step.pod && steps[last].first+steps[last].count == replica {
			steps[last].count++
		} else {
			steps = append(steps, step)
		}
	}
	slices.SortFunc(replacements, func(a, b ordinalStep) int { return b.first - a.first })
	return append(steps, replacements...), surplus, changed
}

// stepFor returns the step for one replica. Its claims have the names that the controller gives them.
func (p *planner) stepFor(pod *podInfo, replica int, hasRun bool) ordinalStep {
	step := ordinalStep{replicaRange: replicaRange{first: replica, count: 1}, pod: pod}
	volumes := slices.Clone(pod.Spec.Volumes)
	anyExists := false
	for i, volume := range volumes {
		if volume.KeptByOrdinal {
			volumes[i].ClaimName = volume.Name + "-" + replicaName(pod, replica)
			if hasRun {
				volumes[i].Template = nil // The claims exist, even if Headroom was not given them.
			}
			anyExists = anyExists || kubeobject.Get[*kubeobject.VolumeClaim](p.fleet.Objects, pod.Pod.Namespace(), volumes[i].ClaimName) != nil
		}
	}
	if anyExists || hasRun {
		step.pod = pod.withVolumes(volumes)
	}
	return step
}

// withOldTemplate returns the pod of an ordinal below the partition, which the controller makes from the old revision.
func (p *planner) withOldTemplate(pod *podInfo, old *model.Pod) *podInfo {
	template := p.templateOf(old)
	if template == nil {
		return pod
	}
	template = template.withVolumes(pod.Spec.Volumes)
	template.Spec.Update = pod.Spec.Update
	template.Spec.Namespace = pod.Spec.Namespace
	template.Name = pod.Name
	template.position = pod.position
	return template
}
