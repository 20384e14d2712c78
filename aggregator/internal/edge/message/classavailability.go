package message

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ClassCompanion converts a request's companion, which may be nil.
func ClassCompanion(m *headroomv1.Companion) availability.Companion {
	return availability.Companion{CPU: m.GetCpu(), Memory: m.GetMemory()}
}

// ClassList converts the availability of all classes, and warns of what the counts leave out.
func ClassList(classes []*availability.Class, omissions availability.Omissions) *headroomv1.ListClassesResponse {
	response := &headroomv1.ListClassesResponse{Warnings: ClassWarnings(omissions)}
	overlaps := overlapMessages{}
	for _, c := range classes {
		response.Classes = append(response.Classes, classAvailability(c, overlaps))
	}
	return response
}

// ClassWarnings returns a warning for each thing that the counts of the classes leave out.
func ClassWarnings(omissions availability.Omissions) []string {
	var warnings []string
	if omissions.WatchLost != nil {
		warnings = append(warnings, omissions.WatchLost.Error())
	}
	if omissions.NodesNotInFleet > 0 {
		const format = "the ResourceSlices of %d nodes are left out, since the fleet lacks their Nodes"
		warnings = append(warnings, fmt.Sprintf(format, omissions.NodesNotInFleet))
	}
	if len(omissions.FailingNodes) > 0 {
		const text = "the exporters of these nodes cannot read a source, so some of their devices may be missing or unknown: "
		warnings = append(warnings, text+figure.FirstFew(omissions.FailingNodes, maxNamedInWarning))
	}
	if len(omissions.AssumedEmpty) > 0 {
		const text = "no pods were given for these nodes, so all of their devices count as free: "
		warnings = append(warnings, text+figure.FirstFew(omissions.AssumedEmpty, maxNamedInWarning))
	}
	for _, failure := range omissions.SelectorFailures {
		warnings = append(warnings, fmt.Sprintf("%s %s: %s", failure.Class.Kind, failure.Class.Name, classWarning(failure)))
	}
	return warnings
}

// ClassAvailability converts the availability of one class.
func ClassAvailability(c *availability.Class) *headroomv1.Class {
	return classAvailability(c, overlapMessages{})
}

// overlapMessages has the message of each overlap, so that equal overlaps share one. A thousand classes can have a million overlaps.
type overlapMessages map[availability.Overlap]*headroomv1.ClassOverlap

func (known overlapMessages) convert(overlaps []availability.Overlap) []*headroomv1.ClassOverlap {
	messages := make([]*headroomv1.ClassOverlap, len(overlaps))
	for i, overlap := range overlaps {
		messages[i] = known[overlap]
		if messages[i] != nil {
			continue
		}
		messages[i] = &headroomv1.ClassOverlap{
			Class: &headroomv1.ClassRef{Kind: overlap.Other.Kind, Name: overlap.Other.Name, Revision: overlap.Other.Revision},
			Total: overlap.Total / class.One,
			Free:  overlap.Free / class.One,
		}
		known[overlap] = messages[i]
	}
	return messages
}

func classAvailability(c *availability.Class, overlaps overlapMessages) *headroomv1.Class {
	m := &headroomv1.Class{
		Kind:         c.Kind,
		Name:         c.Name,
		Revision:     c.Revision,
		Availability: classCounts(c.Counts),
		Sample:       c.Sample,
		Accelerator:  c.Accelerator,
		Namespaces:   classUseByNamespace(c.Namespaces),
	}
	for _, node := range c.Nodes {
		m.Nodes = append(m.Nodes, &headroomv1.NodeAvailability{Node: node.Node, Availability: classCounts(node.Counts)})
	}
	m.Overlaps = overlaps.convert(c.Overlaps)
	return m
}

// classCounts converts thousandths of a device to whole devices.
func classCounts(c availability.Counts) *headroomv1.Availability {
	return &headroomv1.Availability{
		Total:             c.Total / class.One,
		Exclusive:         c.Exclusive / class.One,
		Shared:            c.Shared / class.One,
		Held:              c.Held / class.One,
		Unhealthy:         c.Unhealthy / class.One,
		Unknown:           c.Unknown / class.One,
		Blocked:           c.Blocked / class.One,
		Free:              c.Free / class.One,
		Spare:             c.Spare / class.One,
		Slots:             c.Slots,
		FreeSlots:         c.FreeSlots,
		Usable:            c.Usable / class.One,
		LargestOnNode:     c.LargestOnNode / class.One,
		LargestOnNumaNode: c.LargestOnNUMANode / class.One,
	}
}

// classUseByNamespace lists the namespaces that use a class, beginning with the one that uses the most.
func classUseByNamespace(byNamespace map[string]availability.Counts) (list []*headroomv1.NamespaceUse) {
	for namespace, use := range byNamespace {
		list = append(list, &headroomv1.NamespaceUse{
			Namespace: namespace,
			Exclusive: use.Exclusive / class.One,
			Shared:    use.Shared / class.One,
		})
	}
	slices.SortFunc(list, func(a, b *headroomv1.NamespaceUse) int {
		byUse := cmp.Compare(b.GetExclusive()+b.GetShared(), a.GetExclusive()+a.GetShared())
		return cmp.Or(byUse, cmp.Compare(a.GetNamespace(), b.GetNamespace()))
	})
	return list
}
