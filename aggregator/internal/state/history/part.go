// Package history splits a node into parts that change separately, so that each part is
// stored once for as long as it lasts. It also rebuilds past fleets from those parts.
package history

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Kind is the type of a Part. The numbers are stored in the database.
type Kind int16

// The first four kinds come from an exporter's snapshot, and the rest from the Kubernetes API.
const (
	// State has the fields of a snapshot that change with every allocation. There is one State for each position.
	State Kind = iota + 1
	// Inventory is the snapshot with nothing allocated.
	Inventory
	Pod
	// Container is a container outside Kubernetes.
	Container
	NodeObject
	BoundPod
	// Object is a ResourceSlice, an allocated ResourceClaim or a DeviceClass, as JSON.
	Object
)

// Part is one piece of a node.
type Part struct {
	Kind Kind
	// Digest is unique among the node's current parts.
	Digest int64
	Body   []byte
	// Owner is nil unless the part is an allocation.
	Owner *Owner
}

// Interval is a Part together with the period in which a node had that part.
type Interval struct {
	Node string
	Part
	// End is zero while the node still has the part.
	Start, End time.Time
	// Silent is the time from which a State is not known to be true, because the exporter went silent. Otherwise it is zero.
	Silent time.Time
}

// Entry is one report, ready to be committed.
type Entry struct {
	model.Record
	// Parts is nil in a heartbeat.
	Parts []Part
	// Since is when the state began, computed from the age that the exporter reported.
	Since    time.Time
	Replayed bool
	Usage    *headroomv1.Usage
}

// Digest is equal for equal snapshots, however they were encoded.
func (e *Entry) Digest() (sum int64) {
	for i, part := range e.Parts {
		sum += part.Digest
		if i == 0 {
			sum += int64(xxhash.Sum64(part.Body)) // The digest of a State covers only its position.
		}
	}
	return sum
}

// DigestAt returns the Digest that the entry's snapshot would have at another position.
func (e *Entry) DigestAt(position model.Position) int64 {
	return e.Digest() - stateDigest(e.Position) + stateDigest(position)
}

// Bounds has the time limits by which history is recorded and read.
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

// SilentFrom returns the time from which a state is not known to be true, or zero if it was true until the next state.
// at and next are the positions of the two states, heard is when the first was last reported, and end is when the next began.
func (b Bounds) SilentFrom(at, next model.Position, heard, end time.Time) time.Time {
	sameEpoch := next.Epoch == at.Epoch
	if sameEpoch && next.Sequence == at.Sequence+1 {
		// The exporter watched the node all the while, and saw no state in between.
		return time.Time{}
	}
	silent := heard.Add(b.StaleAfter)
	if sameEpoch && next.Sequence > at.Sequence {
		// The exporter skipped a number, so a state in between was lost.
		silent = heard.Add(time.Microsecond)
	}
	if silent.Before(end) {
		return silent
	}
	return time.Time{}
}

// Parts is the parts of one node.
type Parts []Part

// Add appends a part. A part that is equal to an earlier one still gets a digest of its own.
func (p *Parts) Add(kind Kind, body []byte, owner *Owner) {
	digest := int64(xxhash.Sum64(body)) + int64(kind)
	if len(*p) > 0 {
		last := &(*p)[len(*p)-1]
		if last.Kind == kind && bytes.Equal(last.Body, body) {
			// The search for an unused digest can start here, since the digests before this one are taken.
			digest = last.Digest
		}
	}
	for slices.ContainsFunc(*p, func(other Part) bool { return other.Digest == digest }) {
		digest += 1 << 8
	}
	*p = append(*p, Part{Kind: kind, Digest: digest, Body: body, Owner: owner})
}

func stateDigest(at model.Position) int64 {
	encoded := binary.AppendVarint(nil, at.Epoch)
	encoded = binary.AppendVarint(encoded, at.Sequence)
	return int64(xxhash.Sum64(encoded))
}
