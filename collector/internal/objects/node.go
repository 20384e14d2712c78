package objects

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/headroom/headroom/internal/vgpu"
)

// Node is a Node object.
type Node struct {
	Kind     string `json:"kind,omitempty"`
	Metadata struct {
		Name        string               `json:"name"`
		Labels      map[string]string    `json:"labels,omitempty"`
		Annotations vgpu.NodeAnnotations `json:"annotations,omitzero"`
	} `json:"metadata"`
	Spec struct {
		Unschedulable bool    `json:"unschedulable,omitempty"`
		Taints        []Taint `json:"taints,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions []struct {
			Type   string `json:"type"`
			Status string `json:"status"`
		} `json:"conditions,omitempty"`
		DeclaredFeatures []string  `json:"declaredFeatures,omitempty"`
		Capacity         Resources `json:"capacity,omitempty"`
		Allocatable      Resources `json:"allocatable,omitempty"`
		NodeInfo         struct {
			KubeletVersion string `json:"kubeletVersion,omitempty"`
		} `json:"nodeInfo,omitzero"`
	} `json:"status"`
}

// Taint is a taint of a Node.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// UnhealthyDevices returns each extended resource's capacity less its allocatable, where that is above zero.
func (n *Node) UnhealthyDevices() map[string]int64 {
	var unhealthy map[string]int64
	for name, capacity := range n.Status.Capacity {
		allocatable := n.Status.Allocatable[name]
		if len(n.Status.Allocatable) == 0 || !strings.Contains(name, "/") || capacity.Cmp(allocatable) <= 0 {
			continue
		}
		if unhealthy == nil {
			unhealthy = map[string]int64{}
		}
		unhealthy[name] = capacity.Value() - allocatable.Value()
	}
	return unhealthy
}

// ParseNode reads a Node.
func ParseNode(data []byte) (*Node, error) {
	node := &Node{}
	if err := json.Unmarshal(data, node); err != nil {
		return nil, err
	}
	if node.Kind != "" && node.Kind != "Node" {
		return nil, fmt.Errorf("kind: %.40q is not Node", node.Kind)
	}
	if node.Metadata.Name == "" {
		return nil, errors.New("metadata.name: missing")
	}
	return node, nil
}
