package whatif

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/admission"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// moveRules says which pods a plan must leave alone, wherever there may be room for them.
type moveRules struct {
	objects     *kubeobject.Store
	gangs       runningGangs
	permissions Permissions
	// maxPriority is the highest priority that a pod may have to be stopped.
	maxPriority int32
	// maxStopped is the most pods that a plan may stop.
	maxStopped int
}

// newMoveRules returns the rules for moves in favour of a new pod, which gets its priority as it would from the API server.
func newMoveRules(fleet placement.Fleet, newcomer *model.PodSpec, maxStopped int, permissions Permissions) (*moveRules, error) {
	admitted, err := admission.Admit(newcomer, fleet.Objects)
	if err != nil {
		return nil, badInputError{err}
	}
	r := &moveRules{
		objects:     fleet.Objects,
		gangs:       gangsOf(fleet.Snapshot),
		permissions: permissions,
		maxPriority: ptr.Deref(admitted.Pod.Spec.Priority, 0),
		maxStopped:  maxStopped,
	}
	if permissions.has(MayMoveHigherPriority) {
		r.maxPriority = math.MaxInt32
	}
	return r, nil
}

// whyStays returns the reason why a pod must not be evicted, or 0 if it may be. Evicting a gang's pod stops the whole gang.
func (r *moveRules) whyStays(pod runningPod) reason.Immovable {
	if because := r.whyNotStopped(pod); because != 0 {
		return because
	}
	members := r.gangs.membersWith(pod.Pod)
	if len(members) > r.maxStopped {
		return reason.GangTooLarge
	}
	for _, member := range members {
		if r.whyNotStopped(member) != 0 {
			return reason.GangMustStay
		}
	}
	if members != nil && !countEvictions(members, r.objects).areAllowed() {
		return reason.OverBudget
	}
	return 0
}

// whyNotStopped returns the reason why one pod must not be stopped, or 0 if it may be.
func (r *moveRules) whyNotStopped(pod runningPod) reason.Immovable {
	switch {
	case pod.BelongsToNode():
		return reason.DaemonOrStatic
	case !pod.Disruption.Known:
		return reason.NoPodObject
	case pod.Workload == "":
		return reason.NoController
	case pod.Disruption.ProtectedBy != "" || pod.node.ProtectedBy != "":
		return reason.Protected
	case pod.Priority > r.maxPriority:
		return reason.HigherPriority
	case pod.Disruption.HasLocalData && !r.permissions.has(MayDeleteLocalData):
		return reason.HasLocalData
	}
	budgets := budgetsForEviction(pod.Pod, r.objects)
	// The API server refuses to evict a pod that has two budgets.
	if len(budgets) > 1 || len(budgets) == 1 && budgets[0].Allowed < 1 {
		return reason.OverBudget
	}
	return 0
}

// budgetsAllow reports whether the disruption budgets allow evicting some pods, and stopping their gangs.
func (r *moveRules) budgetsAllow(evicted []runningPod) bool {
	return countEvictions(r.gangs.stoppedWith(evicted), r.objects).areAllowed()
}

// highestPriority returns the highest priority among some pods, of which there must be at least one.
func highestPriority(pods []runningPod) int32 {
	return slices.MaxFunc(pods, func(a, b runningPod) int { return cmp.Compare(a.Priority, b.Priority) }).Priority
}

// stayWarnings counts the pods that cannot be moved, by reason. It ignores the pods whose reason is 0.
func stayWarnings(reasons map[*model.Pod]reason.Immovable) (warnings []reason.Warning) {
	counts := map[reason.Immovable]int{}
	for _, because := range reasons {
		counts[because]++
	}
	delete(counts, 0)
	for _, because := range slices.Sorted(maps.Keys(counts)) {
		warnings = append(warnings, reason.PodsStay{Pods: counts[because], Because: because})
	}
	return warnings
}
