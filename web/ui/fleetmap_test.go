package ui

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A very large fleet has a cell for each rack. Its figures and filters must still be those of the racks' nodes.
func TestMapWithACellForEachRack(t *testing.T) {
	nodes := map[string]*fleetNode{}
	member := func(name string, conditions ...string) *headroomv1.UnitMember {
		summary := &headroomv1.NodeSummary{Allocatable: map[string]string{"cpu": "16"}, Conditions: conditions}
		nodes[name] = &fleetNode{Node: &headroomv1.Node{Name: name, Summary: summary}, Faults: conditions}
		return &headroomv1.UnitMember{Node: name, Fits: []int32{3}}
	}
	root := &headroomv1.TopologyUnit{Nodes: 4, Units: []*headroomv1.TopologyUnit{
		{Name: "r1", Path: "r1", Nodes: 2, Members: []*headroomv1.UnitMember{member("a"), member("b", "cordoned")}},
		{Level: "rack", Unlabelled: true, Nodes: 2, Members: []*headroomv1.UnitMember{member("c"), member("d")}},
	}}
	for query, want := range map[string][]*cell{
		"/": {
			{Name: "r1", Link: "/?unit=r1", Class: "room2", Mark: "!", Text: "12 of 32 CPUs available"},
			{Name: "Without a rack label", Link: "#nodes", Class: "room3", Text: "24 of 32 CPUs available"},
		},
		"/?q=a": {
			{Name: "r1", Link: "/?q=a&unit=r1", Class: "room3", Text: "12 of 16 CPUs available"},
		},
	} {
		v := newVisit(httptest.NewRequest(http.MethodGet, query, nil), "Fleet")
		filter, err := nodeFilterOf(v)
		if err != nil {
			t.Fatal(err)
		}
		m := &fleetMap{visit: v, nodes: nodes, filter: filter, colouring: colouring{fallsBackToCPUs: true}}
		if diff := cmp.Diff(want, m.regionOf(root).Cells); diff != "" {
			t.Errorf("%s (-want +got):\n%s", query, diff)
		}
	}
}
