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

// badField returns an Error without a Place. The caller that knows the object adds the place with at.
func badField(field, format string, args ...any) *Error {
	return &Error{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// at sets the error's Place. It returns a nil error if e is nil.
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

// member returns the path of the field called name in the object at path.
func member(path, name string) string {
	if path == "" {
		return clip(name)
	}
	return path + "." + clip(name)
}

// element returns the path of an item of the list at path.
func element(path string, index int) string { return fmt.Sprintf("%s[%d]", path, index) }

// clip keeps a message short however long the text that it quotes.
func clip(text string) string {
	// Kubernetes allows no longer name than this.
	const most = 253
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}
