package model

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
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
	// Takers has, for each of the node's Places, the pod that has taken the place, or nil.
	Takers []*Pod
	// Devices lists the devices that only this node can use.
	Devices class.Inventory
	Levels  class.Levels
	// KubeletSignature is equal for nodes whose resource managers decide alike. DeviceSignature is equal for nodes with
	// equivalent devices. If Kubelet is nil, DeviceSignature ignores which NUMA nodes the devices are on.
	KubeletSignature, DeviceSignature unique.Handle[string]
	NUMAFree                          kubelet.NUMAFree

	deviceInventory
	// MultiNodeKept is what the node's holds and grants keep of the devices that several nodes reach.
	MultiNodeKept []KeptDevice
	fragmentation fragmentationInputs
	// emptied keeps the result of Emptied.
	emptied atomic.Pointer[Node]
}

// usableReport returns the report to build the kubelet model from. That report may be empty.
func (s Sources) usableReport() (_ *Report, approximate bool, _ []kubelet.Doubt) {
	report := cmp.Or(s.Report, &Report{})
	isKubernetesNode := s.NodeObject != nil || s.NUMATotals != nil
	if report.kubelet != nil || !isKubernetesNode {
		return report, false, nil
	}
	// The node has a kubelet that no exporter sees, so only the report's labels and declared resources are of use.
	report = &Report{
		object:  Object{Labels: report.object.Labels},
		devices: slices.DeleteFunc(slices.Clone(report.devices), hasPCIAddress),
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
		Object:          report.object,
		Kubelet:         report.kubelet,
		Approximate:     approximate,
		MayHaveMorePods: report.podsHidden,
		ObjectKnown:     s.NodeObject != nil || report.objectKnown,
		deviceInventory: buildInventory(report.devices),
		Setting:         kubelet.Setting{NoKubelet: report.kubelet == nil && s.NodeObject == nil, StateDoubts: doubts},
	}
	if object := s.NodeObject; object != nil {
		f.Object = *object
		f.KubeletVersion = cmp.Or(object.KubeletVersion, report.object.KubeletVersion)
		if len(object.Allocatable) == 0 {
			f.Allocatable = report.object.Allocatable
		}
		if s.Report != nil && !report.objectKnown {
			f.Labels = mergeMaps(report.object.Labels, object.Labels)
		}
	}
	if !f.ObjectKnown {
		f.Labels = mergeMaps(map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}, f.Labels)
	}
	if s.Report != nil && s.Report.isStandIn() {
		f.markNameClash()
	}
	f.Sample = f.Labels[SampleLabel] == "true"
	counter := f.countPods(s, report)
	f.Setting.Totals = f.totals()
	f.Setting.KubeletVersion = f.KubeletVersion
	f.Setting.MPSResources = f.mpsResources()
	counter.applyPendingChanges()
	f.KubeletSignature = unique.Make(f.Kubelet.Signature(f.Setting))
	f.NUMAFree = f.Kubelet.NUMAFree(f.Setting)
	counter.setDevices(s)
	return f
}

func hasPCIAddress(item class.Item) bool { return item.Address != "" }

// mergeMaps returns a new map with the entries of base and overrides. overrides wins where both have a key.
func mergeMaps(base, overrides map[string]string) map[string]string {
	merged := make(map[string]string, len(base)+len(overrides))
	maps.Copy(merged, base)
	maps.Copy(merged, overrides)
	return merged
}
