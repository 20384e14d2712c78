package nodeparts

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Protobuf encodes a map by reflection, which takes most of the time that encoding a snapshot needs.
// So this file encodes the maps of pods and devices itself, after the other fields.
var (
	requestsField   = fieldOf(&headroomv1.Pod{}, "requests")
	limitsField     = fieldOf(&headroomv1.Pod{}, "limits")
	attributesField = fieldOf(&headroomv1.Device{}, "attributes")
	devicesField    = fieldOf(&headroomv1.NodeSnapshot{}, "devices")
)

func fieldOf(m proto.Message, name protoreflect.Name) protowire.Number {
	return m.ProtoReflect().Descriptor().Fields().ByName(name).Number()
}

// Encode returns equal bytes for equal messages. The result is never nil.
func Encode(m proto.Message) []byte { return appendMessage([]byte{}, m) }

func appendMessage(body []byte, m proto.Message) []byte {
	// The message has been encoded or decoded before, so this cannot fail.
	body, _ = proto.MarshalOptions{Deterministic: true}.MarshalAppend(body, m)
	return body
}

// appendPod appends the encoding of a pod. It changes the pod briefly, so no other goroutine may read the pod meanwhile.
func appendPod(body []byte, pod *headroomv1.Pod) []byte {
	requests := pod.GetRequests()
	limits := pod.GetLimits()
	pod.Requests = nil
	pod.Limits = nil
	body = appendMessage(body, pod)
	pod.Requests = requests
	pod.Limits = limits
	body = appendMap(body, requestsField, requests)
	return appendMap(body, limitsField, limits)
}

// encodeInventory encodes a snapshot without pods. It changes the snapshot briefly, so no other goroutine may read the snapshot meanwhile.
func encodeInventory(s *headroomv1.NodeSnapshot) []byte {
	devices := s.GetDevices()
	s.Devices = nil
	body := appendMessage(make([]byte, 0, 4<<10), s)
	part := make([]byte, 0, 1024)
	s.Devices = devices
	for _, d := range devices {
		attributes := d.GetAttributes()
		d.Attributes = nil
		part = appendMessage(part[:0], d)
		part = appendMap(part, attributesField, attributes)
		d.Attributes = attributes
		body = protowire.AppendTag(body, devicesField, protowire.BytesType)
		body = protowire.AppendBytes(body, part)
	}
	return slices.Clone(body)
}

// appendMap appends a map field with its entries in order of key.
func appendMap(body []byte, field protowire.Number, texts map[string]string) []byte {
	const keyField, valueField = 1, 2
	keys := slices.AppendSeq(make([]string, 0, 16), maps.Keys(texts))
	slices.Sort(keys)
	for _, key := range keys {
		value := texts[key]
		keySize := protowire.SizeTag(keyField) + protowire.SizeBytes(len(key))
		valueSize := protowire.SizeTag(valueField) + protowire.SizeBytes(len(value))
		body = protowire.AppendTag(body, field, protowire.BytesType)
		body = protowire.AppendVarint(body, uint64(keySize+valueSize))
		body = protowire.AppendTag(body, keyField, protowire.BytesType)
		body = protowire.AppendString(body, key)
		body = protowire.AppendTag(body, valueField, protowire.BytesType)
		body = protowire.AppendString(body, value)
	}
	return body
}
