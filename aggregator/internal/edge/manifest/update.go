package manifest

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// This file reads how each kind of workload replaces its pods.

// updateOf returns nil for an object without a name, which cannot be one that exists.
func updateOf(kind string, meta metav1.ObjectMeta, strategy model.UpdateStrategy) *headroomv1.WorkloadUpdate {
	if meta.Name == "" {
		return nil
	}
	return &headroomv1.WorkloadUpdate{Workload: kind + "/" + meta.Name, Strategy: string(strategy)}
}

// rollingUpdate is the limits of a rolling update, with the defaults of its kind.
type rollingUpdate struct {
	maxSurge, maxUnavailable intstr.IntOrString
	// path is that of the two fields' parent.
	path string
}

// applyTo sets the limits. update may be nil.
func (r rollingUpdate) applyTo(update *headroomv1.WorkloadUpdate) *Error {
	const hundred = 100
	surge, err := intstr.GetScaledValueFromIntOrPercent(&r.maxSurge, hundred, true)
	if err != nil || surge < 0 {
		return badField(r.path+".maxSurge", "%q is not a number or a percentage from 0 up", clip(r.maxSurge.String()))
	}
	unavailable, err := intstr.GetScaledValueFromIntOrPercent(&r.maxUnavailable, hundred, false)
	if err != nil || unavailable < 0 {
		return badField(r.path+".maxUnavailable", "%q is not a number or a percentage from 0 up", clip(r.maxUnavailable.String()))
	}
	if surge == 0 && unavailable == 0 {
		return badField(r.path+".maxUnavailable", "must not be 0 when maxSurge is 0")
	}
	if update != nil {
		update.MaxSurge = int32(min(surge, maxPods))
		update.MaxUnavailable = int32(min(unavailable, maxPods))
		update.SurgeIsPercent = r.maxSurge.Type == intstr.String
		update.UnavailableIsPercent = r.maxUnavailable.Type == intstr.String
	}
	return nil
}

// setStrategy gives the workload its update. name is the strategy's type as the object has it at a path, and may be empty.
func (w *workload) setStrategy(kind, name, path string, other model.UpdateStrategy) {
	strategy := cmp.Or(model.UpdateStrategy(name), model.RollingUpdate)
	w.update = updateOf(kind, w.meta, strategy)
	w.badStrategy = checkChoice(strategy, path+".type", model.RollingUpdate, other)
}

func (w *workload) setDeploymentStrategy(strategy appsv1.DeploymentStrategy) {
	w.setStrategy("Deployment", string(strategy.Type), "spec.strategy", model.Recreate)
	if strategy.Type == appsv1.RecreateDeploymentStrategyType && strategy.RollingUpdate != nil {
		w.badStrategy = badField("spec.strategy.rollingUpdate", "cannot be set when the type is Recreate")
	}
	limits := deploymentLimits(strategy.RollingUpdate, "spec.strategy.rollingUpdate")
	w.badStrategy = cmp.Or(w.badStrategy, limits.applyTo(w.update))
}

func (w *workload) setDaemonSetStrategy(strategy appsv1.DaemonSetUpdateStrategy) {
	w.setStrategy("DaemonSet", string(strategy.Type), "spec.updateStrategy", model.OnDelete)
	if strategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		return
	}
	given := cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
	limits := rollingUpdate{
		maxSurge:       ptr.Deref(given.MaxSurge, intstr.FromInt32(0)),
		maxUnavailable: ptr.Deref(given.MaxUnavailable, intstr.FromInt32(1)),
		path:           "spec.updateStrategy.rollingUpdate",
	}
	w.badStrategy = cmp.Or(w.badStrategy, limits.applyTo(w.update))
}

func (w *workload) setStatefulSetStrategy(spec *appsv1.StatefulSetSpec) {
	w.setStrategy("StatefulSet", string(spec.UpdateStrategy.Type), "spec.updateStrategy", model.OnDelete)
	if w.update == nil {
		return
	}
	w.update.Parallel = spec.PodManagementPolicy == appsv1.ParallelPodManagement
	if spec.Ordinals != nil {
		w.update.FirstOrdinal = spec.Ordinals.Start
	}
	if spec.UpdateStrategy.RollingUpdate != nil {
		w.update.Partition = ptr.Deref(spec.UpdateStrategy.RollingUpdate.Partition, 0)
	}
	switch {
	case w.update.FirstOrdinal < 0:
		w.badStrategy = badField("spec.ordinals.start", "%d is negative", w.update.FirstOrdinal)
	case w.update.Partition < 0:
		w.badStrategy = badField("spec.updateStrategy.rollingUpdate.partition", "%d is negative", w.update.Partition)
	}
}

// surgeAll starts all of the new pods before it stops an old one.
var surgeAll = rollingUpdate{maxSurge: intstr.FromString("100%"), maxUnavailable: intstr.FromInt32(0)}

// deploymentLimits returns limits with a Deployment's defaults. given may be nil.
func deploymentLimits(given *appsv1.RollingUpdateDeployment, path string) rollingUpdate {
	given = cmp.Or(given, &appsv1.RollingUpdateDeployment{})
	quarter := intstr.FromString("25%")
	return rollingUpdate{
		maxSurge:       ptr.Deref(given.MaxSurge, quarter),
		maxUnavailable: ptr.Deref(given.MaxUnavailable, quarter),
		path:           path,
	}
}
