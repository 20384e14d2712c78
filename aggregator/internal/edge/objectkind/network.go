package objectkind

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// The network resources injector reads these annotations of a NetworkAttachmentDefinition.
const (
	networkResourceAnnotation     = "k8s.v1.cni.cncf.io/resourceName"
	networkNodeSelectorAnnotation = "k8s.v1.cni.cncf.io/nodeSelector"
)

var networkAttachmentDefinitionKind = Custom(Kind{
	Name:       "NetworkAttachmentDefinition",
	Plural:     "NetworkAttachmentDefinitions",
	Versions:   []schema.GroupVersion{{Group: "k8s.cni.cncf.io", Version: "v1"}},
	Namespaced: true,
	InHistory:  true,
	resource:   "network-attachment-definitions",
}, networkAttachmentDefinition)

// networkAttachmentDefinition leaves out the spec, which is for the CNI plugin alone and may hold secrets.
func networkAttachmentDefinition(object *CustomObject[struct{}, struct{}]) (kubeobject.Object, error) {
	definition := &kubeobject.NetworkAttachmentDefinition{
		Meta:     metaOf(object.ObjectMeta),
		Resource: object.Annotations[networkResourceAnnotation],
	}
	isExtendedResource := strings.Contains(definition.Resource, "/") && len(validation.IsQualifiedName(definition.Resource)) == 0
	if definition.Resource != "" && !isExtendedResource {
		const format = "metadata.annotations.%s: %.253q is not the name of a device plugin's resource, such as intel.com/sriov"
		return nil, fmt.Errorf(format, networkResourceAnnotation, definition.Resource)
	}

	selector, hasSelector := object.Annotations[networkNodeSelectorAnnotation]
	if !hasSelector {
		return definition, nil
	}
	key, value, _ := strings.Cut(selector, "=")
	key = strings.TrimSpace(key)
	value = strings.TrimSpace(value)
	if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
		return nil, fmt.Errorf("metadata.annotations.%s: %.253q is not one label, written as KEY=VALUE", networkNodeSelectorAnnotation, selector)
	}
	definition.NodeSelector = map[string]string{key: value}
	return definition, nil
}

var hyperNodeKind = Custom(Kind{
	Name:      kubeobject.HyperNodeKind,
	Plural:    "HyperNodes",
	Versions:  []schema.GroupVersion{{Group: "topology.volcano.sh", Version: "v1alpha1"}},
	InHistory: true,
}, hyperNode)

type hyperNodeSpec struct {
	// Tier was text in the first release of the API.
	Tier     *intstr.IntOrString `json:"tier"`
	TierName string              `json:"tierName,omitempty"`
	Members  []hyperNodeMember   `json:"members,omitempty"`
}

type hyperNodeMember struct {
	Type     string `json:"type"`
	Selector struct {
		ExactMatch *struct {
			Name string `json:"name"`
		} `json:"exactMatch,omitempty"`
		RegexMatch *struct {
			Pattern string `json:"pattern"`
		} `json:"regexMatch,omitempty"`
		LabelMatch *metav1.LabelSelector `json:"labelMatch,omitempty"`
	} `json:"selector"`
}

func hyperNode(object *CustomObject[hyperNodeSpec, struct{}]) (kubeobject.Object, error) {
	spec := object.Spec
	if spec.Tier == nil {
		return nil, errors.New("spec.tier: missing")
	}
	tier, err := strconv.ParseInt(spec.Tier.String(), 10, 32)
	if err != nil || tier < 0 {
		return nil, fmt.Errorf("spec.tier: %.40q is not a whole number from 0", spec.Tier.String())
	}
	converted := &kubeobject.HyperNode{Meta: metaOf(object.ObjectMeta), Tier: int(tier), TierName: spec.TierName}
	for i, member := range spec.Members {
		if err := addMember(converted, member); err != nil {
			return nil, fmt.Errorf("spec.members[%d].%w", i, err)
		}
	}
	return converted, nil
}

// addMember adds one of a HyperNode's members. Its errors begin with the field.
func addMember(to *kubeobject.HyperNode, member hyperNodeMember) error {
	selector := member.Selector
	selectors := 0
	for _, isSet := range []bool{selector.ExactMatch != nil, selector.RegexMatch != nil, selector.LabelMatch != nil} {
		if isSet {
			selectors++
		}
	}
	switch {
	case member.Type != "Node" && member.Type != kubeobject.HyperNodeKind:
		return fmt.Errorf("type: must be Node or HyperNode, not %.40q", member.Type)
	case selectors != 1:
		return errors.New("selector: needs exactly one of exactMatch, regexMatch and labelMatch")
	case selector.ExactMatch != nil && selector.ExactMatch.Name == "":
		return errors.New("selector.exactMatch.name: missing")
	case member.Type == kubeobject.HyperNodeKind:
		// Volcano's scheduler finds a HyperNode only by its exact name, and ignores other selectors.
		if selector.ExactMatch != nil {
			to.Children = append(to.Children, selector.ExactMatch.Name)
		}
	case selector.ExactMatch != nil:
		to.NodeNames = append(to.NodeNames, selector.ExactMatch.Name)
	case selector.RegexMatch != nil:
		if selector.RegexMatch.Pattern == "" {
			return errors.New("selector.regexMatch.pattern: missing")
		}
		pattern, err := regexp.Compile(selector.RegexMatch.Pattern)
		if err != nil {
			return fmt.Errorf("selector.regexMatch.pattern: %.300w", err)
		}
		to.NodePatterns = append(to.NodePatterns, pattern)
	default:
		labels, err := metav1.LabelSelectorAsSelector(selector.LabelMatch)
		if err != nil {
			return fmt.Errorf("selector.labelMatch: %.300w", err)
		}
		to.NodeSelectors = append(to.NodeSelectors, labels)
	}
	return nil
}
