package message

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/service"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ParseScenario checks and converts a what-if question.
func ParseScenario(m *headroomv1.Scenario) (_ whatif.Scenario, err error) {
	scenario := whatif.Scenario{Buy: m.GetBuy(), BuyLike: m.GetBuyLike(), Permissions: ParsePermissions(m.GetPermissions())}
	scenario.Query.Alternatives = placement.DefaultAlternatives
	if m.GetWorkload() != nil {
		scenario.Query, err = ParseQuery(m.GetWorkload())
		if err != nil {
			return whatif.Scenario{}, err
		}
	}
	for _, addition := range m.GetAdd() {
		scenario.Add = append(scenario.Add, whatif.NodeAddition{
			Like:   addition.GetLike(),
			Count:  int(addition.GetCount()),
			Labels: addition.GetLabels(),
		})
	}
	for _, selection := range m.GetRemove() {
		scenario.Remove = append(scenario.Remove, parseNodeSelection(selection))
	}
	for i, change := range m.GetPolicies() {
		if err := checkPolicyChange(change.GetPolicy()); err != nil {
			return whatif.Scenario{}, service.Mark(service.ErrInvalid, fmt.Errorf("policies[%d].%w", i, err))
		}
		scenario.Policies = append(scenario.Policies, whatif.PolicyChange{
			Nodes:  parseNodeSelection(change.GetNodes()),
			Policy: nodereport.Policy(change.GetPolicy()),
		})
	}
	return scenario, nil
}

func parseNodeSelection(m *headroomv1.NodeSelection) whatif.NodeSelection {
	return whatif.NodeSelection{
		Names:         m.GetNames(),
		LabelSelector: m.GetLabelSelector(),
		Unit:          m.GetUnit(),
		Topology:      m.GetTopology(),
	}
}

// checkPolicyChange checks a change to the kubelet's policy. An error begins with the field.
func checkPolicyChange(p *headroomv1.KubeletPolicy) error {
	err := cmp.Or(
		checkChoice("topologyManagerPolicy", p.GetTopologyManagerPolicy(), "none", "best-effort", "restricted", "single-numa-node"),
		checkChoice("topologyManagerScope", p.GetTopologyManagerScope(), "container", "pod"),
		checkChoice("cpuManagerPolicy", p.GetCpuManagerPolicy(), "none", "static"),
		checkChoice("memoryManagerPolicy", p.GetMemoryManagerPolicy(), "None", "Static"),
	)
	if err != nil {
		return err
	}
	changesReserved := p.GetReservedSystemCpus() != "" || len(p.GetSystemReserved())+len(p.GetKubeReserved())+len(p.GetEvictionHard()) > 0
	if changesReserved || p.GetSource() != "" || len(p.GetFeatureGates()) > 0 {
		return errors.New("policy: only the managers' policies, scope and options can be changed")
	}
	if proto.Size(p) == 0 {
		return errors.New("policy: missing")
	}
	policy := nodereport.Policy(p)
	if option, found := policy.UnmodelledOption(); found {
		return errors.New("policy: " + wording.Doubt(option))
	}
	return nil
}

func checkChoice(field, value string, choices ...string) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("policy.%s: %.60q is not one of %s", field, value, strings.Join(choices, ", "))
}

// Outcome converts the answer to a what-if question.
func Outcome(outcome *whatif.Outcome) *headroomv1.Outcome {
	m := &headroomv1.Outcome{
		Advice:       Advice(outcome.Advice),
		NodesBefore:  int32(outcome.NodesBefore),
		NodesAfter:   int32(outcome.NodesAfter),
		Displaced:    int32(outcome.Displaced),
		Drained:      int32(outcome.Drained),
		TakenBack:    int32(outcome.Drained - len(outcome.NotTakenBack)),
		NotTakenBack: outcome.NotTakenBack,
		UnplacedPods: outcome.UnplacedPods,
		Warnings:     wording.Warnings(outcome.Warnings),
		Verdict:      headroomv1.Verdict(outcome.Verdict),
		Findings:     drainFindings(outcome.Findings),
		Capacity:     capacityChanges(outcome.Capacity),
		Free:         capacityChanges(outcome.Free),
	}
	for _, more := range outcome.MoreCopies {
		m.MoreCopies = append(m.MoreCopies, &headroomv1.MoreCopies{Pod: more.Pod, Count: int32(more.Count)})
	}
	for _, p := range outcome.Purchases {
		m.Purchases = append(m.Purchases, purchase(p))
	}
	return m
}

func capacityChanges(changes []capacity.Change) []*headroomv1.CapacityChange {
	var list []*headroomv1.CapacityChange
	for _, change := range changes {
		list = append(list, &headroomv1.CapacityChange{Resource: change.Resource, Before: change.Before, After: change.After})
	}
	return list
}

func purchase(p whatif.Purchase) *headroomv1.Purchase {
	m := &headroomv1.Purchase{Verdict: headroomv1.Verdict(p.Verdict), Doubts: doubts(p.Doubts)}
	for _, nodes := range p.Nodes {
		description := describeNodeType(nodes.Size, nodes.DeviceModels)
		m.Nodes = append(m.Nodes, &headroomv1.PurchasedNodes{Like: nodes.Like, Description: description, Count: int32(nodes.Count)})
	}
	return m
}
