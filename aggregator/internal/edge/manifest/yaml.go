package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/headroom/headroom/internal/yamlfile"
)

// readYAML calls each with every document that is not empty, as JSON.
func readYAML(text []byte, source string, each func(document []byte) error) error {
	if err := checkYAMLSize(text, source); err != nil {
		return err
	}
	c := converter{source: source, budget: 8*len(text) + 4<<20}
	for root, err := range yamlfile.Documents(text) {
		if err != nil {
			return explainYAML(err, source)
		}
		c.out = nil
		if err := c.write(root, 1); err != nil {
			return err
		}
		if err := each(c.out); err != nil {
			return err
		}
	}
	return nil
}

func isYAML(text []byte) bool {
	if checkYAMLSize(text, "") != nil {
		return false
	}
	for _, err := range yamlfile.Documents(text) {
		if err != nil {
			return false
		}
	}
	return true
}

// checkYAMLSize refuses a document that is too large before the parser builds it in memory,
// where a value of two bytes takes hundreds.
func checkYAMLSize(text []byte, source string) error {
	var number, size, values int
	for line := range bytes.Lines(text) {
		number++
		if bytes.HasPrefix(line, []byte("---")) && documentMarker.Match(line) {
			size = 0
			values = 0
		}
		size += len(line)
		values += 1 + countJSONValues(line) + bytes.Count(line, []byte("- "))
		if size > maxObjectBytes {
			return badLine(source, number, "past the limit of 32 MiB for one YAML document; %s", useJSON)
		}
		if values > maxValues {
			return badLine(source, number, "past the limit of a million values or lines in one YAML document; %s", useJSON)
		}
	}
	return nil
}

func explainYAML(err error, source string) error {
	syntax, isSyntax := errors.AsType[*yamlfile.SyntaxError](err)
	if isSyntax && strings.Contains(syntax.Problem, "exceeded max depth") {
		return badLine(source, max(syntax.Line, 1), tooDeep)
	}
	return &Error{Place: source, Problem: err.Error()}
}

// converter writes YAML nodes as JSON. The YAML library's own conversion would round numbers,
// and would let each of many small documents expand its aliases to the full.
type converter struct {
	source string
	// budget is how many more bytes the file may expand to.
	budget int
	out    []byte
}

func (c *converter) bad(n *yaml.Node, format string, args ...any) error {
	return badLine(c.source, n.Line, format, args...)
}

// resolve follows a node if it is an alias, and takes the node's size from the budget.
func (c *converter) resolve(n *yaml.Node, depth int) (*yaml.Node, error) {
	target := n
	if n.Kind == yaml.AliasNode {
		target = n.Alias
	}
	c.budget -= len(target.Value) + 4
	if c.budget < 0 {
		return nil, c.bad(n, "YAML aliases expand to many times the size of the file")
	}
	if depth > maxDepth && target.Kind != yaml.ScalarNode {
		return nil, c.bad(n, tooDeep)
	}
	return target, nil
}

func (c *converter) write(n *yaml.Node, depth int) error {
	n, err := c.resolve(n, depth)
	if err != nil {
		return err
	}
	switch n.Kind {
	case yaml.MappingNode:
		c.out = append(c.out, '{')
		err = c.writeMembers(n, map[string]bool{}, depth)
		c.out = append(bytes.TrimSuffix(c.out, []byte(",")), '}')
		return err
	case yaml.SequenceNode:
		c.out = append(c.out, '[')
		for _, item := range n.Content {
			if err := c.write(item, depth+1); err != nil {
				return err
			}
			c.out = append(c.out, ',')
		}
		c.out = append(bytes.TrimSuffix(c.out, []byte(",")), ']')
	default:
		c.writeScalar(n)
	}
	return nil
}

// writeMembers writes a mapping's own keys, then those that it merges with
// "<<", leaving out any that are written already.
func (c *converter) writeMembers(mapping *yaml.Node, written map[string]bool, depth int) error {
	var merged []*yaml.Node
	own := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, err := c.resolve(pair[0], depth)
		if err != nil {
			return err
		}
		value := pair[1]
		switch {
		case key.Kind != yaml.ScalarNode:
			return c.bad(key, "a key must be text (%s)", yamlfile.TemplateHint)
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
			continue
		case key.Tag == "!!merge":
			merged = append(merged, value)
			continue
		case own[key.Value] && depth == 1:
			return c.bad(key, "the key %q is repeated; is a line of --- missing between two documents?", clip(key.Value))
		case own[key.Value]:
			return c.bad(key, "the key %q is repeated", clip(key.Value))
		}
		own[key.Value] = true
		if written[key.Value] {
			continue
		}
		written[key.Value] = true
		c.writeString(key.Value)
		c.out = append(c.out, ':')
		if err := c.write(value, depth+1); err != nil {
			return err
		}
		c.out = append(c.out, ',')
	}
	for _, n := range merged {
		other, err := c.resolve(n, depth+1)
		if err != nil {
			return err
		}
		if other.Kind != yaml.MappingNode {
			return c.bad(n, "only a mapping can be merged with <<")
		}
		if err := c.writeMembers(other, written, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) writeScalar(n *yaml.Node) {
	switch n.ShortTag() {
	case "!!null":
		c.out = append(c.out, "null"...)
		return
	case "!!int", "!!float", "!!bool":
		if json.Valid([]byte(n.Value)) {
			c.out = append(c.out, n.Value...)
			return
		}
		// The library decodes the spellings that JSON lacks, such as .5, 0x10 and True. Infinity stays text.
		var value any
		if n.Decode(&value) == nil {
			if text, err := json.Marshal(value); err == nil {
				c.out = append(c.out, text...)
				return
			}
		}
	}
	c.writeString(n.Value)
}

func (c *converter) writeString(text string) {
	quoted, _ := json.Marshal(text) // A string always encodes.
	c.out = append(c.out, quoted...)
}
