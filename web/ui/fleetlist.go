package ui

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/internal/figure"
)

const nodesPerPage = 25

// nodeFilter is the Fleet page's label selector, search text and "show" choice.
type nodeFilter struct {
	selector     labels.Selector
	search, show string
}

func nodeFilterOf(v *visit) (nodeFilter, error) {
	selector, err := labels.Parse(v.Get("labels"))
	if err != nil {
		return nodeFilter{}, invalidField("labels", "%v", err)
	}
	return nodeFilter{
		selector: selector,
		search:   strings.ToLower(strings.TrimSpace(v.Get("q"))),
		show:     v.Get("show"),
	}, nil
}

// linkWithoutFilters returns nothing if the page has no filter and no chosen colouring.
func linkWithoutFilters(v *visit) string {
	if v.Get("q")+v.Get("labels")+v.Get("show")+v.Get("by") == "" {
		return ""
	}
	return link("/", "topology", v.Get("topology"), "unit", v.Get("unit"))
}

func (f nodeFilter) matches(node *fleetNode) bool {
	if !f.selector.Matches(labels.Set(node.GetLabels())) {
		return false
	}
	if !strings.Contains(strings.ToLower(node.GetName()), f.search) {
		return false
	}
	switch f.show {
	case "room":
		return node.Gauge.left > 0
	case "full":
		isKnown := !node.GetStale() && node.Gauge.unknown == 0
		return isKnown && node.Gauge.left == 0 && node.Gauge.size > 0
	case "attention":
		return len(node.Faults) > 0
	default:
		return true
	}
}

// nodeList is one page of the table of nodes.
type nodeList struct {
	Rows []*fleetNode
	// First and Last are the positions of the page's rows among the Matching nodes, counted from 1.
	First, Last, Matching int
	// PreviousPage and NextPage are empty on the first and on the last page.
	PreviousPage, NextPage string
}

// listOf sorts the nodes, with those that need attention first, and returns the page that was asked for.
func listOf(v *visit, nodes []*fleetNode) nodeList {
	slices.SortFunc(nodes, func(a, b *fleetNode) int {
		return cmp.Or(cmp.Compare(len(b.Faults), len(a.Faults)), cmp.Compare(a.GetName(), b.GetName()))
	})
	lastPage := max(0, len(nodes)-1) / nodesPerPage
	page, _ := strconv.Atoi(v.Get("page")) // A value that is not a number means the first page.
	page = min(max(page, 0), lastPage)
	start := page * nodesPerPage
	end := min(len(nodes), start+nodesPerPage)
	list := nodeList{Rows: nodes[start:end], First: start + 1, Last: end, Matching: len(nodes)}
	if page > 0 {
		list.PreviousPage = v.With("page", strconv.Itoa(page-1)) + "#nodes"
	}
	if page < lastPage {
		list.NextPage = v.With("page", strconv.Itoa(page+1)) + "#nodes"
	}
	return list
}

// Requested returns the requested and the allocatable amount of a resource, such as "12 of 94".
func (n *fleetNode) Requested(resource string) string {
	summary := n.GetSummary()
	requested, known := summary.GetRequested()[resource]
	if !known {
		return "unknown"
	}
	allocatable := summary.GetAllocatable()[resource]
	return figure.Amount(resource, quantity(requested)) + " of " + figure.Amount(resource, quantity(allocatable))
}
