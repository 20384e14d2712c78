package nodefit

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Decision is what a node would do with a pod.
type Decision struct {
	kubelet.Decision
	// Shape is the pod as the kubelet is asked to admit it, with the requests in Raw added.
	Shape       *kubelet.Pod
	Allocations []Allocation
	// Raw is what each container asks of device plugins for its classes, or nil.
	Raw []amount.Map
	// Near is the NUMA nodes that the devices were kept to, if they were.
	Near []int32
	Cost allot.Cost
	// Fill is what the pod takes of each class that it asks for. It leaves out the devices of device plugins.
	Fill []Fill
	// Flexible is set when other totals could lead to other devices.
	Flexible bool
	// Unproven is set on a refusal that other devices for the earlier pods might lift.
	Unproven bool
	// Aborts is a selector's failure that stops the scheduler on every node.
	Aborts reason.Doubt
	// Cluster is what the pod leaves of the resources that pods share across nodes.
	Cluster *ClusterResources

	// particular is the raw resources of which only some free devices would do.
	particular  []string
	devices     class.Inventory
	requests    []allot.DeviceRequest
	reallocated [][]Allocation
	scheduled   []allot.DeviceRequest
}

// AnyWillDo reports whether the classes are served whichever devices of a raw resource the kubelet picks.
func (d *Decision) AnyWillDo(resource string) bool { return !slices.Contains(d.particular, resource) }

// Fill is how much a pod takes of one class, or of all devices if Class is nil.
type Fill struct {
	Label string
	Class *class.Class
	Taken float64
}

// WithoutState returns the fields that refusals and scores read. The copy keeps none of the node's state in memory.
func (d *Decision) WithoutState() Decision {
	bare := Decision{
		Decision:    d.Decision,
		Shape:       d.Shape,
		Allocations: d.Allocations,
		Cost:        d.Cost,
		Fill:        d.Fill,
		Flexible:    d.Flexible,
		Aborts:      d.Aborts,
	}
	bare.Next = kubelet.PossibleStates{}
	return bare
}

// Refused returns the decision to refuse a pod.
func Refused(r reason.Refusal) Decision {
	return Decision{Decision: kubelet.Decision{Verdict: reason.NoFit, Refusals: []reason.Refusal{r}}}
}

// Doubt adds doubts to a decision that takes the pod, which makes its verdict MAY_FAIL.
func (d *Decision) Doubt(doubts ...reason.Doubt) {
	if d.Verdict == reason.NoFit {
		return
	}
	for _, doubt := range doubts {
		d.Verdict = reason.MayFail
		if !slices.Contains(d.Doubts, doubt) {
			d.Doubts = append(slices.Clip(d.Doubts), doubt)
		}
	}
}
