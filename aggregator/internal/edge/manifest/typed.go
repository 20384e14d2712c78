package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Into decodes the object into a pointer to a Kubernetes type. Unknown fields
// are passed over, since a newer cluster prints them.
func (o Object) Into(kubernetesObject any) error {
	if !mayHoldHugeNumber(o.JSON) && unmarshal(o.JSON, kubernetesObject) == nil {
		return nil
	}
	_, bad := decodeChecked(o.JSON, kubernetesObject)
	return bad.at(o.Place)
}

// kubernetesJSON has the rules by which Kubernetes decodes JSON: those of encoding/json, except that the case of a name matters.
var kubernetesJSON = jsonv2.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsonv2.MatchCaseInsensitiveNames(false),
	// The older way to report errors takes one more pass over the text.
	jsonv1.ReportErrorsWithLegacySemantics(false),
)

// unmarshal is the quick way to decode. Its errors are not fit to show.
func unmarshal(text []byte, target any) error { return jsonv2.Unmarshal(text, target, kubernetesJSON) }

// decodeChecked is the slow way to decode: it compares each value with its
// field's type first, so that it can name the field. It returns the unknown fields.
func decodeChecked(text []byte, target any) (unknown []string, bad *Error) {
	tree, bad := parseTree(text)
	if bad != nil {
		return nil, bad
	}
	var check typeCheck
	tree, bad = check.value(tree, reflect.TypeOf(target), "")
	if bad != nil {
		return nil, bad
	}
	// Decode the checked tree and not the text, in which a repeated key could hide an unchecked value.
	if err := kjson.Unmarshal(encodeTree(tree), target); err != nil {
		return nil, badField("", "%v", err)
	}
	return check.unknown, nil
}

func parseTree(text []byte) (any, *Error) {
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, badField("", "%v", err)
	}
	return tree, nil
}

func encodeTree(tree any) []byte {
	text, _ := json.Marshal(tree) // What was decoded from JSON always encodes.
	return text
}

func wrongType(path, want string, got any) *Error {
	description := clip(string(encodeTree(got)))
	switch got.(type) {
	case map[string]any:
		description = "a mapping"
	case []any:
		description = "a list"
	}
	return badField(path, "must be %s, not %s", want, description)
}

// yamlBools are the older spellings that kubectl still reads as booleans.
var yamlBools = map[string]bool{"yes": true, "y": true, "on": true, "no": false, "n": false, "off": false}

func asBool(value any, path string) (any, *Error) {
	switch v := value.(type) {
	case bool:
		return v, nil
	case string:
		if truth, known := yamlBools[strings.ToLower(v)]; known {
			return truth, nil
		}
	}
	return nil, wrongType(path, "true or false", value)
}

// maxListItems bounds memory: "{}" in a list of containers decodes to 400 bytes.
const maxListItems = 100_000

// typeCheck compares decoded JSON with the Go type that is to hold it, and collects the paths of unknown fields.
type typeCheck struct {
	unknown   []string
	listItems int
}

func (c *typeCheck) value(value any, t reflect.Type, path string) (any, *Error) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if value == nil {
		return nil, nil
	}
	if t == reflect.TypeFor[resource.Quantity]() {
		return asQuantity(value, path)
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		if err := json.Unmarshal(encodeTree(value), reflect.New(t).Interface()); err != nil {
			return nil, badField(path, "%s", clip(err.Error()))
		}
		return value, nil
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return value, c.mapping(value, t, path)
	case reflect.Slice:
		if t.Elem().Kind() != reflect.Uint8 { // Bytes are written as text.
			return value, c.list(value, t.Elem(), path)
		}
	case reflect.Bool:
		return asBool(value, path)
	case reflect.String:
		if _, ok := value.(string); !ok {
			return nil, wrongType(path, "text in quotes", value)
		}
	case reflect.Int, reflect.Int32, reflect.Int64:
		number, _ := value.(json.Number)
		if _, err := strconv.ParseInt(string(number), 10, t.Bits()); err != nil {
			return nil, wrongType(path, fmt.Sprintf("a whole number of %d bits", t.Bits()), value)
		}
	}
	return value, nil
}

func (c *typeCheck) list(value any, itemType reflect.Type, path string) (bad *Error) {
	items, ok := value.([]any)
	if !ok {
		return wrongType(path, "a list", value)
	}
	c.listItems += len(items)
	if c.listItems > maxListItems {
		return badField(path, "past the limit of 100,000 list items in one object")
	}
	for i := range items {
		items[i], bad = c.value(items[i], itemType, element(path, i))
		if bad != nil {
			return bad
		}
	}
	return nil
}

func (c *typeCheck) mapping(value any, t reflect.Type, path string) (bad *Error) {
	members, ok := value.(map[string]any)
	if !ok {
		return wrongType(path, "a mapping", value)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var memberType reflect.Type
		if t.Kind() == reflect.Map {
			memberType = t.Elem()
		} else {
			memberType = jsonFields(t)[name]
			if memberType == nil {
				c.unknown = append(c.unknown, member(path, name))
				continue
			}
		}
		// Kubernetes would read an empty amount as zero.
		isAmount := t.Kind() == reflect.Map && memberType == reflect.TypeFor[resource.Quantity]()
		if isAmount && members[name] == nil {
			return badField(member(path, name), "has no amount")
		}
		members[name], bad = c.value(members[name], memberType, member(path, name))
		if bad != nil {
			return bad
		}
	}
	return nil
}

var fieldsByType sync.Map

// jsonFields maps a struct's JSON names to their types.
func jsonFields(t reflect.Type) map[string]reflect.Type {
	if known, ok := fieldsByType.Load(t); ok {
		return known.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" {
			fields[name] = field.Type
		} else if field.Anonymous && field.Type.Kind() == reflect.Struct {
			maps.Copy(fields, jsonFields(field.Type))
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}
