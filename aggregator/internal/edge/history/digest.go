package history

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// partList collects the parts of one node.
type partList []history.Part

// add appends a part. A part that is equal to an earlier one still gets a digest of its own.
func (p *partList) add(kind history.Kind, body []byte, owner *history.Owner) {
	digest := int64(xxhash.Sum64(body)) + int64(kind)
	if len(*p) > 0 {
		last := &(*p)[len(*p)-1]
		if last.Kind == kind && bytes.Equal(last.Body, body) {
			// The search for an unused digest can start here, since the digests before this one are taken.
			digest = last.Digest
		}
	}
	for slices.ContainsFunc(*p, func(other history.Part) bool { return other.Digest == digest }) {
		digest += 1 << 8
	}
	*p = append(*p, history.Part{Kind: kind, Digest: digest, Body: body, Owner: owner})
}

func stateDigest(at model.Position) int64 {
	encoded := binary.AppendVarint(nil, at.Epoch)
	encoded = binary.AppendVarint(encoded, at.Sequence)
	return int64(xxhash.Sum64(encoded))
}

// Digest is equal for entries with equal snapshots and positions, however the snapshots were encoded.
func Digest(e *history.Entry) (sum int64) {
	for i, part := range e.Parts {
		sum += part.Digest
		if i == 0 {
			sum += int64(xxhash.Sum64(part.Body)) // The digest of a State covers only its position.
		}
	}
	return sum
}

// DigestAt returns the Digest that an entry's snapshot would have at another position.
func DigestAt(e *history.Entry, position model.Position) int64 {
	return Digest(e) - stateDigest(e.Position) + stateDigest(position)
}
