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
	Status struct {
		Capacity    Resources `json:"capacity,omitempty"`
		Allocatable Resources `json:"allocatable,omitempty"`
		NodeInfo    struct {
			KubeletVersion string `json:"kubeletVersion,omitempty"`
		} `json:"nodeInfo,omitzero"`
	} `json:"status"`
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
