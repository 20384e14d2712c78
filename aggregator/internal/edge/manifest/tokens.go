package manifest

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/headroom/headroom/internal/textfile"
	"github.com/headroom/headroom/internal/yamlfile"
)

const (
	tokenFileForm  = `the file must be of the form 'tokens: [{name: grafana, role: reader, token: "..."}]'`
	tokenEntryForm = `an entry must be of the form '{name: grafana, role: reader, token: "..."}'`
)

// Token is an entry of a token file.
type Token struct {
	// Line is where the entry begins.
	Line                      int
	Name, Role, Token, SHA256 TokenField
}

// TokenField is one value of an entry. A field that is missing is empty, and has the entry's line.
type TokenField struct {
	Text string
	Line int
}

// Tokens reads a token file, whose list may be empty. Its errors give a line and
// repeat nothing of the file, since any part of it may be a secret.
func Tokens(data []byte, source string) ([]Token, error) {
	if len(data) > MaxRequestBytes {
		return nil, &Error{Place: source, Problem: "is not text of at most 8 MiB"}
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, &Error{Place: source, Problem: err.Error()}
	}
	var documents []*yaml.Node
	for root, err := range yamlfile.Documents(text) {
		if syntax, failed := errors.AsType[*yamlfile.SyntaxError](err); failed {
			// The parser's own message may quote a token.
			return nil, badLine(source, max(syntax.Line, 1), "this is not YAML; indent with spaces, and put quotes around a value with punctuation")
		}
		documents = append(documents, root)
	}
	switch {
	case len(documents) == 0:
		return nil, badLine(source, 1, tokenFileForm)
	case len(documents) > 1:
		return nil, badLine(source, documents[1].Line, "a second document begins here; give each its own file")
	}
	list, err := tokenList(documents[0], source)
	if err != nil {
		return nil, err
	}
	var tokens []Token
	for _, entry := range list {
		token, err := tokenEntry(entry, source)
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, token)
	}
	return tokens, nil
}

func tokenList(document *yaml.Node, source string) ([]*yaml.Node, error) {
	fields, err := fieldsOfNode(document, source, tokenFileForm)
	if err != nil {
		return nil, err
	}
	for _, field := range fields {
		isList := field.value.Kind == yaml.SequenceNode || yamlfile.IsNull(field.value)
		if field.key != "tokens" || !isList {
			return nil, badLine(source, field.line, tokenFileForm)
		}
	}
	if len(fields) == 0 {
		return nil, badLine(source, document.Line, tokenFileForm)
	}
	return fields[0].value.Content, nil
}

func tokenEntry(entry *yaml.Node, source string) (Token, error) {
	fields, err := fieldsOfNode(entry, source, tokenEntryForm)
	if err != nil {
		return Token{}, err
	}
	missing := TokenField{Line: entry.Line}
	token := Token{Line: entry.Line, Name: missing, Role: missing, Token: missing, SHA256: missing}
	targets := map[string]*TokenField{"name": &token.Name, "role": &token.Role, "token": &token.Token, "sha256": &token.SHA256}
	for _, field := range fields {
		target := targets[field.key]
		switch {
		case target == nil:
			return Token{}, badLine(source, field.line, "an entry has only the keys name, role, token and sha256")
		case field.value.Kind != yaml.ScalarNode:
			return Token{}, badLine(source, field.line, "%s must be text", field.key)
		case yamlfile.IsNull(field.value):
			target.Line = field.line
		default:
			*target = TokenField{Text: field.value.Value, Line: field.line}
		}
	}
	return token, nil
}

// nodeField is a key of a YAML mapping, in lower case, with its value.
type nodeField struct {
	key   string
	line  int
	value *yaml.Node
}

// fieldsOfNode returns a mapping's fields in order of line, with aliases and merges resolved. form is the error for any other node.
func fieldsOfNode(mapping *yaml.Node, source, form string) ([]nodeField, error) {
	if mapping.Kind != yaml.MappingNode {
		return nil, badLine(source, mapping.Line, "%s", form)
	}
	keyLines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := strings.ToLower(pair[0].Value)
		if keyLines[key] != 0 {
			return nil, badLine(source, pair[0].Line, "a key is repeated; each entry begins with '- '")
		}
		keyLines[key] = pair[0].Line
	}
	var values map[string]yaml.Node
	if mapping.Decode(&values) != nil {
		return nil, badLine(source, mapping.Line, "%s", form)
	}
	var fields []nodeField
	for key, value := range values {
		key = strings.ToLower(key)
		// A merged field has no key in this mapping.
		fields = append(fields, nodeField{key: key, line: cmp.Or(keyLines[key], value.Line), value: cmp.Or(value.Alias, &value)})
	}
	slices.SortFunc(fields, func(a, b nodeField) int { return cmp.Or(a.line-b.line, strings.Compare(a.key, b.key)) })
	return fields, nil
}
