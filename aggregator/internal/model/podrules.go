package model

import (
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// This file has the parts of a PodSpec that refer to other pods and objects. Selectors are in Kubernetes's text form.

// PodAffinityTerm selects pods, and names the node label that groups their nodes.
type PodAffinityTerm struct {
	// LabelSelector is nil for a term that selects no pod.
	LabelSelector *string
	// A selected pod must share the values of MatchLabelKeys with the term's own pod, and differ in those of MismatchLabelKeys.
	MatchLabelKeys, MismatchLabelKeys []string
	// With no Namespaces and no NamespaceSelector, the term selects in the pod's own namespace.
	Namespaces        []string
	NamespaceSelector *string
	TopologyKey       string
	// Weight is 0 for a required term.
	Weight int32
}

// SpreadConstraint is a topology spread constraint.
type SpreadConstraint struct {
	TopologyKey string
	// LabelSelector is nil for a constraint that selects no pod.
	LabelSelector  *string
	MatchLabelKeys []string
	MaxSkew        int32
	MinDomains     int32
	ScheduleAnyway bool
	// IgnoreNodeAffinity and HonorTaints are set when the two node inclusion policies differ from their defaults.
	IgnoreNodeAffinity bool
	HonorTaints        bool
}

// PodVolume is a volume that only some nodes can serve.
type PodVolume struct {
	Name string
	// ClaimName is empty while a pod has yet to get its own claim from Template.
	ClaimName string
	// Template is set for a generic ephemeral volume, and for a StatefulSet's claim template.
	Template *kubeobject.VolumeRequest
	// KeptByOrdinal is set for a StatefulSet's claim, which outlives its pod.
	KeptByOrdinal bool
	// Driver is set only for a CSI volume without a claim.
	Driver string
}

// Update says how a workload's controller replaces the pods that it runs already.
type Update struct {
	// Workload is KIND/NAME.
	Workload string
	// Selector finds the workload's pods, if another controller owns them. Otherwise it is empty.
	Selector string
	Strategy UpdateStrategy
	// MaxSurge and MaxUnavailable are numbers of pods, or percentages of the replicas.
	MaxSurge, MaxUnavailable             int
	SurgeIsPercent, UnavailableIsPercent bool
	// KeepsReplicas is set when a workload that has pods is to keep their number.
	KeepsReplicas bool
	// Parallel is set for a StatefulSet that does not wait for each pod before it starts the next.
	Parallel bool
	// A StatefulSet's pods are numbered from FirstOrdinal. Its first Partition pods are not updated.
	FirstOrdinal, Partition int
	TemplateDigest          TemplateDigest
	// ScalesToZero is set when the workload is to have no replicas.
	ScalesToZero bool
}

// InPods returns the update with its limits as numbers of pods.
func (u Update) InPods(replicas int) *Update {
	const hundred = 100
	if u.SurgeIsPercent {
		u.MaxSurge = (u.MaxSurge*replicas + hundred - 1) / hundred
	}
	if u.UnavailableIsPercent {
		u.MaxUnavailable = u.MaxUnavailable * replicas / hundred
	}
	// Rounding can bring both limits to 0, and the controller then replaces one pod at a time.
	if u.MaxSurge == 0 && u.Strategy == RollingUpdate {
		u.MaxUnavailable = max(1, u.MaxUnavailable)
	}
	u.SurgeIsPercent = false
	u.UnavailableIsPercent = false
	return &u
}

// UpdateStrategy has the names that Kubernetes gives the strategies.
type UpdateStrategy string

const (
	// RollingUpdate replaces a few pods at a time.
	RollingUpdate UpdateStrategy = "RollingUpdate"
	// Recreate stops every old pod before it starts a new one.
	Recreate UpdateStrategy = "Recreate"
	// OnDelete leaves running pods as they are.
	OnDelete UpdateStrategy = "OnDelete"
)

// GeneratedLabelValue stands in for a hash or a UID that a controller will give a workload's pods as a label.
// It differs from workload to workload, and from every value that a running pod has.
func GeneratedLabelValue(workload string) string {
	return fmt.Sprintf("%s%x", generatedPrefix, xxhash.Sum64String(workload))
}

// IsGeneratedLabelValue reports whether a value comes from GeneratedLabelValue.
func IsGeneratedLabelValue(value string) bool { return strings.HasPrefix(value, generatedPrefix) }

const generatedPrefix = "to-be-generated-"
