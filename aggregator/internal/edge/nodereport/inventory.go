package nodereport

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/internal/cpuset"
	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// parsedInventory is the part of a node that stays the same while pods come and go. It is immutable.
type parsedInventory struct {
	nodeparts.Part
	// report has the fields of a report that the inventory alone decides.
	report model.Report
	// machine is nil on a host that runs no kubelet.
	machine   *kubelet.Machine
	online    cpuset.Set
	numaNodes []kubelet.NUMANode
	memory    []memoryAccount

	devices []listedDevice
	// slotIDs has the ids of all devices' slots, in order.
	slotIDs []string
	// unlisted has the items of hidden devices and declared resources, which no state changes.
	unlisted class.Inventory
	// mostResources is no less than the number of different resources that the inventory names.
	mostResources int
}

// memoryAccount is one type of memory on one NUMA node.
type memoryAccount struct {
	numaNode        int32
	resource        string
	unreservedBytes int64
}

// listedDevice is one of an inventory's devices. Its slots are those from firstSlot up to endSlot.
type listedDevice struct {
	*class.Device
	firstSlot, endSlot int32
	// isOffered is false for hardware of a Kubernetes node that no plugin offers, and that pods therefore cannot use.
	isOffered bool
}

func decodeInventory(part nodeparts.Part) (*parsedInventory, error) {
	s := &headroomv1.NodeSnapshot{}
	if err := proto.Unmarshal(part.Body, s); err != nil {
		return nil, fmt.Errorf("decode snapshot: %w", err)
	}
	return parseInventory(part, s)
}

// parseInventory reads the message of an inventory part.
func parseInventory(part nodeparts.Part, s *headroomv1.NodeSnapshot) (_ *parsedInventory, err error) {
	if err := model.CheckName(s.GetName()); err != nil {
		return nil, err
	}
	inventory := &parsedInventory{
		Part:   part,
		online: cpusOrNone(s.GetMachine().GetOnlineCpus()),
		report: model.Report{
			Name:          s.GetName(),
			Object:        model.Object{Labels: s.GetLabels()},
			NUMANodes:     len(s.GetMachine().GetNumaNodes()),
			FailedSources: failedSources(s),
		},
	}
	for _, node := range s.GetMachine().GetNumaNodes() {
		inventory.report.MemoryBytes += node.GetMemoryBytes()
		inventory.numaNodes = append(inventory.numaNodes, kubelet.NUMANode{ID: node.GetId(), CPUs: cpusOrNone(node.GetCpus())})
	}
	for _, m := range s.GetMemory() {
		inventory.memory = append(inventory.memory, memoryAccount{
			numaNode:        m.GetNumaNode(),
			resource:        intern(m.GetResource()),
			unreservedBytes: m.GetTotalBytes() - m.GetReservedBytes(),
		})
	}
	if err := inventory.readDevices(s); err != nil || s.GetKubelet() == nil {
		return inventory, err
	}
	return inventory, inventory.readKubernetes(s)
}

func (inventory *parsedInventory) readDevices(s *headroomv1.NodeSnapshot) error {
	inventory.devices = make([]listedDevice, len(s.GetDevices()))
	inventory.slotIDs = make([]string, 0, len(s.GetDevices()))
	for i, d := range s.GetDevices() {
		shareStrings(d)
		listed := listedDevice{
			Device:    deviceOf(d),
			firstSlot: int32(len(inventory.slotIDs)),
			isOffered: len(d.GetSlots()) > 0 || s.GetKubelet() == nil,
		}
		for _, slot := range d.GetSlots() {
			inventory.slotIDs = append(inventory.slotIDs, slot.GetId())
		}
		listed.endSlot = int32(len(inventory.slotIDs))
		inventory.devices[i] = listed
	}
	hidden := s.GetKubelet().GetHiddenDevices()
	for _, resource := range slices.Sorted(maps.Keys(hidden)) {
		if count := int64(hidden[resource]); count > 0 {
			inventory.unlisted = append(inventory.unlisted, class.Item{Device: model.OpaqueDevice(resource, count), Status: class.Unhealthy})
		}
	}
	declared, err := DeclaredDevices(s.GetDeclaredResources())
	inventory.unlisted = append(inventory.unlisted, declared...)
	inventory.mostResources = countResources(s)
	return err
}

var allocatableTable = newInternTable(amount.Parse)

func (inventory *parsedInventory) readKubernetes(s *headroomv1.NodeSnapshot) error {
	description, err := describeKubelet(s)
	if err != nil {
		return err
	}
	inventory.machine = kubelet.NewMachine(description)
	r := &inventory.report
	r.Object.Allocatable, err = allocatableTable.get(s.GetKubelet().GetAllocatable())
	if err != nil {
		return fmt.Errorf("kubelet.allocatable.%w", err)
	}
	r.Object.KubeletVersion = intern(s.GetKubelet().GetVersion())
	r.PodsHidden = !s.GetKubelet().GetPodsKnown()
	r.CardAmounts = cardAmountsOf(s.GetKubelet().GetDeviceAmounts())
	r.ObjectKnown = s.GetScheduling() != nil
	setScheduling(&r.Object, s.GetScheduling())
	return nil
}

// cardAmountsOf counts the cards of each resource. A snapshot lists the amounts of one resource together.
func cardAmountsOf(amounts []*headroomv1.DeviceAmount) []model.CardAmount {
	var counted []model.CardAmount
	for _, a := range amounts {
		if len(counted) == 0 || counted[len(counted)-1].Resource != a.GetResource() {
			counted = append(counted, model.CardAmount{Resource: intern(a.GetResource())})
		}
		last := &counted[len(counted)-1]
		last.Cards++
		last.HasNUMANodes = last.HasNUMANodes || len(a.GetNumaNodes()) > 0
	}
	return counted
}

func failedSources(s *headroomv1.NodeSnapshot) []model.FailedSource {
	var failed []model.FailedSource
	for _, source := range s.GetSources() {
		if source.GetState() == headroomv1.SourceState_SOURCE_STATE_FAILED {
			failed = append(failed, model.FailedSource{Name: source.GetName(), Error: source.GetMessage()})
		}
	}
	return failed
}

// countResources counts the resources that an inventory names. It may count one several times.
func countResources(s *headroomv1.NodeSnapshot) int {
	count := len(s.GetMemory()) + len(s.GetKubelet().GetAllocatable()) + len(s.GetKubelet().GetHiddenDevices())
	for i, d := range s.GetDevices() {
		if i == 0 || d.GetResource() != s.GetDevices()[i-1].GetResource() {
			count++
		}
	}
	for declared := slices.Clone(s.GetDeclaredResources()); len(declared) > 0; count++ {
		declared = append(declared[1:], declared[0].GetChildren()...)
	}
	return count
}
