package podspec

import (
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/testing/protocmp"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// fill sets every field of a message. Each string is a number, so that it is a valid quantity too.
func fill(message protoreflect.Message, depth int) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		switch {
		case field.IsMap():
			message.Mutable(field).Map().Set(protoreflect.ValueOfString("key").MapKey(), scalar(field.MapValue(), i))
		case field.Message() != nil && depth == 0:
		case field.Message() != nil && field.IsList():
			fill(message.Mutable(field).List().AppendMutable().Message(), depth-1)
		case field.Message() != nil:
			fill(message.Mutable(field).Message(), depth-1)
		case field.IsList():
			message.Mutable(field).List().Append(scalar(field, i))
		default:
			message.Set(field, scalar(field, i))
		}
	}
}

func scalar(field protoreflect.FieldDescriptor, position int) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(true)
	case protoreflect.Int32Kind:
		return protoreflect.ValueOfInt32(int32(position + 1))
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(1)
	case protoreflect.DoubleKind:
		return protoreflect.ValueOfFloat64(float64(position + 1))
	case protoreflect.BytesKind:
		return protoreflect.ValueOfBytes([]byte{1})
	case protoreflect.Int64Kind:
		return protoreflect.ValueOfInt64(int64(position + 1))
	}
	return protoreflect.ValueOfString(strconv.Itoa(position + 1))
}

func TestEveryFieldSurvivesTheModel(t *testing.T) {
	want := &headroomv1.PodSpec{}
	fill(want.ProtoReflect(), 5)
	if diff := cmp.Diff(want, Message(Parse(want)), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}
