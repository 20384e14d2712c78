package ui

import (
	"context"
	"fmt"
	"strconv"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Room for CPUs is counted in pods of this size.
const (
	probeCPUs   = 4
	probeMemory = "4Gi"
)

// probeWorkload returns the pod in whose size the room for CPUs is counted. The pod tolerates every taint.
func probeWorkload() *headroomv1.PlacementRequest {
	limits := map[string]string{"cpu": strconv.Itoa(probeCPUs), "memory": probeMemory}
	pod := &headroomv1.PodSpec{
		Containers:  []*headroomv1.ContainerSpec{{Limits: limits}},
		Tolerations: []*headroomv1.Toleration{{Operator: "Exists"}},
	}
	return &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{pod}}
}

// room is what some nodes have, and have left, of CPUs and of the class that colours the map.
type room struct {
	cpus, availableCPUs                    float64
	devices, usableDevices, unknownDevices float64
}

// roomOf returns the room of a node that would admit so many probe pods.
func roomOf(node *fleetNode, probePods int32) room {
	summary := node.GetSummary()
	r := room{
		cpus:           quantity(summary.GetAllocatable()["cpu"]),
		devices:        node.devices.GetTotal(),
		usableDevices:  node.devices.GetUsable(),
		unknownDevices: node.devices.GetUnknown(),
	}
	// The probe also tolerates the taints of a node that is cordoned or not ready, which other pods do not.
	if len(summary.GetConditions()) == 0 {
		r.availableCPUs = probeCPUs * float64(probePods)
	}
	return r
}

func (r *room) add(other room) {
	r.cpus += other.cpus
	r.availableCPUs += other.availableCPUs
	r.devices += other.devices
	r.usableDevices += other.usableDevices
	r.unknownDevices += other.unknownDevices
}

// colouring is the resource whose room the map shows.
type colouring struct {
	// class is empty if the map shows CPUs.
	class string
	// fallsBackToCPUs has the map show CPUs for the nodes and units that have none of the class.
	fallsBackToCPUs bool
}

// mainAccelerator returns the resource that has the most GPUs or other accelerators, or nil.
func mainAccelerator(classes []*headroomv1.Class) *headroomv1.Class {
	var largest *headroomv1.Class
	for _, class := range classes {
		isLarger := class.GetAvailability().GetTotal() > largest.GetAvailability().GetTotal()
		if class.GetAccelerator() && isDevice(class) && isLarger {
			largest = class
		}
	}
	return largest
}

// isDevice reports whether a class is a raw resource that pods can be given.
func isDevice(c *headroomv1.Class) bool {
	return c.GetKind() == "Resource" && c.GetAvailability().GetTotal() > c.GetAvailability().GetUnknown()
}

// readColouring returns the colouring that the page asks for, and gives each node its availability of that class.
func (s *site) readColouring(ctx context.Context, v *visit, accelerator *headroomv1.Class, nodes map[string]*fleetNode) (colouring, error) {
	companion, err := companionOf(v)
	if err != nil {
		return colouring{}, err
	}
	request := &headroomv1.GetClassRequest{Name: v.Get("by"), Companion: companion}
	isDefault := request.GetName() == ""
	if isDefault {
		request.Name = accelerator.GetName()
		request.Kind = accelerator.GetKind()
	}
	if request.GetName() == "" || request.GetName() == "cpu" {
		return colouring{fallsBackToCPUs: true}, nil
	}
	class, err := s.classes.GetClass(ctx, request)
	if err != nil {
		return colouring{}, err
	}
	for _, part := range class.GetNodes() {
		if node := nodes[part.GetNode()]; node != nil {
			node.devices = part.GetAvailability()
		}
	}
	return colouring{class: class.GetName(), fallsBackToCPUs: isDefault}, nil
}

// gauge is the room of a node or a unit in the one resource that the map shows for it.
type gauge struct {
	left, size, unknown float64
	// Text is such as "3 of 8 nvidia.com/gpu usable".
	Text string
}

func (c colouring) gaugeOf(r room) gauge {
	showsCPUs := r.devices == 0 && c.fallsBackToCPUs
	switch {
	case showsCPUs && r.cpus == 0:
		return gauge{Text: "CPUs unknown"}
	case showsCPUs:
		text := fmt.Sprintf("%s of %s CPUs available", figure.Number(r.availableCPUs), figure.Number(r.cpus))
		return gauge{left: r.availableCPUs, size: r.cpus, Text: text}
	case r.devices == 0:
		return gauge{Text: "no " + c.class}
	}
	text := fmt.Sprintf("%s of %s %s usable", figure.Number(r.usableDevices), figure.Number(r.devices), c.class)
	if r.unknownDevices > 0 {
		text += ", " + figure.Number(r.unknownDevices) + " unknown"
	}
	return gauge{left: r.usableDevices, size: r.devices, unknown: r.unknownDevices, Text: text}
}

// Bar draws the share that is left.
func (g gauge) Bar() bar {
	b := bar{Summary: g.Text}
	b.add("usable", g.Text, g.left, g.size)
	return b
}

// shade returns the style sheet's class for the share that is left.
func (g gauge) shade() string {
	switch {
	case g.size == 0:
		return "absent"
	case g.left == 0 && g.unknown > 0:
		return "unsure"
	case g.left == 0:
		return "room0"
	}
	// The style sheet has four shades, one for each quarter. An exact quarter gets the lower shade.
	quarter := int(min(3, 4*g.left/g.size-1e-9))
	return fmt.Sprint("room", 1+quarter)
}
