package capacity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/simulate"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ErrBadInput is wrapped by errors that a scenario or a request caused.
var ErrBadInput = errors.New("bad input")

type badInput struct{ error }

func (b badInput) Unwrap() []error { return []error{ErrBadInput, b.error} }

func badf(format string, args ...any) error { return badInput{fmt.Errorf(format, args...)} }

// draft is a fleet with a scenario's changes.
type draft struct {
	placement.Fleet
	displaced []*headroomv1.PodSpec
	// guessed counts those of them that only a report tells of, and unowned those without a controller.
	guessed, unowned int
	// drained is those whose nodes, which are changed, stay with another policy.
	drained []*headroomv1.PodSpec
	changed []string
	// selectedLabels has the keys of the pod labels that some anti-affinity looks at.
	selectedLabels []string
}

// WhatIf takes a scenario whose workload is nil or has passed manifest.Check.
func WhatIf(ctx context.Context, f placement.Fleet, scenario *headroomv1.Scenario) (*headroomv1.Outcome, error) {
	d := &draft{Fleet: f, selectedLabels: selectedLabelsIn(f.Snapshot)}
	for i, addition := range scenario.GetAdd() {
		view, err := withCopies(d.Snapshot, f.Get(addition.GetLike()), cmp.Or(int(addition.GetCount()), 1), addition.GetLabels())
		if err != nil {
			return nil, badf("add[%d] (like %.60q): %w", i, addition.GetLike(), err)
		}
		d.Snapshot = view
	}
	for i, selection := range scenario.GetRemove() {
		if err := d.remove(selection); err != nil {
			return nil, badf("remove[%d]: %w", i, err)
		}
	}
	for i, change := range scenario.GetPolicies() {
		if err := d.changePolicy(change); err != nil {
			return nil, badf("policies[%d].%w", i, err)
		}
	}
	outcome := &headroomv1.Outcome{
		NodesBefore: int32(f.Len()),
		NodesAfter:  int32(d.Len()),
		Displaced:   int32(len(d.displaced)),
		Capacity:    capacityChanges(f.Snapshot, d.Snapshot),
	}
	if d.guessed > 0 {
		outcome.Warnings = append(outcome.Warnings, fmt.Sprintf(
			"%d displaced pods have no Pod object, so their node selectors and tolerations are unknown, as is whether a DaemonSet runs them", d.guessed))
	}
	if d.unowned > 0 {
		outcome.Warnings = append(outcome.Warnings, fmt.Sprintf("displaced pods that have no controller, so that nothing would start them again: %d", d.unowned))
	}
	var notes []string
	d.Fleet, notes = withoutSilent(d.Fleet)
	outcome.Warnings = append(outcome.Warnings, notes...)
	if err := d.takeBack(ctx, outcome); err != nil {
		return nil, err
	}
	request := cmp.Or(proto.CloneOf(scenario.GetWorkload()), &headroomv1.PlacementRequest{})
	displaced := groupAlike(d.displaced, d.selectedLabelsWith(request))
	request.Pods = slices.Concat(displaced.specs, request.GetPods())
	if len(request.GetPods())+len(request.GetGangs())+len(request.GetResourceClaims()) == 0 {
		outcome.Advice = &headroomv1.Advice{Verdict: headroomv1.Verdict_VERDICT_FITS}
		return outcome, nil
	}
	advice, err := advise(ctx, d.Fleet, request)
	if err != nil {
		return nil, err
	}
	outcome.Advice = advice
	outcome.UnplacedPods = displaced.namePlacements(advice)
	if placed(advice) || !scenario.GetBuy() {
		return outcome, nil
	}
	outcome.Purchases, err = purchases(ctx, f.Snapshot, d.Fleet, request, scenario.GetBuyLike())
	if err == nil && outcome.GetPurchases() == nil {
		outcome.Warnings = append(outcome.Warnings, "no number of nodes of these types makes everything fit; copies have their original's labels, and so lie in its rack")
	}
	return outcome, err
}

// takeBack tries the new policies themselves, which the whole fleet's room could hide.
func (d *draft) takeBack(ctx context.Context, outcome *headroomv1.Outcome) error {
	if d.drained == nil {
		return nil
	}
	drained := groupAlike(d.drained, d.selectedLabels)
	advice, err := advise(ctx, d.Fleet, &headroomv1.PlacementRequest{Pods: drained.specs, Options: &headroomv1.PlacementOptions{Candidates: d.changed}})
	if err != nil {
		return err
	}
	outcome.Drained = int32(len(d.drained))
	outcome.TakenBack = int32(len(advice.GetPlacements()))
	outcome.NotTakenBack = drained.namePlacements(advice)
	return nil
}

// withoutSilent leaves out the stale nodes, on which advice would put any pod that an empty one could hold.
func withoutSilent(f placement.Fleet) (_ placement.Fleet, warnings []string) {
	silent := map[string]*model.Node{}
	for node := range f.From("") {
		if node.StaleAt(f.StaleBefore) {
			silent[node.Name] = nil
		}
	}
	if len(silent) == 0 {
		return f, nil
	}
	f.Snapshot = f.WithNodes(silent)
	return f, []string{fmt.Sprintf("nodes that are left out because their exporters are silent: %d", len(silent))}
}

func advise(ctx context.Context, f placement.Fleet, request *headroomv1.PlacementRequest) (*headroomv1.Advice, error) {
	checked, err := placement.NewRequest(f, request)
	if err != nil {
		return nil, badInput{err}
	}
	return placement.Advise(ctx, checked)
}

func placed(advice *headroomv1.Advice) bool {
	return advice.GetUnplaced() == 0 && advice.GetVerdict() != headroomv1.Verdict_VERDICT_NO_FIT
}

// fresh returns a node without its pods, but for its fixtures, and with its snapshot changed if it has one.
func fresh(node *model.Node, change func(*headroomv1.NodeSnapshot)) (func(name string, labels map[string]string) *model.Node, error) {
	var report *model.Report
	if node.Report != nil {
		s, err := node.Report.Snapshot()
		if err != nil {
			return nil, err
		}
		simulate.Empty(s)
		change(s)
		report, err = model.NewReport(s)
		if err != nil {
			return nil, err
		}
	}
	fixtures := slices.DeleteFunc(slices.Clone(node.Pods), func(pod *model.Pod) bool { return !isFixture(pod) })
	return func(name string, labels map[string]string) *model.Node {
		return node.AsNew(name, report, fixtures, labels)
	}, nil
}

func withCopies(v cache.Snapshot, node *model.Node, count int, labels map[string]string) (cache.Snapshot, error) {
	switch {
	case node == nil:
		return v, errors.New("the fleet has no such node")
	case count < 0 || v.Len()+count > cache.MaxNodes:
		return v, fmt.Errorf("the count must be above 0, and keep the fleet within its limit of %d nodes", cache.MaxNodes)
	}
	copyOf, err := fresh(node, func(s *headroomv1.NodeSnapshot) {
		s.Containers = nil
		for _, d := range s.GetDevices() {
			mend(&d.State)
			for _, slot := range d.GetSlots() {
				mend(&slot.State)
			}
		}
	})
	copies := map[string]*model.Node{}
	for i := 1; len(copies) < count && err == nil; i++ {
		if name := fmt.Sprintf("new-%s-%d", node.Name, i); v.Get(name) == nil {
			copies[name] = copyOf(name, labels)
		}
	}
	return v.WithNodes(copies), err
}

func mend(state *headroomv1.DeviceState) {
	if *state == headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY {
		*state = headroomv1.DeviceState_DEVICE_STATE_FREE
	}
}

// specOf returns what a replacement of a pod would ask for.
func specOf(node *model.Node, pod *model.Pod) *headroomv1.PodSpec {
	if pod.Shape == nil {
		return reportedSpec(node, pod)
	}
	spec := cmp.Or(pod.FullSpec, pod.ResourceSpec).Spec()
	spec.Namespace, spec.Name, _ = strings.Cut(pod.Name, "/")
	spec.Labels = pod.Labels
	return spec
}

func (d *draft) displace(node *model.Node) {
	for _, pod := range node.Pods {
		if isFixture(pod) || pod.Fate != model.Staying {
			continue
		}
		d.displaced = append(d.displaced, specOf(node, pod))
		if pod.Shape == nil {
			d.guessed++
		} else if pod.Workload == "" && !pod.Held {
			d.unowned++
		}
	}
}

func (d *draft) remove(selection *headroomv1.NodeSelection) error {
	if proto.Size(selection) == 0 {
		return errors.New("give names, a labelSelector or a unit")
	}
	nodes, err := selected(d.Snapshot, selection)
	gone := map[string]*model.Node{}
	for _, node := range nodes {
		d.displace(node)
		gone[node.Name] = nil
	}
	d.Snapshot = d.WithNodes(gone)
	return err
}

func (d *draft) changePolicy(change *headroomv1.PolicyChange) error {
	if err := checkPolicy(change.GetPolicy()); err != nil {
		return fmt.Errorf("policy%w", err)
	}
	nodes, err := selected(d.Snapshot, change.GetNodes())
	if err != nil {
		return fmt.Errorf("nodes: %w", err)
	}
	changed := map[string]*model.Node{}
	for _, node := range nodes {
		if node.Kubelet == nil || node.Approximate {
			continue
		}
		copyOf, err := fresh(node, func(s *headroomv1.NodeSnapshot) { setPolicy(s, change.GetPolicy()) })
		if err != nil {
			return fmt.Errorf("policy: on %s: %w", node.Name, err)
		}
		before := len(d.displaced)
		d.displace(node)
		changed[node.Name] = copyOf(node.Name, nil)
		doubtContainers(d.displaced[before:], node, changed[node.Name])
		d.drained = append(d.drained, d.displaced[before:]...)
		d.changed = append(d.changed, node.Name)
	}
	if len(changed) == 0 {
		return errors.New("nodes: no exporter describes the kubelet of any")
	}
	d.Snapshot = d.WithNodes(changed)
	return nil
}

// doubtContainers adds a hard rule to each Guaranteed pod that has several containers and no Pod object, if the
// changed kubelet pins CPUs or memory and the old one did not. The node's report then does not show what each
// container requests.
func doubtContainers(specs []*headroomv1.PodSpec, before, after *model.Node) {
	if !after.Kubelet.PinsMoreThan(before.Kubelet) {
		return
	}
	for _, spec := range specs {
		several := len(spec.GetInitContainers())+len(spec.GetContainers()) > 1
		guaranteed := several && spec.GetContainers()[0].GetLimits()[amount.CPU] != ""
		fromPodObject := spec.GetNeedsKubelet()
		if guaranteed && !fromPodObject {
			spec.UnevaluatedHardRules = append(spec.UnevaluatedHardRules, "what each container requests, which only the Pod object tells")
		}
	}
}

func capacityChanges(before, after cache.Snapshot) (changes []*headroomv1.CapacityChange) {
	sums := map[string]*[2]float64{}
	for i, v := range []cache.Snapshot{before, after} {
		for node := range v.From("") {
			for key, f := range measure(node, nil) {
				if key.namespace == "" && key.resource != Nodes {
					sums[key.resource] = cmp.Or(sums[key.resource], &[2]float64{})
					sums[key.resource][i] += f[Capacity]
				}
			}
		}
	}
	for _, resource := range slices.SortedFunc(maps.Keys(sums), func(a, b string) int { return cmp.Or(resourceRank(a)-resourceRank(b), cmp.Compare(a, b)) }) {
		changes = append(changes, &headroomv1.CapacityChange{Resource: resource, Before: sums[resource][0], After: sums[resource][1]})
	}
	return changes
}
