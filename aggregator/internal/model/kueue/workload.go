package kueue

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// Workload is Kueue's record of some pods that are admitted together.
type Workload struct {
	kubeobject.Meta
	// Owners has the objects that the Workload stands for, each as KIND/NAME. A group of plain pods has several.
	Owners  []string
	Created time.Time
	// Queue names a LocalQueue in the Workload's namespace.
	Queue    string
	Priority int32
	// Deactivated is set by spec.active: false. Kueue does not admit such a Workload.
	Deactivated bool
	PodSets     []PodSet
	Conditions  []metav1.Condition
	// Admission is nil unless the Workload has been given quota.
	Admission *Admission
	// PendingChecks names the admission checks that are not ready.
	PendingChecks []string
}

// Kind implements kubeobject.Object.
func (*Workload) Kind() string { return "Workload" }

// PodSet is some like pods of a Workload.
type PodSet struct {
	Name  string
	Count int
	// MinCount is 0 unless the Workload can be admitted with fewer such pods than Count.
	MinCount int
	Spec     model.EncodedSpec
	Labels   map[string]string
	// Topology is nil unless the pods ask for topology-aware scheduling.
	Topology *TopologyRequest
}

// TopologyRequest is what a pod set asks of topology-aware scheduling. Each level is a node label, or is empty.
type TopologyRequest struct {
	RequiredLevel  string
	PreferredLevel string
	SliceLevel     string
	SliceSize      int
	// Group joins pod sets that get the same flavors and the same topology domain.
	Group string
}

// Admission is the quota that a Workload has been given.
type Admission struct {
	ClusterQueue string
	// Flavors has the flavor of each resource, by the name of the pod set.
	Flavors map[string]map[string]string
	// Usage leaves out the pods that have ended and will not be replaced.
	Usage Amounts
}

// Finished reports whether the Workload has ended.
func (w *Workload) Finished() bool { return meta.IsStatusConditionTrue(w.Conditions, "Finished") }

// HasQuota reports whether the Workload counts against a quota.
func (w *Workload) HasQuota() bool { return w.Admission != nil && !w.Finished() }

// IsPending reports whether the Workload waits in its queue for quota.
func (w *Workload) IsPending() bool { return w.Admission == nil && !w.Deactivated && !w.Finished() }
