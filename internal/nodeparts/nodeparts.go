// Package nodeparts divides a NodeSnapshot into parts that change separately. An exporter sends only the parts that have
// changed, and the aggregator stores each part once for as long as it lasts. Every release must read the parts of earlier ones.
package nodeparts

import (
	"github.com/cespare/xxhash/v2"
)

// Kind is the type of a Part. The numbers are stored in the database. There, the kind 1 is a Node's State.
type Kind int16

const (
	// Inventory is an encoded NodeSnapshot with nothing allocated.
	Inventory Kind = 2
	// Pod is an encoded Pod, without the CPU lists that change when other pods come and go.
	Pod Kind = 3
	// Container is a container outside Kubernetes, encoded as a Pod of that one container.
	Container Kind = 4
)

// Part is a piece of a snapshot.
type Part struct {
	Kind Kind
	// Digest is unique among the parts of one node.
	Digest int64
	Body   []byte
}

// Node is a whole snapshot.
type Node struct {
	// State has the fields that change with every allocation. state.go has its format.
	State []byte
	Parts []Part
}

// Checksum is equal for equal snapshots.
func (n Node) Checksum() int64 {
	sum := Digest(0, n.State)
	for _, part := range n.Parts {
		sum += part.Digest
	}
	return sum
}

// Digest returns the hash of a part's kind and body.
func Digest(kind Kind, body []byte) int64 { return int64(xxhash.Sum64(body)) + int64(kind) }

// Digests gives out the digests of one node's parts. Identical parts would share a Digest, so each later one gets a higher number.
// The map's keys are the digests that are taken, and each value is the next digest to try.
type Digests map[int64]int64

// Next returns the digest of the next part.
func (d Digests) Next(kind Kind, body []byte) int64 {
	const step = 1 << 8
	first := Digest(kind, body)
	digest := first
	for next, isTaken := d[digest]; isTaken; next, isTaken = d[digest] {
		digest = next
	}
	d[digest] = digest + step
	d[first] = digest + step
	return digest
}
