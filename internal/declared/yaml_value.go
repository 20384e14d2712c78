package declared

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxExpandedBytes stops a few aliases from growing into gigabytes.
const maxExpandedBytes = 4 << 20

// value is a place in a YAML document. Decoding into structs would lose the
// field's path from errors, and turn 1.10 into 1.1 and 010 into 8.
type value struct {
	// node is nil for a field that is not there.
	node *yaml.Node
	path string
	// budget is how many more bytes the whole file may expand to.
	budget *int
}

// at returns the value that lies one step, such as ".name" or "[2]", below v.
func (v value) at(node *yaml.Node, step string) value {
	const nodeBytes = 8
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	*v.budget -= nodeBytes + len(step) + len(node.Value)
	return value{node: node, path: strings.TrimPrefix(v.path+step, "."), budget: v.budget}
}

func (v value) absent() bool {
	return v.node == nil || v.node.Tag == "!!null"
}

func (v value) errorf(format string, args ...any) error {
	return v.wrap(fmt.Errorf(format, args...))
}

func (v value) wrap(err error) error {
	switch {
	case err == nil:
		return nil
	case v.path == "":
		return fmt.Errorf("line %d: %w", v.node.Line, err)
	}
	return fmt.Errorf("line %d: %s: %w", v.node.Line, v.path, err)
}

func (v value) expect(kind yaml.Kind, want string) error {
	switch {
	case *v.budget < 0:
		return v.errorf("the file expands to more than %d MiB", maxExpandedBytes>>20)
	case v.node.Kind != kind && v.node.Kind == yaml.ScalarNode:
		return v.errorf("want %s, not %s", want, quote(v.node.Value))
	case v.node.Kind != kind:
		return v.errorf("want %s", want)
	}
	return nil
}

// text calls use with a scalar as it was written. Like the methods each and pairs,
// text does nothing if the value is absent.
func (v value) text(use func(string) error) error {
	if v.absent() {
		return nil
	}
	if err := v.expect(yaml.ScalarNode, "a single value"); err != nil {
		return err
	}
	return v.wrap(use(v.node.Value))
}

// each calls visit with each item of a list.
func (v value) each(visit func(value) error) error {
	if v.absent() {
		return nil
	}
	if err := v.expect(yaml.SequenceNode, "a list"); err != nil {
		return err
	}
	for i, node := range v.node.Content {
		item := v.at(node, fmt.Sprintf("[%d]", i))
		if item.absent() {
			return item.errorf("the item is empty")
		}
		if err := visit(item); err != nil {
			return err
		}
	}
	return nil
}

// pairs calls visit with each field of a mapping, in order.
func (v value) pairs(visit func(key string, field value) error) error {
	if v.absent() {
		return nil
	}
	if err := v.expect(yaml.MappingNode, "fields of the form key: value"); err != nil {
		return err
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := v.at(pair[0], "")
		if err := key.expect(yaml.ScalarNode, "a field's name"); err != nil {
			return err
		}
		name := key.node.Value
		if seen[name] {
			return key.errorf("field %s appears twice", quote(name))
		}
		seen[name] = true
		if err := visit(name, v.at(pair[1], "."+name)); err != nil {
			return err
		}
	}
	return nil
}

// fields returns a mapping's fields by name, and refuses any field but the known ones.
func (v value) fields(known ...string) (map[string]value, error) {
	if !v.absent() && v.node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(v.node.Content, 2) {
			if key := v.at(pair[0], ""); !slices.Contains(known, key.node.Value) {
				return nil, key.errorf("unknown field %s; known: %s", quote(key.node.Value), strings.Join(known, ", "))
			}
		}
	}
	fields := map[string]value{}
	return fields, v.pairs(func(key string, field value) error {
		fields[key] = field
		return nil
	})
}

// field looks one field up without checking the others.
func (v value) field(name string) value {
	if v.node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(v.node.Content, 2) {
			if pair[0].Value == name {
				return v.at(pair[1], "."+name)
			}
		}
	}
	return value{}
}
