package kubeobject

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Lookup finds the objects that one pod needs, and collects what the answer cannot be sure of.
type Lookup struct {
	*Store
	// Refusal is set once the pod names an object that the cluster is known to lack.
	Refusal reason.Cause
	Doubts  []reason.Doubt
}

// Require returns an object that the pod names. If the store lacks the object, Require notes that and returns nil.
func Require[T interface {
	Object
	comparable
}](l *Lookup, namespace, name string) T {
	var none T
	object := Get[T](l.Store, namespace, name)
	switch {
	case object != none:
		l.Use(object)
	case l.Coverage(none.Kind()) != Complete:
		l.Doubt(reason.ObjectNotGiven{Kind: none.Kind(), Namespace: namespace, Name: name})
	case l.Refusal == nil:
		l.Refusal = reason.ObjectDoesNotExist{Kind: none.Kind(), Namespace: namespace, Name: name}
	}
	return object
}

// Use notes that the answer rests on an object.
func (l *Lookup) Use(object Object) {
	if l.Coverage(object.Kind()) == Outdated {
		l.Doubt(reason.KindOutdated{Kind: object.Kind()})
	}
}

// Doubt adds a doubt, unless the lookup has it already.
func (l *Lookup) Doubt(doubt reason.Doubt) {
	if !slices.Contains(l.Doubts, doubt) {
		l.Doubts = append(l.Doubts, doubt)
	}
}
