package model

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Facts is the result of merging a node's sources. Where a report and the Kubernetes API disagree, the API wins.
type Facts struct {
	Object
	// ObjectKnown is set when the node's taints and labels come from a Node object.
	ObjectKnown bool
	Sample      bool
	// NameClash is set while more than one exporter reports under the node's name.
	NameClash bool
	// Kubelet is nil when no source describes a kubelet. Approximate is set when Kubelet is built from NUMATotals.
	Kubelet     *kubelet.Node
	Approximate bool
	Setting     kubelet.Setting
	// Pods lists each pod once, including the held pods. MayHaveMorePods is set when the list may be incomplete.
	Pods            []*Pod
	MayHaveMorePods bool
	// MayHaveEnded counts the pods that are known only from the PodResources list of a kubelet before 1.34. Such
	// a kubelet also lists pods that have ended.
	MayHaveEnded int
	// LowestPriority is the lowest priority among Pods, or the highest possible one if there are none.
	LowestPriority int32
	// Takers has, for each of the node's Places, the pod that has taken the place, or nil.
	Takers []*Pod
	// Devices lists the devices that only this node can use.
	Devices     class.Inventory
	Levels      class.Levels
	CardAmounts []CardAmount
	// KubeletSignature is equal for nodes whose resource managers decide alike. DeviceSignature is equal for nodes with
	// equivalent devices. If Kubelet is nil, DeviceSignature ignores which NUMA nodes the devices are on.
	KubeletSignature, DeviceSignature Signature
	NUMAFree                          kubelet.NUMAFree

	deviceInventory
	// MultiNodeKept is what the node's holds and grants keep of the devices that several nodes reach.
	MultiNodeKept []KeptDevice
	fragmentation fragmentationInputs
	// emptied keeps the result of Emptied.
	emptied atomic.Pointer[Node]
}

// usableReport returns the report to build the kubelet model from. That report may be empty.
func (s Sources) usableReport() (_ *Report, approximate bool, _ []reason.Doubt) {
	report := cmp.Or(s.Report, &Report{})
	isKubernetesNode := s.NodeObject != nil || s.NUMATotals != nil
	if report.Kubelet != nil || !isKubernetesNode {
		return report, false, nil
	}
	// The node has a kubelet that no exporter sees, so only the report's labels and declared resources are of use.
	report = &Report{
		Object:  Object{Labels: report.Object.Labels},
		Devices: slices.DeleteFunc(slices.Clone(report.Devices), hasPCIAddress),
	}
	if s.NUMATotals == nil {
		return report, false, nil
	}
	doubts := s.NUMATotals.fill(report, s)
	return report, true, doubts
}

// merge computes a node's facts from its sources. buildInventory is given the report's devices.
func merge(name string, s Sources, buildInventory func(reported class.Inventory) deviceInventory) *Facts {
	report, approximate, doubts := s.usableReport()
	f := &Facts{
		Object:          report.Object,
		Kubelet:         report.Kubelet,
		Approximate:     approximate,
		MayHaveMorePods: report.PodsHidden,
		ObjectKnown:     s.NodeObject != nil || report.ObjectKnown,
		deviceInventory: buildInventory(report.Devices),
		Setting:         kubelet.Setting{NoKubelet: report.Kubelet == nil && s.NodeObject == nil, StateDoubts: doubts},
	}
	if object := s.NodeObject; object != nil {
		f.Object = *object
		f.KubeletVersion = cmp.Or(object.KubeletVersion, report.Object.KubeletVersion)
		if len(object.Allocatable) == 0 {
			f.Allocatable = report.Object.Allocatable
		}
		if s.Report != nil && !report.ObjectKnown {
			f.Labels = mergeMaps(report.Object.Labels, object.Labels)
		}
	}
	if !f.ObjectKnown {
		f.Labels = mergeMaps(map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}, f.Labels)
	}
	if s.Report != nil && s.Report.hasFailed(SourceNameClash) {
		f.markNameClash()
	}
	f.Sample = f.Labels[SampleLabel] == "true"
	counter := f.countPods(s, report)
	f.LowestPriority = math.MaxInt32
	for _, pod := range f.Pods {
		f.LowestPriority = min(f.LowestPriority, pod.Priority)
	}
	f.Setting.Totals = f.totals()
	f.Setting.KubeletVersion = f.KubeletVersion
	f.Setting.MPSResources = f.mpsResources()
	f.applyGKESharing()
	f.forgetRenamedDevices()
	f.CardAmounts = f.cardAmounts(report.CardAmounts)
	f.noteUndescribedCards()
	unreported := f.unreportedDevices()
	f.Kubelet = f.Kubelet.WithHiddenDevices(unreported)
	counter.applyPendingChanges()
	f.KubeletSignature = SignatureOf(f.Kubelet.Signature(f.Setting))
	f.NUMAFree = f.Kubelet.NUMAFree(f.Setting)
	counter.setDevices(s, unreported)
	return f
}

func hasPCIAddress(item class.Item) bool { return item.Address != "" }

// mergeMaps returns a new map with the entries of base and overrides. overrides wins where both have a key.
func mergeMaps[K comparable, V any](base, overrides map[K]V) map[K]V {
	merged := make(map[K]V, len(base)+len(overrides))
	maps.Copy(merged, base)
	maps.Copy(merged, overrides)
	return merged
}

// markNameClash leaves nothing certain about the machine. Even the size in the
// Node object is dropped, since two kubelets with one name write it in turn.
func (f *Facts) markNameClash() {
	f.NameClash = true
	f.Allocatable = nil
	// With NoKubelet set, advice would assume that all of the node's labels are known.
	f.Setting.NoKubelet = false
	f.Setting.StateDoubts = []reason.Doubt{reason.NameClash{}}
}
