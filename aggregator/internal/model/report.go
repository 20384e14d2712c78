package model

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

// These are the limits for one node.
const (
	MaxSnapshotBytes = 16 << 20
	MaxPods          = 2000
	MaxCPUs          = 4096
	MaxDevices       = 16384
	MaxNameBytes     = 253
	MaxNUMANodes     = 1024
	// MaxHostContainers is the limit for containers outside Kubernetes.
	MaxHostContainers = 4096
)

// Report is what an exporter has told of its node. It is immutable.
type Report struct {
	Name string
	// Original is what the report was built from. It is nil in a report that is made up.
	Original Original
	// Object has the labels and what is allocatable. ObjectKnown is set when the exporter has read the Node object too.
	Object      Object
	ObjectKnown bool
	// Kubelet is nil on a host that runs no kubelet.
	Kubelet *kubelet.Node
	Pods    []*Pod
	// PodsHidden is set while a failed source may be hiding some of the kubelet's pods.
	PodsHidden    bool
	Devices       class.Inventory
	CardAmounts   []CardAmount
	CPUs          CPUCounts
	NUMANodes     int
	MemoryBytes   int64
	FailedSources []FailedSource
}

// Original is an exporter's snapshot in the form in which it is stored. Only the edge can read it.
type Original interface {
	// Checksum is equal for equal snapshots.
	Checksum() int64
}

// CPUCounts is how many of a machine's online CPUs are in each state.
type CPUCounts struct{ Reserved, Exclusive, Pooled, Shared, Unknown int }

// FailedSource is a source of facts that an exporter could not read.
type FailedSource struct{ Name, Error string }

// A placeholder report has one of these as its only source.
const (
	// SourceSetAside marks the placeholder for a report that no machine could have given.
	SourceSetAside = "snapshot"
	// SourceNameClash marks the placeholder for a node whose name several exporters report under.
	SourceNameClash = "node_name"
)

// CheckName returns an error for a node name that cannot be used in a route, a table or the store.
func CheckName(name string) error {
	isForbidden := func(r rune) bool { return r == '/' || unicode.IsControl(r) }
	if name == "" || len(name) > MaxNameBytes || strings.ContainsFunc(name, isForbidden) {
		return fmt.Errorf("node name %.60q must be 1 to %d bytes, without slashes or control characters", name, MaxNameBytes)
	}
	return nil
}

// IsValid reports whether the report is an exporter's own, and not a placeholder.
func (r *Report) IsValid() bool { return !r.hasFailed(SourceNameClash) && !r.hasFailed(SourceSetAside) }

func (r *Report) hasFailed(source string) bool {
	return slices.ContainsFunc(r.FailedSources, func(failed FailedSource) bool { return failed.Name == source })
}

// Accounted returns the report's pods as NAMESPACE/NAME. whole is set if the list is complete and every pod is admitted.
func (r *Report) Accounted() (pods []string, whole bool) {
	for _, pod := range r.Pods {
		pods = append(pods, pod.Name)
	}
	listComplete := r.Kubelet != nil && !r.PodsHidden
	anyPending := slices.ContainsFunc(r.Pods, func(p *Pod) bool { return p.Pending })
	return pods, listComplete && !anyPending
}

// mayListEndedPods reports whether PodResources may go on listing a pod that has
// finished or was rejected, as it does before Kubernetes 1.34.
func (r *Report) mayListEndedPods(kubeletVersion string) bool {
	if policy := r.Kubelet.Policy(); policy != nil {
		if listsOnlyActive, set := policy.FeatureGates[kubelet.ActivePodsGate]; set {
			return !listsOnlyActive
		}
	}
	return kubelet.MinorVersion(kubeletVersion) < 34
}
