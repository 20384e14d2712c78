package ui

import (
	"context"
	"strings"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxNamed is how many pods or nodes one finding names on a page.
const maxNamed = 10

type drainView struct {
	// Check is nil until the form names some nodes.
	Check *headroomv1.DrainCheck
	// Example is a node of the fleet, or is empty.
	Example string
}

func (s *site) drainPage(ctx context.Context, v *visit) (any, error) {
	view := &drainView{}
	nodes := selectionOf(v)
	if len(nodes.GetNames()) == 0 && nodes.GetLabelSelector() == "" && nodes.GetUnit() == "" {
		first, err := s.nodes.ListNodes(ctx, &headroomv1.ListNodesRequest{PageSize: 1})
		if len(first.GetNodes()) > 0 {
			view.Example = first.GetNodes()[0].GetName()
		}
		if err == nil && v.Query.Has("nodes") {
			err = invalidField("nodes", "give some nodes, a label selector or a unit")
		}
		return view, err
	}
	var err error
	view.Check, err = s.planning.CheckDrain(ctx, &headroomv1.DrainRequest{
		Nodes:       nodes,
		Outage:      v.Get("how") == "outage",
		Batches:     v.Get("how") == "batches",
		Permissions: permissionsOf(v),
	})
	return view, err
}

// selectionOf returns the nodes that a form selects. Names are separated by commas or spaces.
func selectionOf(v *visit) *headroomv1.NodeSelection {
	return &headroomv1.NodeSelection{
		Names:         strings.Fields(strings.ReplaceAll(v.Get("nodes"), ",", " ")),
		LabelSelector: strings.TrimSpace(v.Get("selector")),
		Unit:          strings.TrimSpace(v.Get("unit")),
	}
}

func permissionsOf(v *visit) *headroomv1.Permissions {
	return &headroomv1.Permissions{
		Force:              v.Get("force") != "",
		DeleteEmptydirData: v.Get("local") != "",
		RestartGangs:       v.Get("gangs") != "",
		MoveHigherPriority: v.Get("higher") != "",
	}
}

// firstMoves returns as many moves as the table on a page can show.
func firstMoves(moves []*headroomv1.Move) []*headroomv1.Move {
	return moves[:min(len(moves), maxListedPods)]
}

// someOf lists the first few of some names, and counts the others.
func someOf(names []string) string { return figure.FirstFew(names, maxNamed) }
