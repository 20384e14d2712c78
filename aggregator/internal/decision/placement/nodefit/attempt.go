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
	// all is the node's stock and then the far one.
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
		a.all = slices.Concat(s.devices, clusterResources.far)
	}
	for _, name := range pod.Either {
		if slices.ContainsFunc(s.devices, func(it class.Item) bool { return it.Origin == class.Plugin && it.Resource == name }) {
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
		if r.Claim == nil && slices.Contains(a.raw, r.Name) || r.Claim != nil && a.clusterResources.claims[r.Claim.Shared].given != nil {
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
		a.best = a.blind(headroomv1.DoubtCause_DOUBT_CAUSE_SEARCH_BUDGET, "there are too many ways to choose the devices to try them all")
	}
	if a.best.Verdict == noFit && a.node.NameClash {
		a.best = a.blind(headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN, kubelet.NameClash)
	}
	a.best.Flexible = a.best.Raw != nil || len(open) > 0
	return a.best
}

// blind is the decision when no devices can be named, and none ruled out.
func (a *attempt) blind(cause headroomv1.DoubtCause, message string) Decision {
	d := Decision{Decision: a.Kubelet.Admit(a.pod.Shape, a.opts), Shape: a.pod.Shape, Cluster: a.clusterResources}
	d.Doubt(kubelet.Doubt{Cause: cause, Message: message})
	return d
}

// keep takes a decision if it is the best so far, and reports whether to stop.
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
func (a *attempt) choose(wants []allot.DeviceRequest, open [][]allot.DeviceRequest) bool {
	if len(open) == 0 {
		d := a.try(wants)
		return a.keep(d) || d.Raw != nil && a.split(nil, wants, false)
	}
	if len(wants) > 0 {
		hopeful := a.problem(wants)
		hopeful.Hopeful = true
		if solution := allot.Solve(hopeful, a.steps); solution.Shortage != nil {
			return a.keep(a.try(wants))
		}
	}
	return slices.ContainsFunc(open[0], func(choice allot.DeviceRequest) bool { return a.choose(append(slices.Clip(wants), choice), open[1:]) })
}

// channel is the raw resource that a device is asked for under, if any.
func channel(it *class.Item) string {
	if it.Origin == class.Plugin {
		return it.Resource
	}
	return ""
}

func narrowed(want allot.DeviceRequest, only func(*class.Item) bool) allot.DeviceRequest {
	before := want.Only
	want.Only = func(it *class.Item) bool { return only(it) && (before == nil || before(it)) }
	return want
}

// split tries every way to divide the wants among raw resources, since the
// kubelet may admit one and not another. It reports whether to stop.
func (a *attempt) split(done, rest []allot.DeviceRequest, divided bool) bool {
	if len(rest) == 0 {
		return divided && a.keep(a.try(done))
	}
	var channels []string
	for _, it := range a.free(a.all, &rest[0]) {
		if !slices.Contains(channels, channel(it)) {
			channels = append(channels, channel(it))
		}
	}
	slices.Sort(channels)
	if len(channels) < 2 || rest[0].All {
		return a.split(append(slices.Clip(done), rest[0]), rest[1:], divided)
	}
	var divide func(done []allot.DeviceRequest, left int64, channels []string) bool
	divide = func(done []allot.DeviceRequest, left int64, channels []string) bool {
		if left == 0 {
			return a.split(done, rest[1:], true)
		}
		for i, own := range channels {
			part := narrowed(rest[0], func(it *class.Item) bool { return channel(it) == own })
			for part.Amount = left; part.Amount > 0; part.Amount -= class.One {
				if !a.steps.Spend() || divide(append(slices.Clip(done), part), left-part.Amount, channels[i+1:]) {
					return true
				}
				if left%class.One != 0 {
					break
				}
			}
		}
		return false
	}
	return divide(done, rest[0].Amount, channels)
}

// free returns the items with room that a want may match.
func (a *attempt) free(stock class.Inventory, want *allot.DeviceRequest) (items []*class.Item) {
	for i := range stock {
		if it := &stock[i]; it.HasRoom() && want.Match(it) >= class.Unsure && (!it.MultiNode || a.reaches(it.Reach)) {
			items = append(items, it)
		}
	}
	return items
}

func (a *attempt) problem(wants []allot.DeviceRequest) allot.Problem {
	return allot.Problem{
		Stock:   a.all,
		Wants:   wants,
		Census:  a.clusterResources.census,
		Loss:    a.clusterResources.loss,
		Reaches: func(d *class.Device) bool { return a.reaches(d.Reach) },
	}
}

// try serves one choice of wants.
func (a *attempt) try(wants []allot.DeviceRequest) Decision {
	p := a.problem(a.underOneRoot(wants))
	solution := allot.Solve(p, a.steps)
	if solution.Shortage != nil && solution.Doubtful {
		p.Hopeful = true
		solution = allot.Solve(p, a.steps)
	}
	var d Decision
	if solution.Shortage == nil {
		d = a.align(p, a.admit(a.take(p, solution.Picks)))
	} else if rearranged, ok := a.rearrange(wants); ok {
		d = a.admit(rearranged)
	} else {
		d = a.short(p, solution)
		d.Unproven = rearranged.Unproven
	}
	if it := solution.Failed; it != nil {
		want := &p.Wants[solution.FailedWant]
		doubt := kubelet.Doubt{Cause: headroomv1.DoubtCause_DOUBT_CAUSE_SELECTOR_ERROR, Message: a.failure(it, want)}
		d.Doubt(doubt)
		if a.pod.Requests[want.Request].Native {
			d.Aborts = &doubt
		}
	}
	if d.Verdict == noFit {
		return d
	}
	if claim := a.overfull(d); claim != nil {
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

func (a *attempt) failure(it *class.Item, want *allot.DeviceRequest) string {
	var err error
	if want.Class != nil {
		_, err = want.Class.Match(it.Device)
	}
	if err == nil {
		_, err = want.Selector.Match(it.Device)
	}
	return fmt.Sprintf("the selector of %s fails on a device of %s: %v", a.name(want), it.Resource, err)
}

func (a *attempt) name(want *allot.DeviceRequest) string {
	return strings.TrimPrefix(a.pod.Label(want), amount.ClassPrefix)
}

// take turns picks into a decision that has yet to be admitted.
func (a *attempt) take(p allot.Problem, picks []allot.Pick) Decision {
	d := Decision{Allocations: slices.Clone(a.before), Cost: p.Cost(picks), wants: p.Wants}
	after := slices.Clone(p.Stock)
	for _, pick := range picks {
		want := &p.Wants[pick.Want]
		g := Allocation{
			Request: want.Request,
			name:    a.pod.Requests[want.Request].Name,
			Want:    want,
			Item:    p.Stock[pick.Item],
			Use:     pick.Use,
		}
		claim := a.pod.Requests[want.Request].Claim
		g.movable = want.Ties == nil && g.Item.Origin != class.Plugin && !g.Item.MultiNode && (claim == nil || claim.Shared == "")
		g.Slots, g.Numbers = after[pick.Item].Take(pick.Use)
		d.Allocations = append(d.Allocations, g)
	}
	d.Cluster = a.commonsAfter(after[len(a.devices):], d.Allocations)
	d.devices = after[:len(a.devices)]
	for i := range a.pod.Containers {
		ask := func(resource string, units int64) {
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
				ask(g.Item.Resource, g.Units)
			}
		}
		for _, name := range a.raw {
			if units := a.pod.Requested(i, name); units > 0 {
				ask(name, units)
			}
		}
	}
	for _, want := range p.Wants {
		if a.pod.Requests[want.Request].Native {
			d.scheduled = append(d.scheduled, want)
		}
	}
	d.Fill = a.fill(d)
	return d
}

func (a *attempt) fill(d Decision) (fills []Fill) {
	for w := range d.wants {
		fill := Fill{Label: a.pod.Label(&d.wants[w]), Class: d.wants[w].Class}
		for _, g := range d.Allocations {
			if it := &g.Item; g.Want != nil && it.Origin != class.Plugin && !it.MultiNode && (fill.Class == nil || it.In(fill.Class) == class.Yes) {
				fill.Taken += float64(it.Share(g.Use))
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

func (a *attempt) short(p allot.Problem, solution allot.Solution) Decision {
	s := solution.Shortage
	if s.Want < 0 {
		return Refused(kubelet.Refusal{Cause: headroomv1.RejectionCause_REJECTION_CAUSE_DEVICE_CONSTRAINT, Text: constraintText(p.Wants)})
	}
	want := &p.Wants[s.Want]
	r := kubelet.Refusal{
		Cause:     headroomv1.RejectionCause_REJECTION_CAUSE_CLASS_EXHAUSTED,
		Resource:  a.pod.Label(want),
		Need:      s.Need,
		Have:      s.Have,
		Text:      "free",
		Permanent: !slices.ContainsFunc(p.Stock, func(it class.Item) bool { return want.Match(&it) != class.No }),
	}
	var rivals []string
	for _, w := range s.Rivals {
		if name := a.name(&p.Wants[w]); !slices.Contains(rivals, name) {
			rivals = append(rivals, name)
		}
	}
	switch {
	case rivals != nil:
		r.Text = "free beside what the pod takes of " + strings.Join(rivals, " and ")
	case want.Capacity != nil:
		r.Text = "with the capacity asked for"
	case s.Need%class.One != 0:
		r.Text = "free in one piece"
	}
	if solution.Failed != nil {
		r.Text += " (" + a.failure(solution.Failed, &p.Wants[solution.FailedWant]) + ")"
	}
	return Refused(r)
}

func constraintText(wants []allot.DeviceRequest) string {
	var ties []string
	for _, want := range wants {
		for _, tie := range want.Ties {
			text := "the same " + tie.Name
			if tie.Distinct {
				text = "a different " + tie.Name + " each"
			}
			if !slices.Contains(ties, text) {
				ties = append(ties, text)
			}
		}
	}
	if ties == nil {
		return "its devices are free one by one, but together overdraw a capacity or shared counter, or mix the parts of a device"
	}
	return "enough devices are free, but not with " + strings.Join(ties, " and ")
}
