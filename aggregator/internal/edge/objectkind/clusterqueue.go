package objectkind

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
)

type clusterQueueSpec struct {
	// Cohort and AdmissionChecks are of v1beta1. In v1beta2, the first is CohortName, and the second is gone.
	Cohort          string   `json:"cohort,omitempty"`
	AdmissionChecks []string `json:"admissionChecks,omitempty"`

	CohortName        string                `json:"cohortName,omitempty"`
	ResourceGroups    []resourceGroup       `json:"resourceGroups,omitempty"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	QueueingStrategy  string                `json:"queueingStrategy,omitempty"`
	StopPolicy        string                `json:"stopPolicy,omitempty"`
	FlavorFungibility struct {
		WhenCanBorrow  string `json:"whenCanBorrow,omitempty"`
		WhenCanPreempt string `json:"whenCanPreempt,omitempty"`
		Preference     string `json:"preference,omitempty"`
	} `json:"flavorFungibility,omitzero"`
	Preemption struct {
		WithinClusterQueue  string `json:"withinClusterQueue,omitempty"`
		ReclaimWithinCohort string `json:"reclaimWithinCohort,omitempty"`
		BorrowWithinCohort  struct {
			Policy string `json:"policy,omitempty"`
		} `json:"borrowWithinCohort,omitzero"`
	} `json:"preemption,omitzero"`
	AdmissionChecksStrategy struct {
		AdmissionChecks []struct {
			Name      string   `json:"name"`
			OnFlavors []string `json:"onFlavors,omitempty"`
		} `json:"admissionChecks,omitempty"`
	} `json:"admissionChecksStrategy,omitzero"`
	AdmissionScope struct {
		AdmissionMode string `json:"admissionMode,omitempty"`
	} `json:"admissionScope,omitzero"`
}

type clusterQueueStatus struct {
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	PendingWorkloads   int32              `json:"pendingWorkloads,omitempty"`
	FairSharing        *struct{}          `json:"fairSharing,omitempty"`
	FlavorsReservation []struct {
		Name      string `json:"name"`
		Resources []struct {
			Name  string            `json:"name"`
			Total resource.Quantity `json:"total"`
		} `json:"resources"`
	} `json:"flavorsReservation,omitempty"`
}

type resourceGroup struct {
	CoveredResources []string `json:"coveredResources"`
	Flavors          []struct {
		Name      string        `json:"name"`
		Resources []flavorQuota `json:"resources"`
	} `json:"flavors"`
}

type flavorQuota struct {
	Name           string             `json:"name"`
	NominalQuota   *resource.Quantity `json:"nominalQuota,omitempty"`
	BorrowingLimit *resource.Quantity `json:"borrowingLimit,omitempty"`
	LendingLimit   *resource.Quantity `json:"lendingLimit,omitempty"`
}

func clusterQueue(object *CustomObject[clusterQueueSpec, clusterQueueStatus]) (kubeobject.Object, error) {
	spec := &object.Spec
	if err := spec.checkChoices(); err != nil {
		return nil, err
	}
	groups, quotas, err := readResourceGroups(spec.ResourceGroups)
	if err != nil {
		return nil, err
	}
	// A queue without a selector admits no namespace's workloads.
	namespaces, err := metav1.LabelSelectorAsSelector(spec.NamespaceSelector)
	if err != nil {
		return nil, fmt.Errorf("spec.namespaceSelector: %w", err)
	}
	fungibility := spec.FlavorFungibility
	queue := &kueue.ClusterQueue{
		Meta:            metaOf(object.ObjectMeta),
		Cohort:          cmp.Or(spec.CohortName, spec.Cohort),
		ResourceGroups:  groups,
		Quotas:          quotas,
		Namespaces:      namespaces,
		StopPolicy:      unlessOff(spec.StopPolicy, "None"),
		StrictFIFO:      spec.QueueingStrategy == "StrictFIFO",
		UsageBasedOrder: spec.AdmissionScope.AdmissionMode == "UsageBasedAdmissionFairSharing",
		Fungibility: kueue.Fungibility{
			TryNextBeforeBorrowing:  fungibility.WhenCanBorrow == "TryNextFlavor",
			PreemptBeforeTryingNext: unlessOff(fungibility.WhenCanPreempt, "TryNextFlavor") != "",
			PreemptBeforeBorrowing:  fungibility.Preference == "PreemptionOverBorrowing",
		},
		Preemption: kueue.Preemption{
			WithinClusterQueue:  unlessOff(spec.Preemption.WithinClusterQueue, "Never"),
			ReclaimWithinCohort: unlessOff(spec.Preemption.ReclaimWithinCohort, "Never"),
			BorrowWithinCohort:  unlessOff(spec.Preemption.BorrowWithinCohort.Policy, "Never"),
		},
		Status: object.Status.read(),
	}
	for _, name := range spec.AdmissionChecks {
		queue.AdmissionChecks = append(queue.AdmissionChecks, kueue.AdmissionCheck{Name: name})
	}
	for _, check := range spec.AdmissionChecksStrategy.AdmissionChecks {
		queue.AdmissionChecks = append(queue.AdmissionChecks, kueue.AdmissionCheck{Name: check.Name, Flavors: check.OnFlavors})
	}
	return queue, nil
}

// checkChoices checks each field that takes one of a few values. Borrow and Preempt are v1beta1's names for MayStopSearch.
func (s *clusterQueueSpec) checkChoices() error {
	fungibility := s.FlavorFungibility
	return cmp.Or(
		checkStopPolicy(s.StopPolicy),
		checkChoice("spec.queueingStrategy", s.QueueingStrategy, "BestEffortFIFO", "StrictFIFO"),
		checkChoice("spec.flavorFungibility.whenCanBorrow", fungibility.WhenCanBorrow, "MayStopSearch", "TryNextFlavor", "Borrow"),
		checkChoice("spec.flavorFungibility.whenCanPreempt", fungibility.WhenCanPreempt, "MayStopSearch", "TryNextFlavor", "Preempt"),
		checkChoice("spec.flavorFungibility.preference", fungibility.Preference, "BorrowingOverPreemption", "PreemptionOverBorrowing"),
		checkChoice("spec.preemption.withinClusterQueue", s.Preemption.WithinClusterQueue, "Never", "LowerPriority", "LowerOrNewerEqualPriority"),
		checkChoice("spec.preemption.reclaimWithinCohort", s.Preemption.ReclaimWithinCohort, "Never", "LowerPriority", "Any"),
		checkChoice("spec.preemption.borrowWithinCohort.policy", s.Preemption.BorrowWithinCohort.Policy, "Never", "LowerPriority"),
	)
}

func (s *clusterQueueStatus) read() kueue.ClusterQueueStatus {
	status := kueue.ClusterQueueStatus{
		Reserved:         kueue.Amounts{},
		PendingWorkloads: int(s.PendingWorkloads),
		FairSharing:      s.FairSharing != nil,
	}
	for _, flavor := range s.FlavorsReservation {
		for _, reserved := range flavor.Resources {
			key := kueue.FlavorResource{Flavor: flavor.Name, Resource: reserved.Name}
			status.Reserved[key] = amount.Of(reserved.Name, reserved.Total)
		}
	}
	active := meta.FindStatusCondition(s.Conditions, "Active")
	if active != nil && active.Status == metav1.ConditionFalse {
		status.InactiveBecause = cmp.Or(active.Message, active.Reason, "it is not active")
	}
	return status
}

// readResourceGroups converts the resource groups of a ClusterQueue or a Cohort.
func readResourceGroups(given []resourceGroup) ([]kueue.ResourceGroup, map[kueue.FlavorResource]kueue.Quota, error) {
	var groups []kueue.ResourceGroup
	quotas := map[kueue.FlavorResource]kueue.Quota{}
	covered := map[string]bool{}
	for i, group := range given {
		for _, name := range group.CoveredResources {
			if covered[name] {
				return nil, nil, fmt.Errorf("spec.resourceGroups[%d].coveredResources: %.80q is covered twice", i, name)
			}
			covered[name] = true
		}
		flavors, err := group.readFlavors(quotas)
		if err != nil {
			return nil, nil, fmt.Errorf("spec.resourceGroups[%d].%w", i, err)
		}
		groups = append(groups, kueue.ResourceGroup{Resources: group.CoveredResources, Flavors: flavors})
	}
	return groups, quotas, nil
}

// readFlavors adds the group's quotas to a map, and returns the names of its flavors.
func (g resourceGroup) readFlavors(into map[kueue.FlavorResource]kueue.Quota) ([]string, error) {
	if len(g.Flavors) == 0 {
		return nil, errors.New("flavors: missing")
	}
	var names []string
	for i, flavor := range g.Flavors {
		if flavor.Name == "" {
			return nil, fmt.Errorf("flavors[%d].name: missing", i)
		}
		if len(flavor.Resources) != len(g.CoveredResources) {
			return nil, fmt.Errorf("flavors[%d].resources: must have one entry for each of coveredResources", i)
		}
		for j, given := range flavor.Resources {
			if !slices.Contains(g.CoveredResources, given.Name) {
				return nil, fmt.Errorf("flavors[%d].resources[%d].name: %.80q is not among coveredResources", i, j, given.Name)
			}
			quota, err := given.read()
			if err != nil {
				return nil, fmt.Errorf("flavors[%d].resources[%d].%w", i, j, err)
			}
			into[kueue.FlavorResource{Flavor: flavor.Name, Resource: given.Name}] = quota
		}
		names = append(names, flavor.Name)
	}
	return names, nil
}

func (q flavorQuota) read() (kueue.Quota, error) {
	isNegative := func(quantity *resource.Quantity) bool { return quantity != nil && quantity.Sign() < 0 }
	switch {
	case q.NominalQuota == nil:
		return kueue.Quota{}, errors.New("nominalQuota: missing")
	case isNegative(q.NominalQuota):
		return kueue.Quota{}, errors.New("nominalQuota: must not be negative")
	case isNegative(q.BorrowingLimit):
		return kueue.Quota{}, errors.New("borrowingLimit: must not be negative")
	case isNegative(q.LendingLimit):
		return kueue.Quota{}, errors.New("lendingLimit: must not be negative")
	}
	quota := kueue.Quota{Nominal: amount.Of(q.Name, *q.NominalQuota)}
	if q.BorrowingLimit != nil {
		quota.BorrowingLimit = new(amount.Of(q.Name, *q.BorrowingLimit))
	}
	if q.LendingLimit != nil {
		quota.LendingLimit = new(amount.Of(q.Name, *q.LendingLimit))
	}
	return quota, nil
}
