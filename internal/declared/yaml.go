package declared

import (
	"fmt"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/headroom/headroom/internal/yamlfile"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	maxDepth    = 8
	maxNUMANode = 1023
)

// parseYAML reads documents that each hold a list of resources, bare or under "resources".
func parseYAML(text string) ([]*headroomv1.DeclaredResource, error) {
	var all list
	budget := maxExpandedBytes
	for root, err := range yamlfile.Documents([]byte(text)) {
		if err != nil {
			return nil, err
		}
		entries := value{path: "resources", budget: &budget}.at(root, "")
		if entries.node.Kind == yaml.MappingNode {
			entries.path = ""
			fields, err := entries.fields("resources")
			if err != nil {
				return nil, err
			}
			entries = fields["resources"]
		}
		if err := addEntries(&all, entries, nil, 1); err != nil {
			return nil, err
		}
	}
	return all.finish()
}

// addEntries reads resources that lie on the given NUMA node, if that is known.
func addEntries(siblings *list, entries value, numaNode *int32, depth int) error {
	return entries.each(func(entry value) error {
		if depth > maxDepth {
			return entry.errorf("resources are nested more than %d deep", maxDepth)
		}
		resource := &headroomv1.DeclaredResource{NumaNode: numaNode}
		var err error
		if !entry.field("type").absent() {
			err = readMesosEntry(resource, entry)
		} else {
			err = readEntry(resource, entry, depth)
		}
		if err != nil {
			return err
		}
		return entry.wrap(siblings.add(resource))
	})
}

func readEntry(resource *headroomv1.DeclaredResource, entry value, depth int) error {
	fields, err := entry.fields("name", "scalar", "members", "ranges", "attributes", "numaNode", "children")
	if err != nil {
		return err
	}
	for _, read := range []func() error{
		func() error { return readName(resource, entry, fields["name"]) },
		func() error { return readScalar(resource, fields["scalar"]) },
		func() error { return readMembers(resource, fields["members"]) },
		func() error { return readRanges(resource, fields["ranges"]) },
		func() error { return checkOneForm(resource, entry, "scalar, members and ranges") },
		func() error { return readAttributes(resource, fields["attributes"]) },
		func() error { return readNUMANode(resource, fields["numaNode"]) },
		func() error { return readChildren(resource, fields["children"], depth) },
	} {
		if err := read(); err != nil {
			return err
		}
	}
	return nil
}

func readName(resource *headroomv1.DeclaredResource, entry, name value) error {
	if name.absent() {
		return entry.errorf("name is missing")
	}
	return name.text(func(text string) error {
		resource.Name = text
		return checkName(text)
	})
}

func readScalar(resource *headroomv1.DeclaredResource, scalar value) error {
	return scalar.text(func(text string) (err error) {
		resource.Scalar, err = parseScalar(text)
		return err
	})
}

func readMembers(resource *headroomv1.DeclaredResource, members value) error {
	return members.each(func(member value) error {
		return member.text(func(text string) error { return addMember(resource, text) })
	})
}

func readRanges(resource *headroomv1.DeclaredResource, ranges value) error {
	return ranges.each(func(r value) error {
		return r.text(func(text string) error { return addRange(resource, text) })
	})
}

func checkOneForm(resource *headroomv1.DeclaredResource, entry value, forms string) error {
	given := 0
	for _, isGiven := range []bool{resource.Scalar != "", len(resource.Members) > 0, len(resource.Ranges) > 0} {
		if isGiven {
			given++
		}
	}
	if given != 1 {
		return entry.errorf("%s needs exactly one of %s, and has %d", resource.Name, forms, given)
	}
	return nil
}

func readAttributes(resource *headroomv1.DeclaredResource, attributes value) error {
	return attributes.pairs(func(key string, attribute value) error {
		if err := checkName(key); err != nil {
			return attribute.wrap(err)
		}
		if attribute.absent() {
			return attribute.errorf("the value is missing")
		}
		if resource.Attributes == nil {
			resource.Attributes = map[string]string{}
		}
		return attribute.text(func(text string) error {
			resource.Attributes[key] = text
			return nil
		})
	})
}

// readNUMANode sets the resource's NUMA node. Until then the resource has its parent's NUMA node, and the two must agree.
func readNUMANode(resource *headroomv1.DeclaredResource, numaNode value) error {
	return numaNode.text(func(text string) error {
		id, err := strconv.ParseUint(text, 10, 31)
		if err != nil || id > maxNUMANode {
			return fmt.Errorf("%s is not a number from 0 to %d; leave it out when it is unknown", quote(text), maxNUMANode)
		}
		if parent := resource.NumaNode; parent != nil && *parent != int32(id) {
			return fmt.Errorf("its parent is on NUMA node %d, not %d", *parent, id)
		}
		resource.NumaNode = new(int32(id))
		return nil
	})
}

func readChildren(resource *headroomv1.DeclaredResource, entries value, depth int) error {
	var children list
	err := addEntries(&children, entries, resource.NumaNode, depth+1)
	if err != nil || len(children.resources) == 0 {
		return err
	}
	// With several members or units, it would be unclear whether each has the children or all share them.
	if resource.Scalar != "1" && len(resource.Members) != 1 {
		return entries.errorf("a resource with children is one thing: give %s one member or scalar 1, and repeat it for each", resource.Name)
	}
	resource.Children, err = children.finish()
	return entries.wrap(err)
}
