package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
)

const headroomAPIVersion = "headroom.dev/v1"

// IntoHeadroomKind decodes one of Headroom's kinds, whose message lies under field. An
// unknown field is an error, numbers may stand for text, and an enum may be
// written in short, as "spread" for STRATEGY_SPREAD.
func (o Object) IntoHeadroomKind(field string, m proto.Message) error {
	return o.intoHeadroomKind(field, m).at(o.Place)
}

func (o Object) intoHeadroomKind(field string, m proto.Message) *Error {
	tree, bad := o.headroomSpec(field)
	if bad != nil {
		return bad
	}
	return decodeMessage(tree, m, field)
}

// headroomSpec checks the object's apiVersion, metadata and top-level fields, and returns the unchecked value of field.
func (o Object) headroomSpec(field string) (any, *Error) {
	if o.APIVersion != headroomAPIVersion {
		return nil, wrongType("apiVersion", headroomAPIVersion, o.APIVersion)
	}
	tree, bad := parseTree(o.JSON)
	if bad != nil {
		return nil, bad
	}
	members, _ := tree.(map[string]any)
	known := []string{"apiVersion", "kind", "metadata", field}
	// kubectl prints a custom resource with the status that Headroom wrote.
	if slices.Contains(model.Kinds, o.Kind) {
		delete(members, "status")
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if !slices.Contains(known, name) {
			return nil, unknownField(clip(name), known)
		}
	}
	var check typeCheck
	if _, bad := check.value(members["metadata"], reflect.TypeFor[metav1.ObjectMeta](), "metadata"); bad != nil {
		return nil, bad
	}
	if len(check.unknown) > 0 {
		return nil, unknownField(check.unknown[0], []string{"name", "namespace", "labels", "annotations"})
	}
	if members[field] == nil {
		return nil, badField(field, "missing")
	}
	return members[field], nil
}

func unknownField(path string, known []string) *Error {
	return badField(path, "unknown field; the fields here are %s", strings.Join(known, ", "))
}

func decodeMessage(tree any, m proto.Message, path string) *Error {
	if bad := normalizeMessage(tree, m.ProtoReflect().Descriptor(), path); bad != nil {
		return bad
	}
	if err := protojson.Unmarshal(encodeTree(tree), m); err != nil {
		return badField(path, "%s", clip(err.Error()))
	}
	return nil
}

// normalizeMessage rewrites tree in place into what protojson accepts. It
// repeats some of protojson's checks, whose errors give an offset and no path.
func normalizeMessage(tree any, message protoreflect.MessageDescriptor, path string) (bad *Error) {
	if message.ParentFile().Package() == "google.protobuf" {
		return nil // Times and durations have a JSON form of their own.
	}
	members, ok := tree.(map[string]any)
	if !ok {
		return wrongType(path, "a mapping", tree)
	}
	fields := message.Fields()
	for _, name := range slices.Sorted(maps.Keys(members)) {
		field := fields.ByJSONName(name)
		if field == nil {
			field = fields.ByTextName(name)
		}
		if field == nil {
			known := make([]string, fields.Len())
			for i := range known {
				known[i] = fields.Get(i).JSONName()
			}
			return unknownField(member(path, name), known)
		}
		if _, both := members[field.JSONName()]; both && name != field.JSONName() {
			return badField(member(path, name), "repeats %s", field.JSONName())
		}
		members[name], bad = normalizeField(members[name], field, member(path, name))
		if bad != nil {
			return bad
		}
	}
	return nil
}

func normalizeField(value any, field protoreflect.FieldDescriptor, path string) (_ any, bad *Error) {
	switch {
	case value == nil:
	case field.IsMap():
		entries, ok := value.(map[string]any)
		if !ok {
			return nil, wrongType(path, "a mapping", value)
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			entries[key], bad = normalizeValue(entries[key], field.MapValue(), member(path, key))
			if bad != nil {
				return nil, bad
			}
		}
	case field.IsList():
		items, ok := value.([]any)
		if !ok {
			return nil, wrongType(path, "a list", value)
		}
		for i := range items {
			items[i], bad = normalizeValue(items[i], field, element(path, i))
			if bad != nil {
				return nil, bad
			}
		}
	default:
		return normalizeValue(value, field, path)
	}
	return value, nil
}

func normalizeValue(value any, field protoreflect.FieldDescriptor, path string) (any, *Error) {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return value, normalizeMessage(value, field.Message(), path)
	case protoreflect.EnumKind:
		return enumName(value, field.Enum(), path)
	case protoreflect.BoolKind:
		return asBool(value, path)
	case protoreflect.StringKind:
		switch value.(type) {
		case string, json.Number, bool:
			return fmt.Sprint(value), nil
		}
		return nil, wrongType(path, "text or a number", value)
	case protoreflect.Int32Kind:
		if _, err := strconv.ParseInt(fmt.Sprint(value), 10, 32); err != nil {
			return nil, wrongType(path, "a whole number of 32 bits", value)
		}
	case protoreflect.DoubleKind:
		if _, err := strconv.ParseFloat(fmt.Sprint(value), 64); err != nil {
			return nil, wrongType(path, "a plain number, such as 3.5", value)
		}
	}
	return value, nil
}

// enumName accepts a value's name, its number, or its name in short.
func enumName(value any, enum protoreflect.EnumDescriptor, path string) (any, *Error) {
	values := enum.Values()
	prefix := strings.TrimSuffix(string(values.Get(0).Name()), "UNSPECIFIED")
	given := strings.ToUpper(strings.ReplaceAll(fmt.Sprint(value), "-", "_"))
	var choices []string
	for i := range values.Len() {
		name := string(values.Get(i).Name())
		number := strconv.Itoa(int(values.Get(i).Number()))
		if given == name || prefix+given == name || given == number {
			return name, nil
		}
		choices = append(choices, strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(name, prefix), "_", "-")))
	}
	return nil, wrongType(path, "one of "+strings.Join(choices[1:], ", "), value)
}
