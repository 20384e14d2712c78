package nodefit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// The most that the choice of one pod's devices on one node may search, and
// what each alternative or split among resources counts for.
const (
	maxSteps    = 500_000
	stepsPerTry = 1000
)

// attempt looks for devices with which one node admits one pod.
type attempt struct {
	*State
	pod              *workload.PodSet
	clusterResources *ClusterResources
	opts             kubelet.Options
	steps            *budget.Steps
	// all is the node's own devices, and then the multi-node devices.
	all class.Inventory
	// raw is the pod's Either resources that this node's device plugins serve.
	raw    []string
	before []Allocation
	best   Decision
	tries  int
}

func newAttempt(s *State, pod *workload.PodSet, clusterResources *ClusterResources, opts kubelet.Options) *attempt {
	a := &attempt{
		State:            s,
		pod:              pod,
		clusterResources: clusterResources,
		opts:             opts,
		steps:            budget.Of(maxSteps),
		all:              s.devices,
	}
	if pod.MultiNode {
		a.all = slices.Concat(s.devices, clusterResources.multiNode)
	}
	for _, name := range pod.Either {
		if slices.ContainsFunc(s.devices, func(item class.Item) bool { return item.Origin == class.Plugin && item.Resource == name }) {
			a.raw = append(a.raw, name)
		}
	}
	return a
}

// Refused returns the decision to refuse.
func Refused(r kubelet.Refusal) Decision {
	return Decision{Decision: kubelet.Decision{Verdict: noFit, Refusals: []kubelet.Refusal{r}}}
}

func (a *attempt) run() Decision {
	var refusal string
	a.before, refusal = a.shared()
	if refusal != "" {
		return Refused(kubelet.Refusal{
			Cause:     headroomv1.RejectionCause_REJECTION_CAUSE_CLAIM_ELSEWHERE,
			Permanent: true,
			Text:      refusal,
		})
	}
	var settled []allot.DeviceRequest
	var open [][]allot.DeviceRequest
	for _, r := range a.pod.Requests {
		if r.Claim == nil && slices.Contains(a.raw, r.Name) || r.Claim != nil && a.clusterResources.claims[r.Claim.Shared].allocations != nil {
			continue
		}
		if len(r.Choices) > 1 {
			open = append(open, r.Choices)
		} else {
			settled = append(settled, r.Choices...)
		}
	}
	a.choose(settled, open)
	if a.best.Verdict != fits && a.best.Verdict != mayFail && a.steps.Exhausted() {
		a.best = a.undecided(headroomv1.DoubtCause_DOUBT_CAUSE_SEARCH_BUDGET, "there are too many ways to choose the devices to try them all")
	}
	if a.best.Verdict == noFit && a.node.NameClash {
		a.best = a.undecided(headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN, kubelet.NameClash)
	}
	a.best.Flexible = a.best.Raw != nil || len(open) > 0
	return a.best
}

// undecided is the decision when no devices can be named, and the pod cannot be refused either.
func (a *attempt) undecided(cause headroomv1.DoubtCause, message string) Decision {
	d := Decision{Decision: a.Kubelet.Admit(a.pod.Shape, a.opts), Shape: a.pod.Shape, Cluster: a.clusterResources}
	d.Doubt(kubelet.Doubt{Cause: cause, Message: message})
	return d
}

// keep records a decision if it is the best so far, and reports whether the search should stop.
func (a *attempt) keep(d Decision) bool {
	unproven := a.best.Unproven || d.Unproven
	aborts := cmp.Or(a.best.Aborts, d.Aborts)
	a.tries++
	if a.tries == 1 || d.Verdict == fits || d.Verdict == mayFail && a.best.Verdict == noFit {
		a.best = d
	}
	a.best.Unproven = unproven
	a.best.Aborts = aborts
	return d.Verdict == fits || !a.steps.SpendMany(stepsPerTry)
}

// choose settles each open request on one of its alternatives in turn, and reports whether to stop.
func (a *attempt) choose(requests []allot.DeviceRequest, open [][]allot.DeviceRequest) bool {
	if len(open) == 0 {
		d := a.try(requests)
		return a.keep(d) || d.Raw != nil && a.split(nil, requests, false)
	}
	if len(requests) > 0 {
		optimistic := a.problem(requests)
		optimistic.Hopeful = true
		if solution := allot.Solve(optimistic, a.steps); solution.Shortage != nil {
			return a.keep(a.try(requests))
		}
	}
	return slices.ContainsFunc(open[0], func(choice allot.DeviceRequest) bool {
		return a.choose(append(slices.Clip(requests), choice), open[1:])
	})
}

// pluginResource returns the extended resource by which a pod asks a device plugin for a device, or "" for any other device.
func pluginResource(item *class.Item) string {
	if item.Origin == class.Plugin {
		return item.Resource
	}
	return ""
}

func narrowed(request allot.DeviceRequest, only func(*class.Item) bool) allot.DeviceRequest {
	before := request.Only
	request.Only = func(item *class.Item) bool { return only(item) && (before == nil || before(item)) }
	return request
}

// split tries every way to divide the device requests among raw resources, since the
// kubelet may admit one and not another. It reports whether to stop.
func (a *attempt) split(done, rest []allot.DeviceRequest, divided bool) bool {
	if len(rest) == 0 {
		return divided && a.keep(a.try(done))
	}
	var pluginResources []string
	for _, item := range a.free(a.all, &rest[0]) {
		if !slices.Contains(pluginResources, pluginResource(item)) {
			pluginResources = append(pluginResources, pluginResource(item))
		}
	}
	slices.Sort(pluginResources)
	if len(pluginResources) < 2 || rest[0].All {
		return a.split(append(slices.Clip(done), rest[0]), rest[1:], divided)
	}
	var divide func(done []allot.DeviceRequest, left int64, pluginResources []string) bool
	divide = func(done []allot.DeviceRequest, left int64, pluginResources []string) bool {
		if left == 0 {
			return a.split(done, rest[1:], true)
		}
		for i, own := range pluginResources {
			part := narrowed(rest[0], func(item *class.Item) bool { return pluginResource(item) == own })
			for part.Amount = left; part.Amount > 0; part.Amount -= class.One {
				if !a.steps.Spend() || divide(append(slices.Clip(done), part), left-part.Amount, pluginResources[i+1:]) {
					return true
				}
				if left%class.One != 0 {
					break
				}
			}
		}
		return false
	}
	return divide(done, rest[0].Amount, pluginResources)
}

// free returns the items with room that a device request may match.
func (a *attempt) free(devices class.Inventory, request *allot.DeviceRequest) (items []*class.Item) {
	for i := range devices {
		if item := &devices[i]; item.HasRoom() && request.Match(item) >= class.Unsure && (!item.MultiNode || a.reaches(item.Reach)) {
			items = append(items, item)
		}
	}
	return items
}

func (a *attempt) problem(requests []allot.DeviceRequest) allot.Problem {
	return allot.Problem{
		Stock:   a.all,
		Wants:   requests,
		Census:  a.clusterResources.deviceCounts,
		Loss:    a.clusterResources.loss,
		Reaches: func(d *class.Device) bool { return a.reaches(d.Reach) },
	}
}

// try chooses devices for one set of device requests, and has the kubelet admit the result.
func (a *attempt) try(requests []allot.DeviceRequest) Decision {
	p := a.problem(a.underOneRoot(requests))
	solution := allot.Solve(p, a.steps)
	if solution.Shortage != nil && solution.Doubtful {
		p.Hopeful = true
		solution = allot.Solve(p, a.steps)
	}
	var d Decision
	if solution.Shortage == nil {
		d = a.align(p, a.admit(a.take(p, solution.Picks)))
	} else if rearranged, ok := a.rearrange(requests); ok {
		d = a.admit(rearranged)
	} else {
		d = a.refuseForShortage(p, solution)
		d.Unproven = rearranged.Unproven
	}
	if item := solution.Failed; item != nil {
		request := &p.Wants[solution.FailedWant]
		doubt := kubelet.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_SELECTOR_ERROR, Message: a.failure(item, request)}
		d.Doubt(doubt)
		if a.pod.Requests[request.Request].Native {
			d.Aborts = &doubt
		}
	}
	if d.Verdict == noFit {
		return d
	}
	if claim := a.claimPastLimit(d); claim != nil {
		return Refused(kubelet.Refusal{
			Cause:     headroomv1.RejectionCause_REJECTION_CAUSE_DEVICE_CONSTRAINT,
			Permanent: true,
			Text:      fmt.Sprintf("its claim %s would have more than Kubernetes's limit of %d devices", claim.Name, resourcev1.AllocationResultsMaxSize),
		})
	}
	d.Doubt(a.schedulersChoice(d)...)
	d.Doubt(a.unknowns(d)...)
	a.doubtKubeletsChoice(&d)
	return d
}

func (a *attempt) failure(item *class.Item, request *allot.DeviceRequest) string {
	var err error
	if request.Class != nil {
		_, err = request.Class.Match(item.Device)
	}
	if err == nil {
		_, err = request.Selector.Match(item.Device)
	}
	return fmt.Sprintf("the selector of %s fails on a device of %s: %v", a.name(request), item.Resource, err)
}

func (a *attempt) name(request *allot.DeviceRequest) string {
	return strings.TrimPrefix(a.pod.Label(request), amount.ClassPrefix)
}

// take turns picks into a decision that has yet to be admitted.
func (a *attempt) take(p allot.Problem, picks []allot.Pick) Decision {
	d := Decision{Allocations: slices.Clone(a.before), Cost: p.Cost(picks), requests: p.Wants}
	after := slices.Clone(p.Stock)
	for _, pick := range picks {
		request := &p.Wants[pick.Want]
		g := Allocation{
			Request: request.Request,
			name:    a.pod.Requests[request.Request].Name,
			Want:    request,
			Item:    p.Stock[pick.Item],
			Use:     pick.Use,
		}
		claim := a.pod.Requests[request.Request].Claim
		g.movable = request.Ties == nil && g.Item.Origin != class.Plugin && !g.Item.MultiNode && (claim == nil || claim.Shared == "")
		g.Slots, g.Numbers = after[pick.Item].Take(pick.Use)
		d.Allocations = append(d.Allocations, g)
	}
	d.Cluster = a.clusterResourcesAfter(after[len(a.devices):], d.Allocations)
	d.devices = after[:len(a.devices)]
	for i := range a.pod.Containers {
		addRawRequest := func(resource string, units int64) {
			if d.Raw == nil {
				d.Raw = make([]amount.Map, len(a.pod.Containers))
			}
			if d.Raw[i] == nil {
				d.Raw[i] = amount.Map{}
			}
			d.Raw[i][resource] += units
		}
		for _, g := range AllocationsOf(a.pod, i, d.Allocations) {
			if g.Item.Origin == class.Plugin {
				addRawRequest(g.Item.Resource, g.Units)
			}
		}
		for _, name := range a.raw {
			if units := a.pod.Requested(i, name); units > 0 {
				addRawRequest(name, units)
			}
		}
	}
	for _, request := range p.Wants {
		if a.pod.Requests[request.Request].Native {
			d.scheduled = append(d.scheduled, request)
		}
	}
	d.Fill = a.fill(d)
	return d
}

func (a *attempt) fill(d Decision) (fills []Fill) {
	for w := range d.requests {
		fill := Fill{Label: a.pod.Label(&d.requests[w]), Class: d.requests[w].Class}
		for _, g := range d.Allocations {
			if item := &g.Item; g.Want != nil && item.Origin != class.Plugin && !item.MultiNode && (fill.Class == nil || item.In(fill.Class) == class.Yes) {
				fill.Taken += float64(item.Share(g.Use))
			}
		}
		if fill.Taken > 0 && !slices.ContainsFunc(fills, func(f Fill) bool { return f.Label == fill.Label }) {
			fills = append(fills, fill)
		}
	}
	return fills
}

func (a *attempt) admit(d Decision) Decision {
	d.Shape = a.pod.Shape
	if d.Raw != nil {
		d.Shape = d.Shape.Adding(d.Raw)
	}
	d.Decision = a.Kubelet.Admit(d.Shape, a.opts)
	return d
}

func (a *attempt) refuseForShortage(p allot.Problem, solution allot.Solution) Decision {
	s := solution.Shortage
	if s.Want < 0 {
		return Refused(kubelet.Refusal{Cause: headroomv1.RejectionCause_REJECTION_CAUSE_DEVICE_CONSTRAINT, Text: constraintText(p.Wants)})
	}
	request := &p.Wants[s.Want]
	r := kubelet.Refusal{
		Cause:     headroomv1.RejectionCause_REJECTION_CAUSE_CLASS_EXHAUSTED,
		Resource:  a.pod.Label(request),
		Need:      s.Need,
		Have:      s.Have,
		Text:      "free",
		Permanent: !slices.ContainsFunc(p.Stock, func(item class.Item) bool { return request.Match(&item) != class.No }),
	}
	var competing []string
	for _, w := range s.Rivals {
		if name := a.name(&p.Wants[w]); !slices.Contains(competing, name) {
			competing = append(competing, name)
		}
	}
	switch {
	case competing != nil:
		r.Text = "free beside what the pod takes of " + strings.Join(competing, " and ")
	case request.Capacity != nil:
		r.Text = "with the capacity asked for"
	case s.Need%class.One != 0:
		r.Text = "free in one piece"
	}
	if solution.Failed != nil {
		r.Text += " (" + a.failure(solution.Failed, &p.Wants[solution.FailedWant]) + ")"
	}
	return Refused(r)
}

func constraintText(requests []allot.DeviceRequest) string {
	var constraints []string
	for _, request := range requests {
		for _, deviceConstraint := range request.Ties {
			text := "the same " + deviceConstraint.Name
			if deviceConstraint.Distinct {
				text = "a different " + deviceConstraint.Name + " each"
			}
			if !slices.Contains(constraints, text) {
				constraints = append(constraints, text)
			}
		}
	}
	if constraints == nil {
		return "its devices are free one by one, but together overdraw a capacity or shared counter, or mix the parts of a device"
	}
	return "enough devices are free, but not with " + strings.Join(constraints, " and ")
}
