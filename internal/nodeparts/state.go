package nodeparts

import (
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/proto"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A State is a count of numbers, those numbers, and a snapshot that has only the volatile
// fields, which change with every allocation. The count and the numbers are varints. The numbers are, in order:
//
//   - the count of devices, and for each device either draDevice, or its state followed by its slots' states
//   - for each memory account, its exclusive bytes, its unknown bytes, and its shared bytes less its unaccounted bytes
//   - for each container, an index into the volatile snapshot's containers, which are the distinct values of sharedCPUs
const (
	// draDevice stands for the next device of the volatile snapshot. A kubelet lists DRA devices only while they are in use.
	draDevice = -1

	// These markers replace a CPU list that is equal to another list in the snapshot.
	sameAsPool    = "p"
	sameAsShared  = "s"
	sameAsGranted = "g"
)

var errMismatch = errors.New("its parts do not belong together")

func encodeState(numbers []int64, volatile *headroomv1.NodeSnapshot) []byte {
	body := binary.AppendVarint(nil, int64(len(numbers)))
	for _, n := range numbers {
		body = binary.AppendVarint(body, n)
	}
	return append(body, Encode(volatile)...)
}

// StateReader reads a State. Call its methods in the order of the State's numbers, and then Err.
type StateReader struct {
	// Volatile is the snapshot that has only the volatile fields.
	Volatile *headroomv1.NodeSnapshot
	// numbers has the encoded numbers that are left, and devicesRead counts the devices that have been taken from Volatile.
	numbers     []byte
	devicesRead int
	failed      bool
}

// NewStateReader decodes a State's volatile snapshot with a function such as proto.Unmarshal.
func NewStateReader(state []byte, decode func([]byte, proto.Message) error) (*StateReader, error) {
	count, end := binary.Varint(state)
	if end <= 0 || count < 0 {
		return nil, errMismatch
	}
	start := end
	for range count {
		_, size := binary.Varint(state[end:])
		if size <= 0 {
			return nil, errMismatch
		}
		end += size
	}
	r := &StateReader{Volatile: &headroomv1.NodeSnapshot{}, numbers: state[start:end]}
	return r, decode(state[end:], r.Volatile)
}

// next returns 0 past the end of the numbers.
func (r *StateReader) next() int64 {
	n, size := binary.Varint(r.numbers)
	r.failed = r.failed || size == 0
	r.numbers = r.numbers[size:]
	return n
}

// DeviceCount returns how many devices the snapshot has, given how many of them the inventory has.
func (r *StateReader) DeviceCount(inInventory int) int {
	if r.next() != int64(inInventory+len(r.Volatile.GetDevices())) {
		r.failed = true
		return 0
	}
	return inInventory + len(r.Volatile.GetDevices())
}

// Device returns the next device if the inventory lacks it, and otherwise the state of the inventory's next device.
// The caller must then call Slot for each of that device's slots. inventoryHasMore says whether there is such a device.
func (r *StateReader) Device(inventoryHasMore bool) (dra *headroomv1.Device, inventoryDeviceState headroomv1.DeviceState) {
	state := r.next()
	if state != draDevice && inventoryHasMore {
		return nil, headroomv1.DeviceState(state)
	}
	if state != draDevice || r.devicesRead == len(r.Volatile.GetDevices()) {
		r.failed = true
		return &headroomv1.Device{}, 0
	}
	r.devicesRead++
	return r.Volatile.GetDevices()[r.devicesRead-1], 0
}

// Slot returns the state of the next slot.
func (r *StateReader) Slot() headroomv1.DeviceState { return headroomv1.DeviceState(r.next()) }

// Memory returns the amounts of the next memory account, given its total less its reserved bytes.
func (r *StateReader) Memory(unreserved int64) (exclusive, unknown, shared int64) {
	exclusive = r.next()
	unknown = r.next()
	shared = r.next() + unreserved - exclusive - unknown
	return exclusive, unknown, shared
}

// Container returns the stored form of the next container's shared CPUs. It has EnforcedCpus if the container has a cgroup.
func (r *StateReader) Container() *headroomv1.Container {
	at := r.next()
	if at < 0 || at >= int64(len(r.Volatile.GetContainers())) {
		r.failed = true
		return &headroomv1.Container{}
	}
	return r.Volatile.GetContainers()[at]
}

// SharedCPULists returns the CPU lists that containers have, apart from those that are equal to another list of the snapshot.
func (r *StateReader) SharedCPULists() (enforced, sharedOrReserved []string) {
	for _, c := range r.Volatile.GetContainers() {
		if list := c.GetEnforcedCpus(); list != "" && list != sameAsPool && list != sameAsGranted {
			enforced = append(enforced, list)
		}
		if list := c.GetCpus().GetShared(); list != "" && list != sameAsShared {
			sharedOrReserved = append(sharedOrReserved, list)
		}
		if list := c.GetCpus().GetReserved(); list != "" {
			sharedOrReserved = append(sharedOrReserved, list)
		}
	}
	return enforced, sharedOrReserved
}

// Err returns an error unless the numbers were exactly those that were read.
func (r *StateReader) Err() error {
	if r.failed || len(r.numbers) > 0 {
		return errMismatch
	}
	return nil
}
