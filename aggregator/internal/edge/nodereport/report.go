// Package nodereport reads what an exporter sends, checks it, and turns it into a model.Report.
//
// A snapshot is divided into the parts of package nodeparts. Each part is parsed once, and a report is assembled from
// the parsed parts. So a whole snapshot, a change and a stored node all give their reports by the same code.
package nodereport

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/internal/cpuset"
	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// New parses a snapshot. It fails if the snapshot is malformed or exceeds a limit.
func New(s *headroomv1.NodeSnapshot) (*model.Report, error) {
	if err := errors.Join(model.CheckName(s.GetName()), checkLimits(s)); err != nil {
		return nil, err
	}
	received, err := parseWhole(proto.CloneOf(s))
	return received.Report, err
}

// Received is a report, with what history needs to store it.
type Received struct {
	Report *model.Report
	State  []byte
	// Parts has all parts of a whole snapshot, or the added parts of a change.
	Parts []ReceivedPart
	// Removed has the digests of the parts that a change removes. Base is the report before the change, and is nil for a whole snapshot.
	Removed []int64
	Base    *model.Report
	// NUMANodes has the machine's NUMA nodes.
	NUMANodes []kubelet.NUMANode
}

// ReceivedPart is a part with its message. Pod is nil for the inventory.
type ReceivedPart struct {
	nodeparts.Part
	Pod *headroomv1.Pod
}

// parseWhole parses a snapshot that has passed checkLimits. It changes the snapshot, which the caller must not use afterwards.
func parseWhole(s *headroomv1.NodeSnapshot) (Received, error) {
	if err := model.CheckName(s.GetName()); err != nil {
		return Received{}, err
	}
	for i, pod := range s.GetPods() {
		if _, err := requestTable.get(pod.GetRequests()); err != nil {
			return Received{}, fmt.Errorf("pods[%d].requests.%w", i, err)
		}
	}
	node, pods := nodeparts.Split(s)
	inventory, err := parseInventory(node.Parts[len(pods)], s)
	if err != nil {
		return Received{}, err
	}
	parsed := &parsedNode{inventory: inventory, state: node.State, checksum: node.Checksum(), pods: make([]*parsedPod, len(pods))}
	received := Received{State: node.State, Parts: make([]ReceivedPart, 0, len(node.Parts)), NUMANodes: inventory.numaNodes}
	for i, pod := range pods {
		parsed.pods[i], err = inventory.parsePod(node.Parts[i], pod)
		if err != nil {
			return Received{}, err
		}
		received.Parts = append(received.Parts, ReceivedPart{Part: node.Parts[i], Pod: pod})
	}
	received.Parts = append(received.Parts, ReceivedPart{Part: inventory.Part})
	received.Report, err = parsed.assembleStored()
	return received, err
}

// FromParts builds the report of stored parts, which may be in any order. It takes the parts that an
// earlier report of the node has too from that report, which may be nil.
func FromParts(node nodeparts.Node, earlier *model.Report) (*model.Report, error) {
	at := slices.IndexFunc(node.Parts, func(part nodeparts.Part) bool { return part.Kind == nodeparts.Inventory })
	if at < 0 {
		return nil, errors.New("its inventory is missing")
	}
	parsed := &parsedNode{state: node.State, checksum: node.Checksum(), pods: make([]*parsedPod, 0, len(node.Parts)-1)}
	known := map[int64]*parsedPod{}
	var err error
	if before := originalOf(earlier); before != nil && before.inventory.Digest == node.Parts[at].Digest {
		parsed.inventory = before.inventory
		for _, pod := range before.pods {
			known[pod.Digest] = pod
		}
	} else {
		parsed.inventory, err = decodeInventory(node.Parts[at])
		if err != nil {
			return nil, err
		}
	}
	for _, part := range node.Parts {
		if part.Kind == nodeparts.Inventory {
			continue
		}
		pod := known[part.Digest]
		if pod == nil {
			pod, _, err = parsed.inventory.decodePod(part, proto.Unmarshal)
			if err != nil {
				return nil, err
			}
		}
		parsed.pods = append(parsed.pods, pod)
	}
	slices.SortStableFunc(parsed.pods, func(a, b *parsedPod) int {
		if order := a.compare(b); order != 0 {
			return order
		}
		return nodeparts.ComparePodBodies(a.Body, b.Body)
	})
	return parsed.assembleStored()
}

// Snapshot returns the snapshot that a report was parsed from, with its pods and containers in order of name.
func Snapshot(r *model.Report) (*headroomv1.NodeSnapshot, error) {
	parsed := originalOf(r)
	if parsed == nil {
		return &headroomv1.NodeSnapshot{}, nil
	}
	s, err := nodeparts.Join(parsed.parts(), proto.Unmarshal)
	if err != nil {
		return nil, fmt.Errorf("decode snapshot: %w", err)
	}
	return s, nil
}

func checkLimits(s *headroomv1.NodeSnapshot) error {
	online, err := cpuset.Parse(s.GetMachine().GetOnlineCpus())
	if err != nil {
		return fmt.Errorf("machine.onlineCpus: %w", err)
	}
	return errors.Join(
		checkLimit(online.Len(), model.MaxCPUs, "CPUs"),
		checkLimit(len(s.GetMachine().GetNumaNodes()), model.MaxNUMANodes, "NUMA nodes"),
		checkLimit(len(s.GetDevices()), model.MaxDevices, "devices"),
		checkLimit(len(s.GetPods()), model.MaxPods, "pods"),
		checkLimit(len(s.GetContainers()), model.MaxHostContainers, "containers outside Kubernetes"),
		checkLimit(len(s.GetMachine().GetCores()), model.MaxCPUs, "cores"),
	)
}

func checkLimit(count, limit int, what string) error {
	if count <= limit {
		return nil
	}
	return fmt.Errorf("%d %s are past the limit of %d for one node", count, what, limit)
}

// NUMATotals builds a node's totals from a snapshot that was made up from a NodeResourceTopology. fingerprint may be nil.
func NUMATotals(s *headroomv1.NodeSnapshot, fingerprint *headroomv1.PodFingerprint) (*model.NUMATotals, error) {
	report, err := New(s)
	if err == nil && report.Kubelet == nil {
		err = errors.New("it describes no kubelet")
	}
	return &model.NUMATotals{
		Report:      report,
		Fingerprint: model.PodFingerprint{Value: fingerprint.GetValue(), Method: fingerprint.GetMethod()},
	}, err
}
