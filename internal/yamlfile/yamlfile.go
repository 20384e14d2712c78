// Package yamlfile parses YAML text into documents. It is the only caller of the YAML parser.
package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"iter"

	"go.yaml.in/yaml/v3"
)

// Documents yields the root node of each document that is not empty, parsing one document at a time.
// It ends at the first error, which is a *SyntaxError.
func Documents(text []byte) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		err := parse(text, func(root *yaml.Node) bool {
			return IsNull(root) || yield(root, nil)
		})
		if err != nil {
			yield(nil, newSyntaxError(text, err))
		}
	}
}

// IsNull reports whether a node is empty or an explicit null.
func IsNull(node *yaml.Node) bool {
	return node.ShortTag() == "!!null"
}

// parse calls visit with the root of each document, until visit returns false.
func parse(text []byte, visit func(root *yaml.Node) bool) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if !visit(document.Content[0]) {
			return nil
		}
	}
}
