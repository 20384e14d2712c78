package nodeparts

import (
	"slices"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Change returns the difference between two snapshots. It returns nil if the whole snapshot must be sent,
// because it has two parts that are equal.
func Change(before, after Node) *headroomv1.NodeChange {
	change := &headroomv1.NodeChange{State: after.State, Checksum: after.Checksum()}
	gone := make(map[int64]bool, len(before.Parts))
	for _, part := range before.Parts {
		gone[part.Digest] = true
	}
	for _, part := range after.Parts {
		switch {
		case gone[part.Digest]:
			delete(gone, part.Digest)
		case part.Digest != Digest(part.Kind, part.Body):
			return nil
		case part.Kind == Inventory:
			change.Inventory = part.Body
		case part.Kind == Pod:
			change.Pods = append(change.Pods, part.Body)
		default:
			change.Containers = append(change.Containers, part.Body)
		}
	}
	for _, part := range before.Parts {
		if gone[part.Digest] {
			change.Removed = append(change.Removed, part.Digest)
		}
	}
	return change
}

// Added returns the parts that a change adds.
func Added(change *headroomv1.NodeChange) []Part {
	var parts []Part
	add := func(kind Kind, bodies ...[]byte) {
		parts = slices.Grow(parts, len(bodies))
		for _, body := range bodies {
			parts = append(parts, Part{Kind: kind, Digest: Digest(kind, body), Body: body})
		}
	}
	add(Pod, change.GetPods()...)
	add(Container, change.GetContainers()...)
	if len(change.GetInventory()) > 0 {
		add(Inventory, change.GetInventory())
	}
	return parts
}
