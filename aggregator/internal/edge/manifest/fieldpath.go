package manifest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// fieldPathSyntax matches a path such as spec.groups[0].template.
var fieldPathSyntax = regexp.MustCompile(`^[\w-]+(\[\d{1,6}\])*(\.[\w-]+(\[\d{1,6}\])*)*$`)

func checkFieldPath(fieldPath, at string) *Error {
	if fieldPath != "" && !fieldPathSyntax.MatchString(fieldPath) {
		return wrongType(at, "a path such as spec.workers[0].template", fieldPath)
	}
	return nil
}

// An objectField is a value within an object that has no Go type. The value is nil if the object lacks the field.
type objectField struct {
	value any
	path  string
	// misspeltAs is the path of a field that the object has in place of this one, if their names nearly match.
	misspeltAs string
}

// at returns the field at a path below this one. The path must have passed checkFieldPath. No field has the empty path.
func (f objectField) at(fieldPath string) (objectField, *Error) {
	if fieldPath == "" {
		return objectField{}, nil
	}
	for step := range strings.SplitSeq(strings.ReplaceAll(fieldPath, "[", ".["), ".") {
		var bad *Error
		if strings.HasPrefix(step, "[") {
			index, _ := strconv.Atoi(strings.Trim(step, "[]")) // The syntax allows only digits here.
			f, bad = f.item(index)
		} else {
			f, bad = f.member(step)
		}
		if bad != nil {
			return f, bad
		}
	}
	return f, nil
}

func (f objectField) member(name string) (objectField, *Error) {
	members, isMapping := f.value.(map[string]any)
	if !isMapping && f.value != nil {
		return f, wrongType(f.path, "a mapping", f.value)
	}
	found := objectField{value: members[name], path: member(f.path, name)}
	if _, exists := members[name]; exists {
		return found, nil
	}
	for _, other := range slices.Sorted(maps.Keys(members)) {
		if len(other) <= len(name)+1 && levenshtein.ComputeDistance(strings.ToLower(other), strings.ToLower(name)) <= 1 {
			found.misspeltAs = member(f.path, other)
		}
	}
	return found, nil
}

func (f objectField) item(index int) (objectField, *Error) {
	items, isList := f.value.([]any)
	if !isList && f.value != nil {
		return f, wrongType(f.path, "a list", f.value)
	}
	found := objectField{path: element(f.path, index)}
	if index < len(items) {
		found.value = items[index]
	}
	return found, nil
}

// A namedField is an item of a list with its index, or an entry of a mapping with its key.
type namedField struct {
	objectField
	name string
}

// children returns the items of a list, or the entries of a mapping in order of key. It leaves out those that are null.
func (f objectField) children() ([]namedField, *Error) {
	var children []namedField
	switch value := f.value.(type) {
	case nil:
	case []any:
		for i, item := range value {
			children = append(children, namedField{objectField{value: item, path: element(f.path, i)}, fmt.Sprint(i)})
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			children = append(children, namedField{objectField{value: value[key], path: member(f.path, key)}, key})
		}
	default:
		return nil, wrongType(f.path, "a list or a mapping", value)
	}
	return slices.DeleteFunc(children, func(child namedField) bool { return child.value == nil }), nil
}

// decode decodes the field into target, which it leaves as it is if the field is absent. It returns the paths of unknown fields.
func (f objectField) decode(target any) ([]string, *Error) {
	if f.misspeltAs != "" {
		return []string{f.misspeltAs}, nil
	}
	if f.value == nil {
		return nil, nil
	}
	unknown, bad := decodeChecked(encodeTree(f.value), target)
	for i := range unknown {
		unknown[i] = f.path + "." + unknown[i]
	}
	return unknown, bad.under(f.path)
}

// under makes the error's field relative to the parent of the value that was checked. It returns nil if e is nil.
func (e *Error) under(parent string) *Error {
	switch {
	case e == nil:
	case e.Field == "" || strings.HasPrefix(e.Field, "["):
		e.Field = parent + e.Field
	default:
		e.Field = parent + "." + e.Field
	}
	return e
}
