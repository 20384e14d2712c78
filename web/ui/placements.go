package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// timedAdvice is advice with the time that its links to nodes keep. At is empty for now.
type timedAdvice struct {
	*headroomv1.Advice
	At string
}

func adviceAt(advice *headroomv1.Advice, at string) timedAdvice {
	return timedAdvice{Advice: advice, At: at}
}

// placementTable is the rows of a table of placements.
type placementTable struct {
	Title, At  string
	Placements []*headroomv1.Placement
}

// PlacementTable returns the table of the pods that have a place.
func (a timedAdvice) PlacementTable() placementTable {
	return placementTable{Title: "Placements", At: a.At, Placements: a.GetPlacements()}
}

// AlternativeTable returns the table of the next best nodes.
func (a timedAdvice) AlternativeTable() placementTable {
	return placementTable{Title: "Next best nodes", At: a.At, Placements: a.GetAlternatives()}
}

// Preempting returns the placements for which the scheduler would evict other pods.
func (a timedAdvice) Preempting() []*headroomv1.Placement {
	return slices.DeleteFunc(slices.Clone(a.GetPlacements()), func(p *headroomv1.Placement) bool { return len(p.GetVictims()) == 0 })
}

// RefusalOfNoNode returns the message of a refusal that comes before any node is asked, or "".
func (a timedAdvice) RefusalOfNoNode() string {
	if len(a.GetRejections()) != 1 {
		return ""
	}
	switch rejection := a.GetRejections()[0]; rejection.GetCause() {
	case headroomv1.RejectionCause_REJECTION_CAUSE_ADMISSION,
		headroomv1.RejectionCause_REJECTION_CAUSE_QUOTA,
		headroomv1.RejectionCause_REJECTION_CAUSE_OBJECT_MISSING:
		return rejection.GetMessage()
	default:
		return ""
	}
}

// containerRow is one row of a placement in a table. A cell is empty where the container gets nothing of the kind.
type containerRow struct{ Name, CPUs, NUMA, Devices string }

// containerRows returns at least one row, and one more if the pod as a whole gets devices.
func containerRows(p *headroomv1.Placement) (rows []containerRow) {
	containers := p.GetContainers()
	if len(containers) == 0 {
		containers = []*headroomv1.ContainerPlacement{nil}
	}
	var absent string
	if p.GetGrantsUnknown() {
		absent = "unknown"
	}
	for _, c := range containers {
		rows = append(rows, containerRow{
			Name:    c.GetName(),
			CPUs:    figure.GrantedCPUs(p, c),
			NUMA:    cmp.Or(strings.Trim(fmt.Sprint(c.GetNumaNodes()), "[]"), absent),
			Devices: cmp.Or(deviceIDs(c.GetDevices()), absent),
		})
	}
	if len(p.GetDevices()) > 0 {
		rows = append(rows, containerRow{Name: "(pod)", Devices: deviceIDs(p.GetDevices())})
	}
	return rows
}

// deviceIDs lists some devices. One that is yet to be chosen goes by its resource.
func deviceIDs(devices []*headroomv1.DeviceAllocation) string {
	var ids []string
	for _, device := range devices {
		ids = append(ids, cmp.Or(device.GetId(), device.GetResource()))
	}
	return strings.Join(ids, " ")
}

// firstPlacements returns as many placements as the table on a page can show.
func firstPlacements(placements []*headroomv1.Placement) []*headroomv1.Placement {
	return placements[:min(len(placements), maxListedPods)]
}
