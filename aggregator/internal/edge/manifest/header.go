package manifest

import (
	"encoding/json"
	"fmt"
	"strings"
)

// header is what every object and list starts with.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Namespace       string `json:"namespace"`
		Name            string `json:"name"`
		ResourceVersion string `json:"resourceVersion"`
		// Continue is set in each page of a list but the last.
		Continue string `json:"continue"`
	} `json:"metadata"`
	Items json.RawMessage `json:"items"`
}

func readHeader(text []byte, place string) (header, error) {
	var h header
	if text[0] != '{' {
		return h, &Error{Place: place, Problem: fmt.Sprintf("%s is not an object with apiVersion and kind", clip(string(text)))}
	}
	if unmarshal(text, &h) == nil {
		return h, nil
	}
	_, bad := decodeChecked(text, &h)
	return h, bad.at(place)
}

func (h header) isList() bool {
	return len(h.Items) > 0 && (h.Kind == "" || strings.HasSuffix(h.Kind, "List"))
}

// items returns the items of a list.
func (h header) items(place string) ([]json.RawMessage, error) {
	if h.Metadata.Continue != "" {
		return nil, badField("metadata.continue", "is set, so this is only one page of a list; 'kubectl get' prints the whole list").at(place)
	}
	var items []json.RawMessage
	if json.Unmarshal(h.Items, &items) != nil {
		return nil, badField("items", "must be a list").at(place)
	}
	return items, nil
}
