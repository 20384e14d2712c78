package kubeobject

import (
	"regexp"

	"k8s.io/apimachinery/pkg/labels"
)

// NetworkAttachmentDefinition is one of Multus's networks.
type NetworkAttachmentDefinition struct {
	Meta
	// Resource is the device plugin's resource of which each attachment takes one. It is empty if the network needs none.
	Resource string
	// NodeSelector is added to the node selector of each pod that attaches to the network.
	NodeSelector map[string]string
}

// Kind implements Object.
func (*NetworkAttachmentDefinition) Kind() string { return "NetworkAttachmentDefinition" }

// HyperNodeKind is the kind of a HyperNode.
const HyperNodeKind = "HyperNode"

// HyperNode is one unit of Volcano's network topology.
type HyperNode struct {
	Meta
	// Tier is lower for a unit whose nodes are closer together. TierName is another name for that tier, or is empty.
	Tier     int
	TierName string
	// Children names the HyperNodes that are members.
	Children []string
	// A node is a member if it has one of NodeNames, or matches one of NodePatterns or of NodeSelectors.
	NodeNames     []string
	NodePatterns  []*regexp.Regexp
	NodeSelectors []labels.Selector
}

// Kind implements Object.
func (*HyperNode) Kind() string { return HyperNodeKind }
