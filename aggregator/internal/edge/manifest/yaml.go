package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// converter turns batches into JSON. The YAML library's own conversion would
// round numbers, and would let each of many small documents expand its aliases
// to the full.
type converter struct {
	source string
	// budget is what the rest of the stream may expand to, in bytes.
	budget int

	batch      batch
	out        []byte
	hasAnchors bool
}

func newConverter(source string) *converter { return &converter{source: source, budget: 4 << 20} }

// toJSON returns bytes that are valid until the next batch is read.
func (c *converter) toJSON(b batch) ([]byte, error) {
	// Most of what kubectl prints is indentation, which each later pass would scan again.
	if compact := bytes.NewBuffer(c.out[:0]); json.Compact(compact, b.text) == nil {
		c.out = compact.Bytes()
		return c.out, c.checkValueCount(b, ",", "[")
	}
	if err := c.checkValueCount(b, ",", "[", "\n", "- "); err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(b.text, &document); err != nil {
		return nil, c.syntaxError(b, err)
	}
	c.batch = b
	c.out = c.out[:0]
	c.hasAnchors = false
	c.budget += 8 * len(b.text)
	if len(document.Content) == 0 {
		return []byte("null"), nil
	}
	if err := c.write(document.Content[0], 1); err != nil {
		return nil, err
	}
	if b.more && c.hasAnchors {
		return nil, errKeepWhole
	}
	return c.out, nil
}

// checkValueCount estimates from the text, since each value of two bytes takes
// hundreds once it is parsed.
func (c *converter) checkValueCount(b batch, separators ...string) error {
	values := 0
	for _, separator := range separators {
		values += bytes.Count(b.text, []byte(separator))
	}
	if values > maxValues {
		return badLine(c.source, b.line, "past the limit of a million values or lines in one object")
	}
	return nil
}

var (
	startsAsJSON = regexp.MustCompile(`^[\s\[]*\{\s*"`)
	yamlProblem  = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
)

func (c *converter) syntaxError(b batch, yamlErr error) error {
	var syntax *json.SyntaxError
	if startsAsJSON.Match(b.text) && errors.As(json.Unmarshal(b.text, &struct{}{}), &syntax) {
		return badLine(c.source, b.line+bytes.Count(b.text[:max(0, syntax.Offset-1)], []byte("\n")), "not valid JSON: %v", syntax)
	}
	if bytes.IndexByte(b.text, 0) >= 0 {
		return &Error{Place: c.source, Problem: "binary data, not YAML or JSON"}
	}
	parts := yamlProblem.FindStringSubmatch(yamlErr.Error())
	line, _ := strconv.Atoi(parts[1]) // The library gives none for the first line.
	problem := clip(parts[2])
	switch {
	case strings.Contains(problem, "exceeded max depth"):
		return badLine(c.source, b.line+max(0, line-1), "%s", tooDeep)
	case bytes.Contains(b.text, []byte("\n\t")):
		problem += " (YAML is indented with spaces, never tabs)"
	case bytes.Contains(b.text, []byte("{{")):
		problem += templateHint
	}
	return badLine(c.source, b.line+max(0, line-1), "not valid YAML: %s", problem)
}

const templateHint = " (is this a template that has not been rendered?)"

func (c *converter) bad(n *yaml.Node, format string, args ...any) error {
	return badLine(c.source, c.batch.line+n.Line-1, format, args...)
}

// visit charges for a node, and follows it if it is an alias.
func (c *converter) visit(n *yaml.Node, depth int) (*yaml.Node, error) {
	target := n
	if n.Kind == yaml.AliasNode {
		target = n.Alias
	}
	c.hasAnchors = c.hasAnchors || target.Anchor != ""
	c.budget -= len(target.Value) + 4
	if c.budget < 0 {
		return nil, c.bad(n, "YAML aliases expand to many times the size of the file")
	}
	if depth > maxDepth && target.Kind != yaml.ScalarNode {
		return nil, c.bad(n, "%s", tooDeep)
	}
	return target, nil
}

func (c *converter) write(n *yaml.Node, depth int) error {
	n, err := c.visit(n, depth)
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
	for i := 0; i < len(mapping.Content); i += 2 {
		key, err := c.visit(mapping.Content[i], depth)
		value := mapping.Content[i+1]
		switch {
		case err != nil:
			return err
		case key.Kind != yaml.ScalarNode:
			return c.bad(key, "a key must be text%s", templateHint)
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case own[key.Value] && depth == 1:
			return c.bad(key, "the key %q is repeated; is a line of --- missing between two documents?", clip(key.Value))
		case own[key.Value]:
			return c.bad(key, "the key %q is repeated", clip(key.Value))
		case !written[key.Value]:
			c.writeString(key.Value)
			c.out = append(c.out, ':')
			if err := c.write(value, depth+1); err != nil {
				return err
			}
			c.out = append(c.out, ',')
			fallthrough
		default:
			own[key.Value] = true
			written[key.Value] = true
		}
	}
	for _, n := range merged {
		other, err := c.visit(n, depth+1)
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
		// Spellings that JSON lacks, such as .5, 0x10 and True. Infinity stays text.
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
