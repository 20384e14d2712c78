package nodereport

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/internal/cpuset"
	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// parsedPod is a pod or a container outside Kubernetes, for as long as it and the node's inventory stay the same. It is immutable.
type parsedPod struct {
	nodeparts.Part
	containers int32
	// namespaceBytes is the length of the namespace in the pod's name.
	namespaceBytes int32
	// own is nil for a pod that has nothing to itself.
	own *ownResources
	pod model.Pod
}

// ownResources is what one pod has to itself.
type ownResources struct {
	exclusive, granted cpuset.Set
	// unshared is the exclusive and the pooled CPUs. It is set only for a container outside Kubernetes.
	unshared cpuset.Set
	// devices has an index among the inventory's devices for each slot that the pod has, and slots has those slots' indexes.
	devices, slots []int32
	draDevices     []deviceName
	// holding is the pod's use of one slot.
	holding [1]class.Holding
	// otherMemory counts the pinned blocks that are not of ordinary memory.
	otherMemory int
}

var ownsNothing ownResources

func (p *parsedPod) owned() *ownResources { return cmp.Or(p.own, &ownsNothing) }

// compare gives the order of nodeparts.Split, except that it takes pods of one name and UID to be equal.
func (p *parsedPod) compare(other *parsedPod) int {
	if p.Kind != other.Kind {
		return cmp.Compare(p.Kind, other.Kind)
	}
	if order := strings.Compare(p.pod.Name[:p.namespaceBytes], other.pod.Name[:other.namespaceBytes]); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(p.pod.Name, other.pod.Name), strings.Compare(p.pod.UID, other.pod.UID))
}

// decodePod also returns the part's message.
func (inventory *parsedInventory) decodePod(part nodeparts.Part, decode func([]byte, proto.Message) error) (*parsedPod, *headroomv1.Pod, error) {
	message := &headroomv1.Pod{}
	if err := decode(part.Body, message); err != nil {
		return nil, nil, fmt.Errorf("decode snapshot: %w", err)
	}
	pod, err := inventory.parsePod(part, message)
	return pod, message, err
}

// parsePod reads the message of a part.
func (inventory *parsedInventory) parsePod(part nodeparts.Part, p *headroomv1.Pod) (_ *parsedPod, err error) {
	parsed := &parsedPod{Part: part, containers: int32(len(p.GetContainers())), namespaceBytes: int32(len(p.GetNamespace()))}
	parsed.pod, err = readPod(p, inventory.report.PodsHidden)
	if err != nil {
		return nil, fmt.Errorf("pod %.253q: requests.%w", podName(p), err)
	}
	// The name and the UID share one allocation.
	names := p.GetNamespace() + "/" + p.GetName() + p.GetUid()
	parsed.pod.Name = names[:len(names)-len(p.GetUid())]
	parsed.pod.UID = names[len(parsed.pod.Name):]
	if hasOwnResources(p) || part.Kind == nodeparts.Container {
		parsed.own = inventory.ownResourcesOf(parsed, p)
	}
	return parsed, nil
}

func (inventory *parsedInventory) ownResourcesOf(parsed *parsedPod, p *headroomv1.Pod) *ownResources {
	own := &ownResources{exclusive: cpusOrNone(p.GetExclusiveCpus())}
	own.countOtherMemory(p.GetMemory())
	// Several containers can list one slot, since an init container passes its devices on and containers share claims.
	var counted map[deviceName]bool
	for i, c := range p.GetContainers() {
		granted := cpuset.Set{}
		if parsed.pod.Grants != nil {
			granted = parsed.pod.Grants.Containers[i].CPUs
		}
		exclusive := granted
		if c.GetCpus().GetExclusive() != c.GetGrantedCpus() {
			exclusive = cpusOrNone(c.GetCpus().GetExclusive())
		}
		own.granted = own.granted.Union(granted)
		own.exclusive = own.exclusive.Union(exclusive)
		own.countOtherMemory(c.GetMemory())
		if parsed.Kind == nodeparts.Container {
			own.unshared = own.unshared.Union(unsharedCPUs(c.GetCpus()))
		}
		for _, assigned := range c.GetDevices() {
			slot := deviceName{assigned.GetResource(), assigned.GetPool(), assigned.GetId()}
			if counted[slot] {
				continue
			}
			if counted == nil {
				counted = map[deviceName]bool{}
			}
			counted[slot] = true
			inventory.addDevice(own, slot, cmp.Or(assigned.GetDevice(), slot.id))
		}
	}
	if counted != nil {
		name := parsed.pod.Name
		own.holding[0] = class.Holding{Namespace: name[:parsed.namespaceBytes], Pods: []string{name}, Use: class.Use{Units: 1}}
	}
	return own
}

func (own *ownResources) countOtherMemory(blocks []*headroomv1.MemoryBlock) {
	for _, block := range blocks {
		if block.GetResource() != amount.Memory {
			own.otherMemory++
		}
	}
}

// addDevice records one slot that a pod holds. deviceID names the physical device.
func (inventory *parsedInventory) addDevice(own *ownResources, slot deviceName, deviceID string) {
	name := deviceName{slot.resource, slot.pool, deviceID}
	if slot.pool != "" {
		own.draDevices = append(own.draDevices, name)
		return
	}
	device := slices.IndexFunc(inventory.devices, func(d listedDevice) bool { return d.isOffered && nameOf(d.Device) == name })
	if device >= 0 {
		own.devices = append(own.devices, int32(device))
	}
	for _, d := range inventory.devices {
		at := slices.Index(inventory.slotIDs[d.firstSlot:d.endSlot], slot.id)
		if at >= 0 && d.Resource == slot.resource {
			own.slots = append(own.slots, d.firstSlot+int32(at))
			return
		}
	}
}
