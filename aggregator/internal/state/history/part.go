// Package history takes a node apart into what changes separately, so that each
// part is stored once for as long as it lasts, and puts past fleets together again.
package history

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Kind is what a Part is. The numbers are stored.
type Kind int16

// The first four come of an exporter's snapshot, and the rest from the Kubernetes API.
const (
	// State is what moves with every allocation. There is one for each position.
	State Kind = iota + 1
	// Inventory is the snapshot with nothing allocated.
	Inventory
	Pod
	// Container is one outside Kubernetes.
	Container
	NodeObject
	BoundPod
	// Object is a ResourceSlice, an allocated ResourceClaim or a DeviceClass, as JSON.
	Object
)

// Part is one piece of a node.
type Part struct {
	Kind Kind
	// Digest tells it from the node's others.
	Digest int64
	Body   []byte
	// Owner is nil unless it is an allocation.
	Owner *Owner
}

// Owner is what SQL can see of an allocation.
type Owner struct {
	Namespace, Name, CPUs string
	NUMANodes             []int32
	// Devices has ids, and those of slots where they differ.
	Devices []string
	// Requests are in thousandths of a core, and in bytes.
	MilliCPUs, MemoryBytes int64
}

// Interval is a Part for a time.
type Interval struct {
	Node string
	Part
	// End is zero while it lasts.
	Start, End time.Time
	// Silent is when a State stopped being known to hold, or zero if it never did.
	Silent time.Time
}

// Entry is one report, ready to be committed.
type Entry struct {
	model.Record
	// Parts is nil in a heartbeat.
	Parts []Part
	// Since is when the state began, as far as its age tells.
	Since    time.Time
	Replayed bool
	Usage    *headroomv1.Usage
}

// Digest is equal for equal snapshots, however they were encoded.
func (e *Entry) Digest() (sum int64) {
	for i, part := range e.Parts {
		sum += part.Digest
		if i == 0 {
			sum += int64(xxhash.Sum64(part.Body)) // A State's own is of its position.
		}
	}
	return sum
}

// DigestAt returns the Digest that the entry's snapshot would have at another position.
func (e *Entry) DigestAt(position model.Position) int64 {
	return e.Digest() - stateDigest(e.Position) + stateDigest(position)
}

// Bounds is what history is kept by.
type Bounds struct {
	StaleAfter time.Duration
	// Oldest is the earliest time that detail is kept for.
	Oldest time.Time
}

// FutureLimit returns the latest last-seen time that is accepted, which allows for replicas' clocks to differ. A
// later time was recorded before a clock was set back. Callers replace it with stale, a time at which the node
// counts as stale.
func (b Bounds) FutureLimit(now time.Time) (limit, stale time.Time) {
	now = now.Truncate(time.Microsecond)
	return now.Add(b.StaleAfter / 2), now.Add(-b.StaleAfter - time.Second)
}

// SilentFrom returns when a state stopped being known to hold, or zero if it held until the next.
// An exporter that numbers the next state next has watched all the while, and one that skips a number has lost a state.
func (b Bounds) SilentFrom(at, next model.Position, heard, end time.Time) time.Time {
	silent := heard.Add(b.StaleAfter)
	if next.Epoch == at.Epoch && next.Sequence > at.Sequence {
		silent = heard.Add(time.Microsecond)
	}
	if silent.Before(end) && next != (model.Position{Epoch: at.Epoch, Sequence: at.Sequence + 1}) {
		return silent
	}
	return time.Time{}
}

// Parts collects those of one node.
type Parts []Part

// Add gives a repeated part a digest of its own.
func (p *Parts) Add(kind Kind, body []byte, owner *Owner) {
	digest := int64(xxhash.Sum64(body)) + int64(kind)
	if last := len(*p) - 1; last >= 0 && (*p)[last].Kind == kind && bytes.Equal((*p)[last].Body, body) {
		digest = (*p)[last].Digest // Those before it are taken.
	}
	for slices.ContainsFunc(*p, func(other Part) bool { return other.Digest == digest }) {
		digest += 1 << 8
	}
	*p = append(*p, Part{kind, digest, body, owner})
}

func stateDigest(at model.Position) int64 {
	return int64(xxhash.Sum64(binary.AppendVarint(binary.AppendVarint(nil, at.Epoch), at.Sequence)))
}

// holdings sums up what some containers have for their own.
func holdings(machine *headroomv1.Machine, pod *headroomv1.Pod) (cpus cpuset.Set, numaNodes []int32, devices []*headroomv1.DeviceAllocation) {
	add := func(list string, memory []*headroomv1.MemoryBlock) {
		own, _ := cpuset.Parse(list) // What is malformed is no one's.
		cpus = cpus.Union(own)
		for _, block := range memory {
			numaNodes = append(numaNodes, block.GetNumaNodes()...)
		}
	}
	add(pod.GetExclusiveCpus(), pod.GetMemory())
	listed := map[[3]string]bool{}
	for _, c := range pod.GetContainers() {
		add(c.GetCpus().GetExclusive(), c.GetMemory())
		add(c.GetCpus().GetPooled(), nil)
		for _, d := range c.GetDevices() {
			if name := [3]string{d.GetResource(), d.GetPool(), d.GetId()}; !listed[name] {
				listed[name] = true
				devices = append(devices, d)
				numaNodes = append(numaNodes, d.GetNumaNodes()...)
			}
		}
	}
	for _, node := range machine.GetNumaNodes() {
		if cpus.IsEmpty() {
			break
		}
		if own, _ := cpuset.Parse(node.GetCpus()); own.Overlap(cpus) > 0 {
			numaNodes = append(numaNodes, node.GetId())
		}
	}
	slices.Sort(numaNodes)
	return cpus, slices.Compact(numaNodes), devices
}
