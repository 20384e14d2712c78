package capacity

import (
	"cmp"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// scenarioFleet is a fleet with a scenario's changes applied.
type scenarioFleet struct {
	placement.Fleet
	// displaced lists the pods of the nodes that were removed or given another policy.
	displaced []*headroomv1.PodSpec
	// withoutPodObject and withoutController count the displaced pods that lack those.
	withoutPodObject, withoutController int
	// changed names the nodes that were given another policy, and drained lists the pods that ran on those nodes.
	changed []string
	drained []*headroomv1.PodSpec
	// selectedLabels has the keys of the pod labels that some anti-affinity looks at.
	selectedLabels []string
}

// applyScenario adds nodes, removes nodes and changes policies, in that order.
func applyScenario(fleet placement.Fleet, scenario *headroomv1.Scenario) (*scenarioFleet, error) {
	s := &scenarioFleet{Fleet: fleet, selectedLabels: selectedLabelsIn(fleet.Snapshot)}
	for i, addition := range scenario.GetAdd() {
		count := cmp.Or(int(addition.GetCount()), 1)
		larger, err := withCopies(s.Snapshot, fleet.Get(addition.GetLike()), count, addition.GetLabels())
		if err != nil {
			return nil, badInputf("add[%d] (like %.60q): %w", i, addition.GetLike(), err)
		}
		s.Snapshot = larger
	}
	for i, selection := range scenario.GetRemove() {
		if err := s.remove(selection); err != nil {
			return nil, badInputf("remove[%d]: %w", i, err)
		}
	}
	for i, change := range scenario.GetPolicies() {
		if err := s.changePolicy(change); err != nil {
			return nil, badInputf("policies[%d].%w", i, err)
		}
	}
	return s, nil
}

// warnings describes the displaced pods that may not start again as the advice assumes.
func (s *scenarioFleet) warnings() (warnings []string) {
	if s.withoutPodObject > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"%d displaced pods have no Pod object, so their node selectors and tolerations are unknown, as is whether a DaemonSet runs them",
			s.withoutPodObject))
	}
	if s.withoutController > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"displaced pods that have no controller, so that nothing would start them again: %d", s.withoutController))
	}
	return warnings
}

// displace records the pods of a node that would have to start elsewhere.
func (s *scenarioFleet) displace(node *model.Node) {
	for _, pod := range node.Pods {
		if isDaemonOrStatic(pod) || pod.Fate != model.Staying {
			continue
		}
		s.displaced = append(s.displaced, replacementSpec(node, pod))
		if pod.Shape == nil {
			s.withoutPodObject++
		} else if pod.Workload == "" && !pod.Held {
			s.withoutController++
		}
	}
}

func (s *scenarioFleet) remove(selection *headroomv1.NodeSelection) error {
	if proto.Size(selection) == 0 {
		return errors.New("give names, a labelSelector or a unit")
	}
	nodes, err := selectNodes(s.Snapshot, selection)
	if err != nil {
		return err
	}
	gone := map[string]*model.Node{}
	for _, node := range nodes {
		s.displace(node)
		gone[node.Name] = nil
	}
	s.Snapshot = s.WithNodes(gone)
	return nil
}

func (s *scenarioFleet) changePolicy(change *headroomv1.PolicyChange) error {
	if err := checkPolicy(change.GetPolicy()); err != nil {
		return fmt.Errorf("policy%w", err)
	}
	nodes, err := selectNodes(s.Snapshot, change.GetNodes())
	if err != nil {
		return fmt.Errorf("nodes: %w", err)
	}
	changed := map[string]*model.Node{}
	for _, node := range nodes {
		if node.Kubelet == nil || node.Approximate {
			continue
		}
		newNode, err := newNodeFactory(node, func(snapshot *headroomv1.NodeSnapshot) { setPolicy(snapshot, change.GetPolicy()) })
		if err != nil {
			return fmt.Errorf("policy: on %s: %w", node.Name, err)
		}
		before := len(s.displaced)
		s.displace(node)
		changed[node.Name] = newNode(node.Name, nil)
		doubtContainers(s.displaced[before:], node, changed[node.Name])
		s.drained = append(s.drained, s.displaced[before:]...)
		s.changed = append(s.changed, node.Name)
	}
	if len(changed) == 0 {
		return errors.New("nodes: no exporter describes the kubelet of any")
	}
	s.Snapshot = s.WithNodes(changed)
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
