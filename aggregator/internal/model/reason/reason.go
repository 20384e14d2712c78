// Package reason says why an answer is what it is. Each reason is a type of its own that holds its numbers.
// Package wording, in the edge, has the sentence for each.
//
// A Cause and a Doubt must be comparable, because equal reasons on many nodes are counted as one.
package reason

// Verdict is whether a pod would start. The zero value means that no verdict was reached.
type Verdict int

const (
	// Fits means that every choice that the kubelet could make admits the pod.
	Fits Verdict = iota + 1
	// NoFit means that no choice admits the pod.
	NoFit
	// MayFail means that the outcome depends on something that a Doubt names.
	MayFail
)

// Amount is an amount of one resource, in the units of package amount.
type Amount struct {
	Resource string
	Amount   int64
}
