package history

import (
	"encoding/binary"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/nodeparts"
)

// SetParts gives an entry, which must have its position, the parts of what was received.
func SetParts(e *history.Entry, received nodereport.Received) {
	e.Checksum = received.Report.Original.Checksum()
	e.Parts = make([]history.Part, 0, 1+len(received.Parts))
	e.Parts = append(e.Parts, history.Part{Kind: history.State, Digest: StateDigest(e.Position), Body: received.State})
	for _, part := range received.Parts {
		stored := history.Part{Kind: history.Kind(part.Kind), Digest: part.Digest, Body: part.Body}
		if part.Pod != nil {
			stored.Owner = ownerOf(received.NUMANodes, part.Pod)
		}
		e.Parts = append(e.Parts, stored)
	}
	if received.Base != nil {
		e.Change = &history.Change{BaseChecksum: received.Base.Original.Checksum(), Removed: received.Removed}
	}
}

// StateDigest returns the digest of a State part, which covers only the state's position.
func StateDigest(at model.Position) int64 {
	encoded := binary.AppendVarint(nil, at.Epoch)
	encoded = binary.AppendVarint(encoded, at.Sequence)
	return nodeparts.Digest(0, encoded)
}

// Digest identifies a snapshot with a checksum at a position.
func Digest(checksum int64, at model.Position) int64 { return checksum + StateDigest(at) }

// SnapshotParts returns those of some stored parts that make up a snapshot.
func SnapshotParts(parts []history.Part) nodeparts.Node {
	node := nodeparts.Node{Parts: make([]nodeparts.Part, 0, len(parts))}
	for _, part := range parts {
		switch {
		case part.Kind == history.State:
			node.State = part.Body
		case part.Kind <= history.Container:
			node.Parts = append(node.Parts, nodeparts.Part{Kind: nodeparts.Kind(part.Kind), Digest: part.Digest, Body: part.Body})
		}
	}
	return node
}
