package availability

import (
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Omissions says what the counts of the classes leave out.
type Omissions struct {
	// WatchLost is set while the cluster is not watched, so that the counts lack its latest changes.
	WatchLost error
	// NodesNotInFleet counts the nodes that have ResourceSlices and are not in the fleet.
	NodesNotInFleet int
	// FailingNodes has the nodes whose exporters cannot read a source, and so may not see every device or owner.
	FailingNodes []string
	// AssumedEmpty has the nodes with devices that were read from files, and of which no pod is known.
	AssumedEmpty []string
	// SelectorFailures has one entry for each class whose selector fails on a device.
	SelectorFailures []SelectorFailure
}

// FindOmissions returns the omissions of a fleet.
func FindOmissions(snapshot cache.Snapshot) Omissions {
	omissions := Omissions{NodesNotInFleet: snapshot.SlicesWithoutNode}
	for node := range snapshot.From("") {
		switch {
		case node.Report != nil && len(node.Report.FailedSources) > 0:
			omissions.FailingNodes = append(omissions.FailingNodes, node.Name)
		case node.IsAssumedEmpty() && len(node.Devices) > 0:
			omissions.AssumedEmpty = append(omissions.AssumedEmpty, node.Name)
		}
	}

	listed := map[*class.Class]bool{}
	seen := map[*class.Membership]bool{}
	for _, item := range snapshot.Items() {
		if seen[item.Membership] {
			continue
		}
		seen[item.Membership] = true
		for _, member := range item.Classes {
			if member.Match != class.Failed || listed[member.Class] {
				continue
			}
			listed[member.Class] = true
			_, err := member.Class.Match(item.Device)
			failure := SelectorFailure{Class: member.Class, Device: item.Device, Err: err}
			omissions.SelectorFailures = append(omissions.SelectorFailures, failure)
		}
	}
	return omissions
}
