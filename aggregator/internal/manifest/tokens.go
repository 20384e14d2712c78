package manifest

import (
	"bytes"
	"encoding/json"
	"io"
	"regexp"

	"sigs.k8s.io/yaml"
)

var laterDocument = regexp.MustCompile(`(?ms)^[^#\n]*tokens.*^---.*^[^#\n]*tokens`)

// Token is an entry of a token file.
type Token struct {
	Name   string `json:"name"`
	Role   string `json:"role"`
	Token  string `json:"token"`
	SHA256 string `json:"sha256"`
}

// Tokens reads a token file, whose list may be empty. Its errors repeat nothing of it, since any part may be a secret.
func Tokens(data []byte, source string) ([]Token, error) {
	var file struct {
		Tokens []Token `json:"tokens"`
	}
	text, err := io.ReadAll(plainText(bytes.NewReader(data), source, MaxRequestBytes))
	if err != nil {
		return nil, &Error{Place: source, Problem: "is not text of at most 8 MiB"}
	}
	if laterDocument.Match(text) {
		return nil, &Error{Place: source, Problem: "holds more than one document; give each its own file"}
	}
	if text, err = yaml.YAMLToJSONStrict(text); err != nil {
		return nil, &Error{Place: source, Problem: "is not YAML, or repeats a key"}
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.DisallowUnknownFields(); decoder.Decode(&file) != nil || !bytes.HasPrefix(bytes.ToLower(text), []byte(`{"tokens":`)) {
		return nil, &Error{Place: source, Problem: `must be of the form 'tokens: [{name: grafana, role: reader, token: "..."}]', with quotes around what could be a number`}
	}
	return file.Tokens, nil
}
