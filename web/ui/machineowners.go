package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/cpuset"
	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// ownerHues is the number of owner colours in the style sheet. Owners with the same colour have different letters.
	ownerHues = 6
	// ownerLetters lacks the letters that look like digits, the H of holds and the p of pooled CPUs.
	ownerLetters = "ABCDEFGJKLMNPQRSTUVWXYZabcdefghijkmnoqrstuvwxyz"
)

// owners is who has, or would get, the CPUs, memory and devices of a node.
type owners struct {
	// New has the pods that advice places on the node, and Held has the pods that holds keep room for.
	New, Held []*owner
	// Running has the pods and containers with exclusive CPUs, pinned memory, devices or a note. Others has the rest.
	Running, Others []*owner
}

type owner struct {
	Mark           mark
	Name, Requests string
	// Hold is the id of the hold of a held pod.
	Hold    string
	Notes   []string
	CPUs    cpuset.Set
	memory  []*headroomv1.MemoryBlock
	devices []*headroomv1.DeviceAllocation
}

func ownersOf(node *headroomv1.Node, placements []*headroomv1.Placement) owners {
	var all owners
	for _, placement := range placements {
		all.New = append(all.New, newPodOwner(placement))
	}
	for _, pod := range node.GetHeldPods() {
		all.Held = append(all.Held, heldPodOwner(pod))
	}
	for _, pod := range node.GetSnapshot().GetPods() {
		name := figure.PodName(pod.GetNamespace(), pod.GetName())
		if name == "" {
			name = "pod " + pod.GetUid()
		}
		all.addRunning(runningOwner(name, pod))
	}
	for _, c := range node.GetSnapshot().GetContainers() {
		all.addRunning(runningOwner(c.GetName(), &headroomv1.Pod{Containers: []*headroomv1.Container{c}}))
	}
	return all
}

// drawn returns the owners that have a mark. Where two of them name one CPU or slot, the earlier one is drawn.
func (all *owners) drawn() []*owner { return slices.Concat(all.New, all.Running, all.Held) }

func (all *owners) addRunning(o *owner) {
	hasGrant := !o.CPUs.IsEmpty() || len(o.memory) > 0 || len(o.devices) > 0
	if !hasGrant && len(o.Notes) == 0 {
		all.Others = append(all.Others, o)
		return
	}
	at := len(all.Running)
	o.Mark = mark{fmt.Sprint("owner", at%ownerHues), string(ownerLetters[at%len(ownerLetters)]), o.Name}
	all.Running = append(all.Running, o)
}

func newPodOwner(placement *headroomv1.Placement) *owner {
	name := figure.PodName(placement.GetNamespace(), placement.GetPod())
	o := &owner{Name: name, Mark: mark{"new", "+", name + " (new)"}}
	for _, c := range placement.GetContainers() {
		o.add(c.GetCpus(), c.GetMemory(), c.GetDevices())
	}
	o.add("", nil, placement.GetDevices())
	return o
}

func heldPodOwner(pod *headroomv1.HeldPod) *owner {
	o := &owner{
		Mark:     mark{"held", "H", "hold " + pod.GetHold()},
		Name:     figure.PodName(pod.GetNamespace(), pod.GetPod()),
		Requests: figure.Quantities(pod.GetRequests()),
		Hold:     pod.GetHold(),
	}
	o.add(pod.GetCpus(), pod.GetMemory(), pod.GetDevices())
	return o
}

func runningOwner(name string, pod *headroomv1.Pod) *owner {
	o := &owner{Name: name, Requests: figure.Quantities(pod.GetRequests())}
	o.add(pod.GetExclusiveCpus(), pod.GetMemory(), nil)
	for _, c := range pod.GetContainers() {
		o.add(c.GetCpus().GetExclusive(), c.GetMemory(), c.GetDevices())
		o.add(c.GetCpus().GetPooled(), nil, nil)
		if c.GetDrift() {
			o.Notes = append(o.Notes, fmt.Sprintf("drift: %s runs on CPUs %s", c.GetName(), c.GetEnforcedCpus()))
		}
		if c.GetMisaligned() {
			o.Notes = append(o.Notes, c.GetName()+" spans NUMA nodes")
		}
		hasGrant := c.GetCpus().GetExclusive() != "" || len(c.GetDevices()) > 0
		if c.GetFinished() && hasGrant {
			o.Notes = append(o.Notes, c.GetName()+" has finished, and keeps its CPUs and devices")
		}
	}
	return o
}

func (o *owner) add(cpus string, memory []*headroomv1.MemoryBlock, devices []*headroomv1.DeviceAllocation) {
	o.CPUs = o.CPUs.Union(cpusOf(cpus))
	o.memory = append(o.memory, memory...)
	o.devices = append(o.devices, devices...)
}

// Memory lists the owner's pinned memory, such as "2Gi of hugepages-1Gi on NUMA node 0".
func (o *owner) Memory() []string {
	var blocks []string
	for _, block := range o.memory {
		numaNodes := strings.Trim(fmt.Sprint(block.GetNumaNodes()), "[]")
		blocks = append(blocks, figure.Phrase(block.GetResource(), float64(block.GetBytes()))+" on NUMA node "+numaNodes)
	}
	return blocks
}

// Devices has a line for each resource of which the owner has devices, such as "nvidia.com/gpu: gpu0 gpu1".
func (o *owner) Devices() []string {
	var lines []string
	lineOf := map[string]int{}
	for _, d := range o.devices {
		at, known := lineOf[d.GetResource()]
		if !known {
			at = len(lines)
			lineOf[d.GetResource()] = at
			lines = append(lines, d.GetResource()+":")
		}
		lines[at] += " " + d.GetId()
	}
	return lines
}
