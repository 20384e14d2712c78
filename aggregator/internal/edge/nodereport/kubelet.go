package nodereport

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// describeKubelet returns what an inventory says of its machine and its kubelet. It fails on a malformed list of CPUs or NUMA nodes.
func describeKubelet(s *headroomv1.NodeSnapshot) (kubelet.Description, error) {
	k := s.GetKubelet()
	d := kubelet.Description{Unusable: placeholderDoubt(s), PodsKnown: k.GetPodsKnown(), Slots: slotsOf(s.GetDevices())}
	if k.GetPolicy() == nil {
		return d, nil
	}
	d.Policy = new(Policy(k.GetPolicy()))
	if err := describeMachine(&d, s.GetMachine()); err != nil {
		return d, err
	}
	for resource, count := range k.GetHiddenDevices() {
		if d.HiddenDevices == nil {
			d.HiddenDevices = map[string]int{}
		}
		d.HiddenDevices[resource] = int(count)
	}
	return d, nil
}

// placeholderDoubt returns why a placeholder says nothing of its node. It returns nil for any other snapshot.
func placeholderDoubt(s *headroomv1.NodeSnapshot) reason.Doubt {
	if len(s.GetSources()) != 1 {
		return nil
	}
	switch s.GetSources()[0].GetName() {
	case model.SourceSetAside:
		return reason.ReportSetAside{}
	case model.SourceNameClash:
		return reason.NameClash{}
	}
	return nil
}

// Policy converts the policies, options and feature gates of a kubelet's configuration.
func Policy(p *headroomv1.KubeletPolicy) kubelet.Policy {
	return kubelet.Policy{
		TopologyPolicy:  p.GetTopologyManagerPolicy(),
		TopologyScope:   p.GetTopologyManagerScope(),
		TopologyOptions: p.GetTopologyManagerOptions(),
		CPUPolicy:       p.GetCpuManagerPolicy(),
		CPUOptions:      p.GetCpuManagerOptions(),
		MemoryPolicy:    p.GetMemoryManagerPolicy(),
		FeatureGates:    kubelet.RelevantGates(p.GetFeatureGates()),
	}
}

func describeMachine(d *kubelet.Description, machine *headroomv1.Machine) error {
	var lists cpuLists
	d.OnlineCPUs = lists.parse("machine.onlineCpus", machine.GetOnlineCpus())
	d.NUMANodes = make([]kubelet.NUMANode, len(machine.GetNumaNodes()))
	for i, node := range machine.GetNumaNodes() {
		inRange := node.GetId() >= 0 && node.GetId() <= cpuset.MaxID
		rising := i == 0 || node.GetId() > d.NUMANodes[i-1].ID
		if !inRange || !rising {
			return errors.New("machine.numaNodes: ids must rise from 0 or above")
		}
		cpus := lists.parse("machine.numaNodes.cpus", node.GetCpus())
		d.NUMANodes[i] = kubelet.NUMANode{ID: node.GetId(), CPUs: cpus, Distances: node.GetDistances()}
	}
	d.Sockets = lists.parseGroups("machine.sockets", machine.GetSockets())
	d.L3Groups = lists.parseGroups("machine.l3Groups", machine.GetL3Groups())
	if lists.err != nil {
		return lists.err
	}
	var err error
	d.Cores, err = parseCores(machine.GetCores())
	return err
}

// coreLists keeps the parsed cores of recent types of machine. Only a size below 1 could make lru.New fail.
var coreLists, _ = lru.New[string, []cpuset.Set](64)

// parseCores returns a list that like machines share.
func parseCores(cores []string) ([]cpuset.Set, error) {
	key := strings.Join(cores, ";")
	if known, found := coreLists.Get(key); found && len(known) == len(cores) {
		return known, nil
	}
	var lists cpuLists
	parsed := make([]cpuset.Set, len(cores))
	for i, core := range cores {
		parsed[i] = lists.parse("machine.cores", core)
	}
	if lists.err == nil && len(key) <= maxCoreListBytes {
		coreLists.Add(key, parsed)
	}
	return parsed, lists.err
}

// parseGroups returns the CPUs of each group, in order of the groups' ids.
func (l *cpuLists) parseGroups(field string, groups []*headroomv1.CpuGroup) []cpuset.Set {
	var sets []cpuset.Set
	byID := func(a, b *headroomv1.CpuGroup) int { return cmp.Compare(a.GetId(), b.GetId()) }
	for _, group := range slices.SortedStableFunc(slices.Values(groups), byID) {
		sets = append(sets, l.parse(field, group.GetCpus()))
	}
	return sets
}

// unsharedCPUs returns the CPUs that are exclusive or pooled.
func unsharedCPUs(states *headroomv1.CpuStates) cpuset.Set {
	return cpusOrNone(states.GetExclusive()).Union(cpusOrNone(states.GetPooled()))
}

// cpusOrNone reads a malformed list as empty, so that its CPUs are never freed. Check sets such a snapshot aside.
func cpusOrNone(list string) cpuset.Set {
	cpus, _ := cpuset.Parse(list)
	return cpus
}

func slotsOf(devices []*headroomv1.Device) []kubelet.Slot {
	slots := make([]kubelet.Slot, 0, len(devices))
	for _, d := range devices {
		for _, slot := range d.GetSlots() {
			slots = append(slots, kubelet.Slot{
				Resource:  d.GetResource(),
				ID:        slot.GetId(),
				Device:    d.GetId(),
				PCIeRoot:  d.GetAttributes()["pcieRoot"],
				NUMANodes: slot.GetNumaNodes(),
			})
		}
	}
	return slots
}

func slotState(state headroomv1.DeviceState) kubelet.SlotState {
	switch {
	case state == headroomv1.DeviceState_DEVICE_STATE_FREE:
		return kubelet.SlotFree
	case state == headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY:
		return kubelet.SlotUnhealthy
	case state >= headroomv1.DeviceState_DEVICE_STATE_UNKNOWN: // A later release may have more states.
		return kubelet.SlotUnknown
	}
	return kubelet.SlotAllocated
}
