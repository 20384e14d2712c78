package whatif

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Scenario is changes to a fleet, and a workload to place on the result.
type Scenario struct {
	Add []NodeAddition
	// A selection of Remove that has names is drained. Any other is lost in an outage.
	Remove   []NodeSelection
	Policies []PolicyChange
	// Query may have no pods.
	Query placement.Query
	// Buy asks which nodes to add if some pods have no place. BuyLike names the nodes to copy, or is empty for the commonest types.
	Buy         bool
	BuyLike     []string
	Permissions Permissions
}

// NodeAddition is copies of one node, without its pods. A Count of 0 means 1.
type NodeAddition struct {
	Like  string
	Count int
	// Labels replace those of the node that is copied.
	Labels map[string]string
}

// PolicyChange drains some nodes and changes their kubelets' policy. The policy's empty fields change nothing.
type PolicyChange struct {
	Nodes  NodeSelection
	Policy kubelet.Policy
}

// scenarioFleet is a fleet with a scenario's changes applied.
type scenarioFleet struct {
	placement.Fleet
	// displaced lists the pods of the nodes that were removed or given another policy.
	displaced    []replacement
	replacements *replacements
	// withoutPodObject and withoutController count the displaced pods that lack those.
	withoutPodObject, withoutController int
	// changed names the nodes that were given another policy, and drained lists the pods that ran on those nodes.
	changed []string
	drained []replacement
	// drainedNodes and lostNodes have the nodes as they were before the scenario.
	drainedNodes, lostNodes []*model.Node
	// selectors is that of the fleet before the scenario.
	selectors selectorUse
}

// applyScenario adds nodes, removes nodes and changes policies, in that order.
func applyScenario(ctx context.Context, fleet placement.Fleet, scenario Scenario) (*scenarioFleet, error) {
	s := &scenarioFleet{Fleet: fleet, replacements: newReplacements(), selectors: selectorUseOf(fleet.Snapshot)}
	for i, addition := range scenario.Add {
		count := cmp.Or(addition.Count, 1)
		larger, err := withNewNodes(ctx, s.Snapshot, fleet.Get(addition.Like), count, addition.Labels)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			return nil, badInputf("add[%d] (like %.60q): %w", i, addition.Like, err)
		}
		s.Snapshot = larger
	}
	for i, selection := range scenario.Remove {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := s.remove(selection); err != nil {
			return nil, badInputf("remove[%d]: %w", i, err)
		}
	}
	for i, change := range scenario.Policies {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := s.changePolicy(change); err != nil {
			return nil, badInputf("policies[%d].%w", i, err)
		}
	}
	return s, nil
}

// warnings describes the displaced pods that may not start again as the advice assumes.
func (s *scenarioFleet) warnings() (warnings []reason.Warning) {
	if s.withoutPodObject > 0 {
		warnings = append(warnings, reason.DisplacedWithoutPodObject{Pods: s.withoutPodObject})
	}
	if s.withoutController > 0 {
		warnings = append(warnings, reason.DisplacedWithoutController{Pods: s.withoutController})
	}
	return warnings
}

// inspect returns what would block the scenario's drains, and what its drains and outages would lose.
// original is the fleet before the scenario.
func (s *scenarioFleet) inspect(original placement.Fleet, permissions Permissions) *findings {
	found := newFindings()
	if len(s.drainedNodes)+len(s.lostNodes) > 0 {
		inspector := newInspector(original, permissions)
		inspector.inspectDrain(s.drainedNodes, found)
		inspector.inspectOutage(s.lostNodes, found)
	}
	return found
}

// displace records the pods of a node that would have to start elsewhere.
func (s *scenarioFleet) displace(node *model.Node) {
	for _, pod := range node.Pods {
		if pod.BelongsToNode() || pod.Fate != model.Active {
			continue
		}
		s.displaced = append(s.displaced, s.replacements.of(pod))
		if pod.Shape == nil {
			s.withoutPodObject++
		} else if pod.Workload == "" && !pod.Held {
			s.withoutController++
		}
	}
}

func (s *scenarioFleet) remove(selection NodeSelection) error {
	if selection.isEmpty() {
		return errors.New("give names, a labelSelector or a unit")
	}
	nodes, err := selectNodes(s.Snapshot, selection)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		s.displace(node)
	}
	if len(selection.Names) > 0 {
		s.drainedNodes = append(s.drainedNodes, nodes...)
	} else {
		s.lostNodes = append(s.lostNodes, nodes...)
	}
	s.Snapshot = withoutNodes(s.Snapshot, nodes)
	return nil
}

func (s *scenarioFleet) changePolicy(change PolicyChange) error {
	nodes, err := selectNodes(s.Snapshot, change.Nodes)
	if err != nil {
		return fmt.Errorf("nodes: %w", err)
	}
	changed := map[string]*model.Node{}
	for _, node := range nodes {
		if node.Kubelet == nil || node.Approximate {
			continue
		}
		before := len(s.displaced)
		s.displace(node)
		changed[node.Name] = node.AsNew(node.Name, node.Report.WithoutPods().WithPolicy(change.Policy), daemonSetAndStaticPods(node), nil)
		doubtContainers(s.displaced[before:], node, changed[node.Name])
		s.drained = append(s.drained, s.displaced[before:]...)
		s.changed = append(s.changed, node.Name)
		s.drainedNodes = append(s.drainedNodes, node)
	}
	if len(changed) == 0 {
		return errors.New("nodes: no exporter describes the kubelet of any")
	}
	s.Snapshot = s.WithNodes(changed)
	return nil
}

// doubtContainers sets ContainersEstimated on each Guaranteed pod that has several containers and no Pod object, if the
// changed kubelet pins CPUs or memory and the old one did not. The node's report then does not show what each
// container requests.
func doubtContainers(pods []replacement, before, after *model.Node) {
	if !after.Kubelet.PinsMoreThan(before.Kubelet) {
		return
	}
	for i, pod := range pods {
		spec := pod.spec()
		fromPodObject := spec.NeedsKubelet
		if fromPodObject || len(spec.AllContainers()) < 2 {
			continue
		}
		_, guaranteed := spec.Containers[0].Limits[corev1.ResourceCPU]
		spec.ContainersEstimated = guaranteed
		pods[i] = newReplacement(spec)
	}
}
