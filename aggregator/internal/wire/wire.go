// Package wire decodes protobuf from the network. Two bytes can stand for a
// message of hundreds, so it counts what there is before any of it is built.
package wire

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	// MaxItems bounds the messages and list items in one message.
	MaxItems = 500_000
	maxDepth = 100
	// harmless is a size that cannot hold more than a few megabytes' worth.
	harmless = 32 << 10
)

// Limits bounds lists by the names of their fields.
type Limits map[protoreflect.FullName]Limit

// Limit is the most that a list can have. Of follows the number in an error, as in "pods for one node".
type Limit struct {
	Most int
	Of   string
}

// Decode fails on what is malformed or past a limit. The limits are checked only where that saves memory.
func Decode(data []byte, into proto.Message, limits Limits) error {
	if len(data) > harmless {
		c := counter{limits: limits}
		if err := c.walk(data, into.ProtoReflect().Descriptor(), 0); err != nil {
			return err
		}
	}
	return proto.UnmarshalOptions{RecursionLimit: maxDepth}.Unmarshal(data, into)
}

type counter struct {
	limits Limits
	items  int
}

// walk leaves what is malformed for the decoder to name, which stops at the same place.
func (c *counter) walk(data []byte, message protoreflect.MessageDescriptor, depth int) error {
	var last protoreflect.FieldDescriptor
	var run int
	for len(data) > 0 && depth <= maxDepth {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return nil
		}
		field, whole := message.Fields().ByNumber(number), data[:size]
		if data = data[size:]; field == nil || kind != protowire.BytesType {
			continue
		}
		if field.Cardinality() == protoreflect.Repeated {
			if c.items++; c.items > MaxItems {
				return fmt.Errorf("the message is past the limit of %d list items in all", MaxItems)
			}
			if field != last {
				last, run = field, 0
			}
			if run++; run > c.limits[field.FullName()].Most && c.limits[field.FullName()].Most > 0 {
				return fmt.Errorf("%s: past the limit of %d %s", field.JSONName(), run-1, c.limits[field.FullName()].Of)
			}
		}
		if field.Message() != nil && !field.IsMap() {
			_, _, tag := protowire.ConsumeTag(whole)
			inner, _ := protowire.ConsumeBytes(whole[tag:])
			if err := c.walk(inner, field.Message(), depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
