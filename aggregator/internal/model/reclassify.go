package model

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// Reclassified returns the node's facts with its devices matched against other classes. It equals merging
// the node's sources again, and is much quicker. It must copy every field of Facts that merge sets.
func (f *Facts) Reclassified(catalog *class.Catalog) *Facts {
	unreserved := Classify(slices.Clone(f.unreserved), catalog)
	devices := unreserved
	if !isSameSlice(f.Devices, f.unreserved) {
		devices = Classify(slices.Clone(f.Devices), catalog)
	}
	return &Facts{
		Object:           f.Object,
		ObjectKnown:      f.ObjectKnown,
		Sample:           f.Sample,
		NameClash:        f.NameClash,
		Kubelet:          f.Kubelet,
		Approximate:      f.Approximate,
		Setting:          f.Setting,
		Pods:             f.Pods,
		MayHaveMorePods:  f.MayHaveMorePods,
		MayHaveEnded:     f.MayHaveEnded,
		LowestPriority:   f.LowestPriority,
		Takers:           f.Takers,
		Devices:          devices,
		Levels:           devices.Levels(),
		KubeletSignature: f.KubeletSignature,
		DeviceSignature:  SignatureOf(devices.Signature(f.Kubelet != nil)),
		NUMAFree:         f.NUMAFree,
		deviceInventory:  deviceInventory{unreserved: unreserved, catalog: catalog},
		MultiNodeKept:    f.MultiNodeKept,
	}
}

func isSameSlice(a, b class.Inventory) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
}
