// Package wire decodes protobuf from the network. Two bytes can stand for a
// message of hundreds, so it weighs what there is before any of it is built.
package wire

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	// maxWeight bounds the memory that a message is reckoned to take, beside its text.
	maxWeight = 160 << 20
	// A message weighs messageWeight and then valueWeight for each field that it could have.
	messageWeight, valueWeight, numberWeight = 48, 16, 8

	maxDepth = 100
	// harmless is a size that cannot hold more than a few megabytes' worth.
	harmless = 32 << 10
)

var (
	errTooHeavy = fmt.Errorf("the message has so many parts that it would pass the limit of %d MiB once decoded", maxWeight>>20)
	errTooDeep  = fmt.Errorf("the message is nested deeper than the limit of %d levels", maxDepth)
)

// Limits bounds lists by the names of their fields. All the lists of one name count together.
type Limits map[protoreflect.FullName]Limit

// Limit is the most that a list can have. Of follows the number in an error, as in "pods for one node".
type Limit struct {
	Most int
	Of   string
}

// Decode fails on what is malformed or past a limit. Limits are sure to be checked only where that saves memory.
func Decode(data []byte, into proto.Message, limits Limits) error {
	weigh := func() error {
		s := scale{limits: limits, counts: map[protoreflect.FullName]int{}}
		return s.addMessage(data, into.ProtoReflect().Descriptor(), 1, new(int))
	}
	if len(data) > harmless {
		if err := weigh(); err != nil {
			return err
		}
	}
	err := proto.UnmarshalOptions{RecursionLimit: maxDepth}.Unmarshal(data, into)
	if err != nil && len(data) <= harmless {
		// The decoder's own words for deep nesting name no limit.
		return cmp.Or(weigh(), err)
	}
	return err
}

type scale struct {
	limits Limits
	counts map[protoreflect.FullName]int
	weight int
}

// addMessage leaves what is malformed for the decoder to name, which gets no further.
// packed counts the packed numbers so far of all that is merged into this message.
func (s *scale) addMessage(data []byte, message protoreflect.MessageDescriptor, depth int, packed *int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	fields := message.Fields()
	s.weight += messageWeight + valueWeight*fields.Len()
	for len(data) > 0 && s.weight <= maxWeight {
		number, kind, tagSize := protowire.ConsumeTag(data)
		if tagSize < 0 {
			return nil
		}
		size := protowire.ConsumeFieldValue(number, kind, data[tagSize:])
		if size < 0 {
			return nil
		}
		if field := fields.ByNumber(number); field != nil {
			if err := s.addField(field, kind, data[tagSize:tagSize+size], depth, packed); err != nil {
				return err
			}
		}
		data = data[tagSize+size:]
	}
	if s.weight > maxWeight {
		return errTooHeavy
	}
	return nil
}

func (s *scale) addField(field protoreflect.FieldDescriptor, kind protowire.Type, value []byte, depth int, packed *int) error {
	if kind == protowire.BytesType {
		value, _ = protowire.ConsumeBytes(value)
	}
	if field.IsList() {
		items := 1
		s.weight += valueWeight
		if kind == protowire.BytesType && isNumber(field.Kind()) {
			// The decoder copies the whole list again for each piece of it.
			items = packedItems(field.Kind(), value)
			*packed += items
			s.weight += *packed * numberWeight
		}
		if limit, limited := s.limits[field.FullName()]; limited {
			s.counts[field.FullName()] += items
			if s.counts[field.FullName()] > limit.Most {
				return fmt.Errorf("%s: past the limit of %d %s", field.JSONName(), limit.Most, limit.Of)
			}
		}
	}
	switch {
	case field.Message() == nil || kind != protowire.BytesType:
		return nil
	case field.Cardinality() == protoreflect.Repeated:
		var own int
		return s.addMessage(value, field.Message(), depth+1, &own)
	}
	return s.addMessage(value, field.Message(), depth+1, packed)
}

func isNumber(kind protoreflect.Kind) bool {
	return kind != protoreflect.MessageKind && kind != protoreflect.StringKind && kind != protoreflect.BytesKind
}

func packedItems(kind protoreflect.Kind, packed []byte) (count int) {
	switch kind {
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return len(packed) / 4
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return len(packed) / 8
	}
	for _, b := range packed {
		if b < 0x80 { // The last byte of a varint.
			count++
		}
	}
	return count
}

// Field returns a copy of the encoding of a field that is a message, or nil. data has been decoded into m.
func Field(data []byte, m proto.Message, name protoreflect.Name) (encoded []byte) {
	for wanted := m.ProtoReflect().Descriptor().Fields().ByName(name).Number(); len(data) > 0; {
		number, kind, size := protowire.ConsumeField(data)
		if number == wanted && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(data)
			part, _ := protowire.ConsumeBytes(data[tag:])
			encoded = append(encoded, part...) // A message may come in parts, which merge.
		}
		data = data[size:]
	}
	return encoded
}
