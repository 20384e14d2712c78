package history

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Protobuf encodes a map by reflection, which is most of the time that a snapshot takes.
// So the maps of pods and devices are written here, after the other fields.
var (
	requestsField   = fieldOf(&headroomv1.Pod{}, "requests")
	limitsField     = fieldOf(&headroomv1.Pod{}, "limits")
	attributesField = fieldOf(&headroomv1.Device{}, "attributes")
	devicesField    = fieldOf(&headroomv1.NodeSnapshot{}, "devices")
	podsField       = fieldOf(&headroomv1.NodeSnapshot{}, "pods")
)

func fieldOf(m proto.Message, name protoreflect.Name) protowire.Number {
	return m.ProtoReflect().Descriptor().Fields().ByName(name).Number()
}

// encode gives equal messages equal bytes, which are never nil.
func encode(m proto.Message) []byte { return appendMessage([]byte{}, m) }

func appendMessage(body []byte, m proto.Message) []byte {
	body, _ = proto.MarshalOptions{Deterministic: true}.MarshalAppend(body, m) // It has been encoded or decoded before.
	return body
}

// appendPod is not safe while others read the pod.
func appendPod(body []byte, pod *headroomv1.Pod) []byte {
	requests := pod.GetRequests()
	limits := pod.GetLimits()
	pod.Requests = nil
	pod.Limits = nil
	body = appendMessage(body, pod)
	pod.Requests = requests
	pod.Limits = limits
	return appendMap(appendMap(body, requestsField, requests), limitsField, limits)
}

// encodeSnapshot is not safe while others read the snapshot.
func encodeSnapshot(s *headroomv1.NodeSnapshot) []byte {
	devices := s.GetDevices()
	pods := s.GetPods()
	s.Devices = nil
	s.Pods = nil
	body := appendMessage(make([]byte, 0, 16<<10), s)
	part := make([]byte, 0, 1024)
	s.Devices = devices
	s.Pods = pods
	for _, d := range devices {
		attributes := d.GetAttributes()
		d.Attributes = nil
		part = appendMap(appendMessage(part[:0], d), attributesField, attributes)
		d.Attributes = attributes
		body = protowire.AppendBytes(protowire.AppendTag(body, devicesField, protowire.BytesType), part)
	}
	for _, pod := range pods {
		part = appendPod(part[:0], pod)
		body = protowire.AppendBytes(protowire.AppendTag(body, podsField, protowire.BytesType), part)
	}
	return slices.Clone(body)
}

func appendMap(body []byte, field protowire.Number, texts map[string]string) []byte {
	const keyField, valueField = 1, 2
	keys := slices.AppendSeq(make([]string, 0, 16), maps.Keys(texts))
	slices.Sort(keys)
	for _, key := range keys {
		size := protowire.SizeTag(keyField) + protowire.SizeBytes(len(key)) + protowire.SizeTag(valueField) + protowire.SizeBytes(len(texts[key]))
		body = protowire.AppendVarint(protowire.AppendTag(body, field, protowire.BytesType), uint64(size))
		body = protowire.AppendString(protowire.AppendTag(body, keyField, protowire.BytesType), key)
		body = protowire.AppendString(protowire.AppendTag(body, valueField, protowire.BytesType), texts[key])
	}
	return body
}
