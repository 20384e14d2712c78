package message

import (
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/past"
	"github.com/headroom/headroom/aggregator/internal/service/pending"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// The edge converts these enumerations by number.
func TestEnumerationsHaveTheNumbersOfTheAPI(t *testing.T) {
	checked := map[protoreflect.EnumDescriptor]int{}
	for _, pair := range []struct {
		own int
		api protoreflect.Enum
	}{
		{int(reason.DoubtRandomDeviceChoice), headroomv1.DoubtCause_DOUBT_CAUSE_RANDOM_DEVICE_CHOICE},
		{int(reason.DoubtStaleReport), headroomv1.DoubtCause_DOUBT_CAUSE_STALE_REPORT},
		{int(reason.DoubtPolicyUnknown), headroomv1.DoubtCause_DOUBT_CAUSE_POLICY_UNKNOWN},
		{int(reason.DoubtStateUnknown), headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN},
		{int(reason.DoubtNotModelled), headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED},
		{int(reason.DoubtSearchBudget), headroomv1.DoubtCause_DOUBT_CAUSE_SEARCH_BUDGET},
		{int(reason.DoubtNoKubelet), headroomv1.DoubtCause_DOUBT_CAUSE_NO_KUBELET},
		{int(reason.DoubtSchedulerDisagrees), headroomv1.DoubtCause_DOUBT_CAUSE_SCHEDULER_DISAGREES},
		{int(reason.DoubtUnsuitableDevices), headroomv1.DoubtCause_DOUBT_CAUSE_UNSUITABLE_DEVICES},
		{int(reason.DoubtSelectorError), headroomv1.DoubtCause_DOUBT_CAUSE_SELECTOR_ERROR},
		{int(reason.DoubtPodsInFlight), headroomv1.DoubtCause_DOUBT_CAUSE_PODS_IN_FLIGHT},
		{int(reason.DoubtRuleNotEvaluated), headroomv1.DoubtCause_DOUBT_CAUSE_RULE_NOT_EVALUATED},
		{int(reason.DoubtWorkloadSkipped), headroomv1.DoubtCause_DOUBT_CAUSE_WORKLOAD_SKIPPED},
		{int(reason.RefusedNodeTotals), headroomv1.RejectionCause_REJECTION_CAUSE_NODE_TOTALS},
		{int(reason.RefusedNUMAFragmented), headroomv1.RejectionCause_REJECTION_CAUSE_NUMA_FRAGMENTED},
		{int(reason.RefusedNUMAMismatch), headroomv1.RejectionCause_REJECTION_CAUSE_NUMA_MISMATCH},
		{int(reason.RefusedPartialCores), headroomv1.RejectionCause_REJECTION_CAUSE_PARTIAL_CORES},
		{int(reason.RefusedExhausted), headroomv1.RejectionCause_REJECTION_CAUSE_EXHAUSTED},
		{int(reason.RefusedMemoryPinning), headroomv1.RejectionCause_REJECTION_CAUSE_MEMORY_PINNING},
		{int(reason.RefusedAlignmentDemand), headroomv1.RejectionCause_REJECTION_CAUSE_ALIGNMENT_DEMAND},
		{int(reason.RefusedNodeSelector), headroomv1.RejectionCause_REJECTION_CAUSE_NODE_SELECTOR},
		{int(reason.RefusedTaint), headroomv1.RejectionCause_REJECTION_CAUSE_TAINT},
		{int(reason.RefusedHostPort), headroomv1.RejectionCause_REJECTION_CAUSE_HOST_PORT},
		{int(reason.RefusedCordoned), headroomv1.RejectionCause_REJECTION_CAUSE_CORDONED},
		{int(reason.RefusedNotReady), headroomv1.RejectionCause_REJECTION_CAUSE_NOT_READY},
		{int(reason.RefusedUnknownNode), headroomv1.RejectionCause_REJECTION_CAUSE_UNKNOWN_NODE},
		{int(reason.RefusedNoKubelet), headroomv1.RejectionCause_REJECTION_CAUSE_NO_KUBELET},
		{int(reason.RefusedClassExhausted), headroomv1.RejectionCause_REJECTION_CAUSE_CLASS_EXHAUSTED},
		{int(reason.RefusedDeviceConstraint), headroomv1.RejectionCause_REJECTION_CAUSE_DEVICE_CONSTRAINT},
		{int(reason.RefusedClaimElsewhere), headroomv1.RejectionCause_REJECTION_CAUSE_CLAIM_ELSEWHERE},
		{int(reason.Blocks), headroomv1.DrainEffect_DRAIN_EFFECT_BLOCKS},
		{int(reason.Loses), headroomv1.DrainEffect_DRAIN_EFFECT_LOSES},
		{int(reason.Doubtful), headroomv1.DrainEffect_DRAIN_EFFECT_MAY_FAIL},
		{int(reason.Accepted), headroomv1.DrainEffect_DRAIN_EFFECT_NOTE},
		{int(reason.BudgetExhausted), headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_BUDGET_EXHAUSTED},
		{int(reason.BudgetWaits), headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_BUDGET_WAITS},
		{int(reason.SeveralBudgets), headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_SEVERAL_BUDGETS},
		{int(reason.BudgetsUnknown), headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_BUDGETS_UNKNOWN},
		{int(reason.ProtectedByAnnotation), headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_PROTECTED},
		{int(reason.NotReplaced), headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_NO_CONTROLLER},
		{int(reason.LocalStorage), headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_LOCAL_STORAGE},
		{int(reason.GangStops), headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_GANG_STOPS},
		{int(reason.NoPlace), headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_NO_PLACE},
		{int(reason.MayNotStart), headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_MAY_NOT_START},
		{int(reason.PodObjectMissing), headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_NO_POD_OBJECT},
		{int(reason.PodsUnknown), headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_PODS_UNKNOWN},
		{int(reason.HoldLosesPlace), headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_HOLD_LOSES_PLACE},
		{int(reason.WaitsForNodeDeletion), headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_WAITS_FOR_NODE_DELETION},
		{int(reason.DoubtPreemption), headroomv1.DoubtCause_DOUBT_CAUSE_PREEMPTION},
		{int(reason.DoubtObjectMissing), headroomv1.DoubtCause_DOUBT_CAUSE_OBJECT_MISSING},
		{int(reason.DoubtVolume), headroomv1.DoubtCause_DOUBT_CAUSE_VOLUME},
		{int(reason.DoubtSchedulingGated), headroomv1.DoubtCause_DOUBT_CAUSE_SCHEDULING_GATED},
		{int(reason.DoubtClusterChoice), headroomv1.DoubtCause_DOUBT_CAUSE_CLUSTER_CHOICE},
		{int(reason.RefusedAdmission), headroomv1.RejectionCause_REJECTION_CAUSE_ADMISSION},
		{int(reason.RefusedQuota), headroomv1.RejectionCause_REJECTION_CAUSE_QUOTA},
		{int(reason.RefusedObjectMissing), headroomv1.RejectionCause_REJECTION_CAUSE_OBJECT_MISSING},
		{int(reason.RefusedPodAffinity), headroomv1.RejectionCause_REJECTION_CAUSE_POD_AFFINITY},
		{int(reason.RefusedPodAntiAffinity), headroomv1.RejectionCause_REJECTION_CAUSE_POD_ANTI_AFFINITY},
		{int(reason.RefusedTopologySpread), headroomv1.RejectionCause_REJECTION_CAUSE_TOPOLOGY_SPREAD},
		{int(reason.RefusedVolume), headroomv1.RejectionCause_REJECTION_CAUSE_VOLUME},
		{int(reason.Fits), headroomv1.Verdict_VERDICT_FITS},
		{int(reason.NoFit), headroomv1.Verdict_VERDICT_NO_FIT},
		{int(reason.MayFail), headroomv1.Verdict_VERDICT_MAY_FAIL},
		{int(placement.BasisKubelet), headroomv1.Basis_BASIS_KUBELET},
		{int(placement.BasisNUMATotals), headroomv1.Basis_BASIS_NUMA_TOTALS},
		{int(placement.BasisTotals), headroomv1.Basis_BASIS_TOTALS},
		{int(placement.GateQueue), headroomv1.RefusedBy_REFUSED_BY_QUEUE},
		{int(placement.GateAPIServer), headroomv1.RefusedBy_REFUSED_BY_API_SERVER},
		{int(placement.GateScheduler), headroomv1.RefusedBy_REFUSED_BY_SCHEDULER},
		{int(placement.GateKubelet), headroomv1.RefusedBy_REFUSED_BY_KUBELET},
		{int(past.AllKnown), headroomv1.HistoryCoverage_HISTORY_COVERAGE_COMPLETE},
		{int(past.PartlyKnown), headroomv1.HistoryCoverage_HISTORY_COVERAGE_PARTIAL},
		{int(past.NothingKnown), headroomv1.HistoryCoverage_HISTORY_COVERAGE_NONE},
		{int(pending.NoPlace), headroomv1.PendingCause_PENDING_CAUSE_NO_PLACE},
		{int(pending.KubeletsReject), headroomv1.PendingCause_PENDING_CAUSE_KUBELETS_REJECT},
		{int(pending.Quota), headroomv1.PendingCause_PENDING_CAUSE_QUOTA},
		{int(pending.EarlierWorkload), headroomv1.PendingCause_PENDING_CAUSE_EARLIER_WORKLOAD},
		{int(pending.AdmissionCheck), headroomv1.PendingCause_PENDING_CAUSE_ADMISSION_CHECK},
		{int(pending.Inadmissible), headroomv1.PendingCause_PENDING_CAUSE_INADMISSIBLE},
		{int(pending.Preemption), headroomv1.PendingCause_PENDING_CAUSE_PREEMPTION},
		{int(pending.Gated), headroomv1.PendingCause_PENDING_CAUSE_GATED},
		{int(pending.Suspended), headroomv1.PendingCause_PENDING_CAUSE_SUSPENDED},
		{int(pending.WouldStart), headroomv1.PendingCause_PENDING_CAUSE_WOULD_START},
		{int(pending.Undecided), headroomv1.PendingCause_PENDING_CAUSE_UNDECIDED},
		{int(model.Terminating), headroomv1.PodFate_POD_FATE_TERMINATING},
		{int(model.Ended), headroomv1.PodFate_POD_FATE_ENDED},
		{int(model.Rejected), headroomv1.PodFate_POD_FATE_REJECTED},
	} {
		if pair.own != int(pair.api.Number()) {
			t.Errorf("%v is %d in the API and %d in the model", pair.api, pair.api.Number(), pair.own)
		}
		checked[pair.api.Descriptor()]++
	}
	for enum, count := range checked {
		if specified := enum.Values().Len() - 1; count != specified {
			t.Errorf("%s has %d values, and this test lists %d", enum.Name(), specified, count)
		}
	}
}
