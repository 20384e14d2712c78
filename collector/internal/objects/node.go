package objects

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Node is a Node object.
type Node struct {
	Kind     string `json:"kind,omitempty"`
	Metadata struct {
		Name   string            `json:"name"`
		Labels map[string]string `json:"labels,omitempty"`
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
		Capacity    Resources `json:"capacity,omitempty"`
		Allocatable Resources `json:"allocatable,omitempty"`
		NodeInfo    struct {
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
