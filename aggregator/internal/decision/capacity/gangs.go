package capacity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// racks is the lowest level above the nodes in the fleet's first topology.
type racks struct{ tree *network.Tree }

func racksOf(fleet cache.Snapshot) racks {
	first := fleet.Topologies.List()[0]
	if len(first.Levels) > 1 {
		return racks{fleet.Topologies.Tree(first)}
	}
	return racks{}
}

// of returns the index of a node's rack, or -1 if the rack is unknown.
func (r racks) of(node string) int32 {
	if r.tree == nil {
		return -1
	}
	leaf, found := r.tree.Leaf(node)
	if !found {
		return -1
	}
	rack := r.tree.Nodes()[leaf].Parent
	if r.tree.Units[len(r.tree.Levels)-1][rack].Unknown {
		return -1
	}
	return rack
}

// jobKey names the pods of one job that have one shape.
type jobKey struct {
	shape *shape
	name  string
}

// jobPods says where the pods of one jobKey run.
type jobPods struct {
	count int
	// firstNode and firstRack are where the first pod runs.
	firstNode string
	firstRack int32
	// severalRacks is also set when a rack is unknown.
	severalNodes, severalRacks bool
}

func (j *jobPods) add(node string, rack int32) {
	if j.count == 0 {
		j.firstNode = node
		j.firstRack = rack
	}
	j.count++
	if node != j.firstNode {
		j.severalNodes = true
	}
	if rack < 0 || rack != j.firstRack {
		j.severalRacks = true
	}
}

// jobOf returns a name that the pods of one job have in common. It returns "" for a pod that cannot be part of a gang.
func jobOf(pod *model.Pod) string {
	if pod.Workload != "" {
		kind, _, _ := strings.Cut(pod.Workload, "/")
		if slices.Contains([]string{"Deployment", "ReplicaSet", "DaemonSet", "Node"}, kind) {
			return ""
		}
		return namespaceOf(pod.Name) + "/" + pod.Workload
	}
	// Without a known controller, pods that are named like worker-0 and worker-1 count as one job.
	prefix := strings.TrimRight(pod.Name, "0123456789")
	if prefix != pod.Name && strings.HasSuffix(prefix, "-") {
		return prefix
	}
	return ""
}

// moveToGangShape moves the pods of one gang from their shape to the shape for gangs of that size.
func moveToGangShape(s *shape, size int, byKey map[string]*shape) {
	key := fmt.Sprint(s.key, " by ", size)
	if byKey[key] == nil {
		byKey[key] = &shape{
			key:          key,
			pod:          s.pod,
			example:      s.example,
			requests:     s.requests,
			deviceCounts: s.deviceCounts,
			gang:         size,
		}
	}
	s.pods -= size
	byKey[key].pods += size
}
