package render

import (
	"bytes"
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"
)

// JSON encodes a message with the same fields as the REST API.
func JSON(m proto.Message) ([]byte, error) {
	compact, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(m)
	if err != nil {
		return nil, err
	}
	// protojson varies its spacing from build to build, on purpose.
	var indented bytes.Buffer
	if err := json.Indent(&indented, compact, "", "  "); err != nil {
		return nil, err
	}
	// JSON does not escape DEL, the C1 controls or direction marks, and terminals act on those characters.
	safe := make([]byte, 0, indented.Len()+1)
	for _, r := range indented.String() {
		if r >= 0x7f && r <= 0xffff && isHidden(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = append(safe, string(r)...)
		}
	}
	return append(safe, '\n'), nil
}

// YAML encodes a message with the same fields as JSON, in alphabetical order as kubectl prints them.
func YAML(m proto.Message) ([]byte, error) {
	text, err := JSON(m)
	if err != nil {
		return nil, err
	}
	return yaml.JSONToYAML(text)
}
