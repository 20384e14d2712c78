package nodefit

import (
	"cmp"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

const (
	// maxSteps bounds the search for one pod's devices on one node.
	maxSteps = 500_000
	// stepsPerTry is what each alternative, and each split among resources, counts against maxSteps.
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
	// fromPlugins is those of the pod's PluginOrClass resources that this node's device plugins serve.
	fromPlugins []string
	// allocated is the devices of the pod's claims that are allocated already.
	allocated []Allocation
	best      Decision
	tries     int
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
	for _, name := range pod.PluginOrClass {
		if slices.ContainsFunc(s.devices, func(item class.Item) bool { return pluginResource(&item) == name }) {
			a.fromPlugins = append(a.fromPlugins, name)
		}
	}
	return a
}

func (a *attempt) run() Decision {
	var cause reason.Cause
	a.allocated, cause = a.allocatedClaims()
	if cause != nil {
		return Refused(reason.Refusal{Cause: cause, Permanent: true})
	}
	var settled []allot.DeviceRequest
	var open [][]allot.DeviceRequest
	for _, r := range a.pod.Requests {
		switch {
		case a.isServedAlready(r):
		case len(r.Choices) > 1:
			open = append(open, r.Choices)
		default:
			settled = append(settled, r.Choices...)
		}
	}
	a.choose(settled, open)
	foundDevices := a.best.Verdict == reason.Fits || a.best.Verdict == reason.MayFail
	if !foundDevices && a.steps.Exhausted() {
		a.best = a.undecided(reason.TooManyDeviceChoices{})
	}
	if a.best.Verdict == reason.NoFit && a.node.NameClash {
		a.best = a.undecided(reason.NameClash{})
	}
	a.best.Flexible = a.best.Raw != nil || len(open) > 0
	return a.best
}

// isServedAlready reports whether a device plugin serves a request by its own name, or an earlier pod has allocated its claim.
func (a *attempt) isServedAlready(r workload.Request) bool {
	if r.Claim == nil {
		return slices.Contains(a.fromPlugins, r.Name)
	}
	return a.clusterResources.claims[r.Claim.Shared].allocations != nil
}

// undecided returns the decision for when no devices can be named, and the pod cannot be refused either.
func (a *attempt) undecided(doubt reason.Doubt) Decision {
	d := Decision{Decision: a.Kubelet.Admit(a.pod.Shape, a.opts), Shape: a.pod.Shape, Cluster: a.clusterResources}
	d.Doubt(doubt)
	return d
}

// keep records a decision if it is the best so far, and reports whether the search should stop.
func (a *attempt) keep(d Decision) (stop bool) {
	unproven := a.best.Unproven || d.Unproven
	aborts := cmp.Or(a.best.Aborts, d.Aborts)
	a.tries++
	improves := d.Verdict == reason.Fits || d.Verdict == reason.MayFail && a.best.Verdict == reason.NoFit
	if a.tries == 1 || improves {
		a.best = d
	}
	a.best.Unproven = unproven
	a.best.Aborts = aborts
	return d.Verdict == reason.Fits || !a.steps.SpendMany(stepsPerTry)
}

// choose settles each open request on one of its alternatives in turn.
func (a *attempt) choose(requests []allot.DeviceRequest, open [][]allot.DeviceRequest) (stop bool) {
	if len(open) == 0 {
		d := a.try(requests)
		if a.keep(d) {
			return true
		}
		return d.Raw != nil && a.split(nil, requests, false)
	}
	if len(requests) > 0 {
		optimistic := a.problem(requests)
		optimistic.AllowUnknown = true
		if allot.Solve(optimistic, a.steps).Shortage != nil {
			return a.keep(a.try(requests))
		}
	}
	return slices.ContainsFunc(open[0], func(choice allot.DeviceRequest) bool {
		return a.choose(append(slices.Clip(requests), choice), open[1:])
	})
}

// free returns the items with free units that a device request may match.
func (a *attempt) free(devices class.Inventory, request *allot.DeviceRequest) []*class.Item {
	var items []*class.Item
	for i := range devices {
		item := &devices[i]
		if !item.HasFreeUnits() || request.Match(item) < class.Unsure {
			continue
		}
		if !item.MultiNode || a.reaches(item.NodeSelector) {
			items = append(items, item)
		}
	}
	return items
}

func (a *attempt) problem(requests []allot.DeviceRequest) allot.Problem {
	return allot.Problem{
		Inventory:    a.all,
		Requests:     requests,
		DeviceCounts: a.clusterResources.deviceCounts,
		Loss:         a.clusterResources.loss,
		Reaches:      func(d *class.Device) bool { return a.reaches(d.NodeSelector) },
	}
}

// try chooses devices for one set of device requests, and has the kubelet admit the result.
func (a *attempt) try(requests []allot.DeviceRequest) Decision {
	p := a.problem(a.underOneRoot(requests))
	solution := allot.Solve(p, a.steps)
	if solution.Shortage != nil && solution.Doubtful {
		p.AllowUnknown = true
		solution = allot.Solve(p, a.steps)
	}
	d := a.decide(p, solution, requests)
	if solution.Failed != nil {
		request := &p.Requests[solution.FailedRequest]
		failure := a.selectorFailure(solution.Failed, request)
		d.Doubt(failure)
		if a.isNative(request) {
			d.Aborts = failure
		}
	}
	if d.Verdict == reason.NoFit {
		return d
	}
	if claim := a.claimPastLimit(d); claim != nil {
		cause := reason.ClaimTooLarge{Claim: claim.Name, MaxDevices: resourcev1.AllocationResultsMaxSize}
		return Refused(reason.Refusal{Cause: cause, Permanent: true})
	}
	d.Doubt(a.schedulerDoubts(d)...)
	d.Doubt(a.unknowns(d)...)
	a.doubtKubeletsChoice(&d)
	return d
}

// decide has the kubelet admit a solution. If there is a shortage, it first tries other devices for the earlier pods.
func (a *attempt) decide(p allot.Problem, solution allot.Solution, requests []allot.DeviceRequest) Decision {
	if solution.Shortage == nil {
		return a.align(p, a.admit(a.take(p, solution.Picks)))
	}
	rearranged, found := a.rearrange(requests)
	if found {
		return a.admit(rearranged)
	}
	refused := Refused(a.shortageRefusal(p, solution))
	refused.Unproven = rearranged.Unproven
	return refused
}

func (a *attempt) admit(d Decision) Decision {
	d.Shape = a.pod.Shape
	if d.Raw != nil {
		d.Shape = d.Shape.Adding(withoutSchedulerOnly(d.Raw))
	}
	d.Decision = a.Kubelet.Admit(d.Shape, a.opts)
	return d
}

// isNative reports whether the scheduler itself chooses the devices of a request.
func (a *attempt) isNative(request *allot.DeviceRequest) bool {
	return a.pod.Requests[request.Request].Native
}
