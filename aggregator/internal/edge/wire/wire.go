// Package wire decodes protobuf from the network. Two bytes on the wire can decode into hundreds,
// so the package estimates the decoded size of a message before it decodes any of it.
package wire

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	// maxDecodedBytes bounds the estimated memory of a decoded message, without its strings.
	maxDecodedBytes = 160 << 20
	// A message is estimated at messageBytes, plus valueBytes for each field of its type and each item of a list.
	messageBytes = 48
	valueBytes   = 16
	// numberBytes is the estimate for one number of a packed list.
	numberBytes = 8

	maxDepth = 100
	// uncheckedBytes is the size up to which a message needs no estimate, since it decodes into a few megabytes at most.
	uncheckedBytes = 32 << 10
)

var (
	errTooLarge = fmt.Errorf("the message has so many parts that it would pass the limit of %d MiB once decoded", maxDecodedBytes>>20)
	errTooDeep  = fmt.Errorf("the message is nested deeper than the limit of %d levels", maxDepth)
)

// Limits bounds lists by the names of their fields. All the lists of one name count together.
type Limits map[protoreflect.FullName]Limit

// Limit is the most items that a list can have. Of follows the number in an error, as in "pods for one node".
type Limit struct {
	Most int
	Of   string
}

// Decode decodes a message, and fails if it is malformed or past a limit. A small message may pass without a check of its lists.
func Decode(data []byte, into proto.Message, limits Limits) error {
	checkLimits := func() error {
		s := sizeEstimator{limits: limits, counts: map[protoreflect.FullName]int{}}
		return s.addMessage(data, into.ProtoReflect().Descriptor(), 1, new(int))
	}
	if len(data) > uncheckedBytes {
		if err := checkLimits(); err != nil {
			return err
		}
	}
	err := proto.UnmarshalOptions{RecursionLimit: maxDepth}.Unmarshal(data, into)
	if err != nil && len(data) <= uncheckedBytes {
		// The decoder's error for deep nesting does not name the limit.
		return cmp.Or(checkLimits(), err)
	}
	return err
}

// sizeEstimator walks an encoded message, adding up its decoded size and the lengths of its limited lists.
type sizeEstimator struct {
	limits       Limits
	counts       map[protoreflect.FullName]int
	decodedBytes int
}

// addMessage adds an encoded message to the estimate. It stops at malformed data, where the decoder will stop too.
// packed counts the packed numbers in all the parts that are merged into this message.
func (s *sizeEstimator) addMessage(data []byte, message protoreflect.MessageDescriptor, depth int, packed *int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	fields := message.Fields()
	s.decodedBytes += messageBytes + valueBytes*fields.Len()
	for len(data) > 0 && s.decodedBytes <= maxDecodedBytes {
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
	if s.decodedBytes > maxDecodedBytes {
		return errTooLarge
	}
	return nil
}

func (s *sizeEstimator) addField(field protoreflect.FieldDescriptor, kind protowire.Type, value []byte, depth int, packed *int) error {
	if kind == protowire.BytesType {
		value, _ = protowire.ConsumeBytes(value)
	}
	if field.IsList() {
		items := 1
		s.decodedBytes += valueBytes
		if kind == protowire.BytesType && isNumber(field.Kind()) {
			// The decoder copies the whole list again for each piece of it.
			items = packedItems(field.Kind(), value)
			*packed += items
			s.decodedBytes += *packed * numberBytes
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
