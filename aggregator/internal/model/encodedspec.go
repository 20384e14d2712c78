package model

import (
	"cmp"
	"unique"

	"github.com/go-json-experiment/json"
)

// EncodedSpec is a pod's spec without its name, labels, node, hold, count and update. It takes far less memory than a PodSpec,
// because pods with equal specs share one copy. It can be compared with ==.
type EncodedSpec struct{ encoded unique.Handle[string] }

// EncodeSpec encodes a spec.
func EncodeSpec(s PodSpec) EncodedSpec {
	s.Name = ""
	s.NodeName = ""
	s.Hold = ""
	s.Count = 0
	s.Labels = nil
	s.Update = nil
	s.Elastic = nil
	s.StartsAfter = nil
	// Only text that is not UTF-8 could fail, and no reader of specs lets such text through.
	encoded, _ := json.Marshal(&s, json.Deterministic(true), json.OmitZeroStructFields(true))
	return EncodedSpec{encoded: unique.Make(string(encoded))}
}

// Decode returns the spec. The caller may change the result.
func (e EncodedSpec) Decode() *PodSpec {
	spec := &PodSpec{}
	_ = json.Unmarshal([]byte(e.encoded.Value()), spec) // EncodeSpec wrote these bytes.
	return spec
}

// Compare orders specs by their encodings. The zero value comes first.
func (e EncodedSpec) Compare(other EncodedSpec) int { return cmp.Compare(e.text(), other.text()) }

func (e EncodedSpec) text() string {
	if e == (EncodedSpec{}) {
		return ""
	}
	return e.encoded.Value()
}
