package account

import (
	"reflect"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/collector/internal/podresources"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Reconciler reconciles one reading of a node after another, and hands each the history of the one before. While
// nothing that Reconcile depends on has changed, it returns the previous result. The zero value is ready. It is not safe
// for concurrent use.
type Reconciler struct {
	// inputs are what result was made from. They are nil before the first reading.
	inputs *inputs
	result Result
}

// inputs are the arguments of Reconcile, without the time, in a form that can be compared.
type inputs struct {
	// facts lacks machine and declared, since reflect.DeepEqual would compare the internal state of protobuf messages.
	facts    Facts
	machine  *headroomv1.Machine
	declared []*headroomv1.DeclaredResource
	history  History
}

// Reconcile returns the result for the node's next reading. The caller must modify neither the facts nor the result.
func (r *Reconciler) Reconcile(facts Facts) Result {
	history := r.result.History
	current := newInputs(facts, history)
	recheckIsDue := !r.result.RecheckAt.IsZero() && !facts.Now.Before(r.result.RecheckAt)
	if r.inputs != nil && !recheckIsDue && r.inputs.equal(current) {
		return r.result
	}
	r.inputs = current
	r.result = Reconcile(facts, history)
	return r.result
}

func newInputs(facts Facts, history History) *inputs {
	in := &inputs{facts: facts, machine: facts.Machine, declared: facts.Declared, history: history}
	in.facts.Now = time.Time{}
	in.facts.Machine = nil
	in.facts.Declared = nil
	// The kubelet's raw replies are kept only for captures, and their order changes from call to call.
	if facts.List != nil {
		in.facts.List = &podresources.List{Pods: facts.List.Pods}
	}
	if facts.Allocatable != nil {
		in.facts.Allocatable = &podresources.Allocatable{Grant: facts.Allocatable.Grant}
	}
	return in
}

func (in *inputs) equal(other *inputs) bool {
	sameResource := func(a, b *headroomv1.DeclaredResource) bool { return proto.Equal(a, b) }
	return proto.Equal(in.machine, other.machine) &&
		slices.EqualFunc(in.declared, other.declared, sameResource) &&
		reflect.DeepEqual(in.history, other.history) &&
		reflect.DeepEqual(in.facts, other.facts)
}
