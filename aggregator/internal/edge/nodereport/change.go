package nodereport

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/edge/wire"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ErrSnapshotNeeded means that a change cannot be applied, so the exporter must send its whole snapshot.
var ErrSnapshotNeeded = errors.New("the change cannot be applied")

// Apply returns the report after a change. base may be nil. Every error is an ErrSnapshotNeeded. That includes
// a change that would make the node malformed or impossible, since Check says what is wrong with the whole snapshot.
func Apply(base *model.Report, change *headroomv1.NodeChange) (Received, error) {
	received, err := apply(base, change)
	if err != nil {
		return Received{}, fmt.Errorf("%w: %w", ErrSnapshotNeeded, err)
	}
	return received, nil
}

func decodeUntrusted(data []byte, into proto.Message) error { return wire.Decode(data, into, nil) }

func apply(base *model.Report, change *headroomv1.NodeChange) (Received, error) {
	before := originalOf(base)
	if before == nil {
		return Received{}, errors.New("the node has no report")
	}
	added := nodeparts.Added(change)
	checksum := before.checksum - nodeparts.Digest(0, before.state) + nodeparts.Digest(0, change.GetState())
	for _, part := range added {
		checksum += part.Digest
	}
	for _, digest := range change.GetRemoved() {
		checksum -= digest
	}
	if checksum != change.GetChecksum() {
		return Received{}, errors.New("the checksum differs")
	}
	if len(change.GetInventory()) > 0 {
		return applyWithInventory(before, change, added)
	}

	after := &parsedNode{inventory: before.inventory, state: change.GetState(), checksum: checksum}
	after.pods = make([]*parsedPod, 0, len(before.pods)+len(added))
	for _, pod := range before.pods {
		if !slices.Contains(change.GetRemoved(), pod.Digest) {
			after.pods = append(after.pods, pod)
		}
	}
	if len(after.pods) != len(before.pods)-len(change.GetRemoved()) {
		return Received{}, errors.New("the node lacks a part that is to be removed")
	}
	received := Received{State: after.state, Removed: change.GetRemoved(), Base: base, NUMANodes: after.inventory.numaNodes}
	for _, part := range added {
		message, err := after.addPod(part)
		if err != nil {
			return Received{}, err
		}
		received.Parts = append(received.Parts, ReceivedPart{Part: part, Pod: message})
	}

	state, err := nodeparts.NewStateReader(after.state, decodeUntrusted)
	if err != nil {
		return Received{}, err
	}
	assembled, err := after.assemble(state)
	if err != nil {
		return Received{}, err
	}
	received.Report = assembled.report
	return received, after.validateChange(&assembled, state, received.Parts)
}

// addPod puts a pod in its place among the others, and returns its message.
func (n *parsedNode) addPod(part nodeparts.Part) (*headroomv1.Pod, error) {
	pod, message, err := n.inventory.decodePod(part, decodeUntrusted)
	if err != nil {
		return nil, err
	}
	if part.Kind == nodeparts.Container && pod.containers != 1 {
		return nil, errors.New("a container outside Kubernetes is not one container")
	}
	at, isThere := slices.BinarySearchFunc(n.pods, pod, (*parsedPod).compare)
	if isThere {
		return nil, errors.New("two pods or containers have one name")
	}
	n.pods = slices.Insert(n.pods, at, pod)
	return message, nil
}

// applyWithInventory joins the parts, and reads them as a whole snapshot. All that was parsed of the pods depends on the inventory.
func applyWithInventory(before *parsedNode, change *headroomv1.NodeChange, added []nodeparts.Part) (Received, error) {
	isRemoved := func(part nodeparts.Part) bool {
		return part.Kind == nodeparts.Inventory || slices.Contains(change.GetRemoved(), part.Digest)
	}
	parts := append(slices.DeleteFunc(before.parts().Parts, isRemoved), added...)
	s, err := nodeparts.Join(nodeparts.Node{State: change.GetState(), Parts: parts}, decodeUntrusted)
	if err != nil {
		return Received{}, err
	}
	if s.GetName() != before.inventory.report.Name {
		return Received{}, errors.New("the node's name differs")
	}
	received, err := Check(s)
	if err == nil && received.Report.Original.Checksum() != change.GetChecksum() {
		err = errors.New("the checksum differs")
	}
	return received, err
}
