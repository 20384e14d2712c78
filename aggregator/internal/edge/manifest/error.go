package manifest

import (
	"fmt"
	"slices"
	"strings"
)

// Error is bad input. Its text names the file, the object and the field.
type Error struct {
	// Place is the file and the line or object, such as "pods.yaml: document 2 (Pod web)".
	Place string
	// Field is a path such as "spec.containers[0].name", where one field is at fault.
	Field   string
	Problem string
}

func (e *Error) Error() string {
	parts := []string{e.Place, e.Field, e.Problem}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// badField leaves Place to the caller that knows the object.
func badField(field, format string, args ...any) *Error {
	return &Error{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// at returns a nil error for a nil e.
func (e *Error) at(place string) error {
	if e == nil {
		return nil
	}
	e.Place = place
	return e
}

func badLine(source string, line int, format string, args ...any) error {
	return &Error{Place: fmt.Sprintf("%s: line %d", source, line), Problem: fmt.Sprintf(format, args...)}
}

func member(path, name string) string {
	if path == "" {
		return clip(name)
	}
	return path + "." + clip(name)
}

func element(path string, index int) string { return fmt.Sprintf("%s[%d]", path, index) }

// clip keeps a message short however long the text that it quotes.
func clip(text string) string {
	const most = 253 // The longest name that Kubernetes allows.
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}
