package model

import (
	"slices"
	"unique"

	"google.golang.org/protobuf/proto"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// EncodedSpec is a pod's spec in encoded form. Pods with equal specs share one copy.
type EncodedSpec struct {
	encoded unique.Handle[string]
	// rules is the pod's node selectors, which PodShapes reads. Spec does not return them.
	rules LabelRules
}

// EncodeResources encodes a spec without its name, scheduling rules and claims.
func EncodeResources(s *headroomv1.PodSpec) EncodedSpec {
	resources := &headroomv1.PodSpec{
		InitContainers: withoutClaims(s.GetInitContainers()),
		Containers:     withoutClaims(s.GetContainers()),
		Requests:       s.GetRequests(),
		Limits:         s.GetLimits(),
		Overhead:       s.GetOverhead(),
	}
	return EncodedSpec{encoded: internSpec(resources), rules: labelRulesOf(s)}
}

// internSpec returns the encoding of a spec, of which all equal specs share one copy.
func internSpec(s *headroomv1.PodSpec) unique.Handle[string] {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(s) // Only text that is not UTF-8 could fail.
	return unique.Make(string(encoded))
}

// EncodeSpec encodes a whole spec. It leaves out only the name, labels, node, hold and count.
func EncodeSpec(s *headroomv1.PodSpec) EncodedSpec {
	whole := proto.CloneOf(s)
	whole.Name = ""
	whole.NodeName = ""
	whole.Hold = ""
	whole.Count = 0
	whole.Labels = nil
	return EncodedSpec{encoded: internSpec(whole)}
}

func withoutClaims(containers []*headroomv1.ContainerSpec) []*headroomv1.ContainerSpec {
	containers = slices.Clone(containers)
	for i, c := range containers {
		if len(c.GetClaims()) > 0 {
			containers[i] = proto.CloneOf(c)
			containers[i].Claims = nil
		}
	}
	return containers
}

// Spec decodes the spec. The caller may change the result.
func (d EncodedSpec) Spec() *headroomv1.PodSpec {
	spec := &headroomv1.PodSpec{}
	_ = proto.Unmarshal([]byte(d.encoded.Value()), spec) // internSpec encoded these bytes.
	return spec
}
