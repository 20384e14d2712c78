package diagnosis

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/holdplaces"
)

// Diagnosis is what is wrong with the fleet and with the aggregator.
type Diagnosis struct {
	// NodeCount is the number of nodes that were looked at.
	NodeCount int
	// Problems has the aggregator's own problems first, and then the problems of the most nodes.
	Problems []Problem
}

// Diagnose also answers before the cluster has been read, which is when it is most needed.
func (s *Service) Diagnose() Diagnosis {
	now := s.cluster.Now()
	// A node counts as unknown to the cluster only once all of the cluster's Nodes have been read.
	now.Watching = now.Watching && now.Partial == nil
	return Diagnosis{
		NodeCount: now.Len(),
		Problems:  slices.Concat(s.watchProblems(), s.databaseProblems(), s.definitionProblems(), lostPlaceProblems(now), nodeProblems(now)),
	}
}

func (s *Service) watchProblems() (problems []Problem) {
	for _, watch := range s.cluster.WatchStates() {
		if watch.Fault != "" {
			problems = append(problems, Problem{Cause: WatchFault{Watch: watch}})
		}
	}
	return problems
}

func (s *Service) databaseProblems() (problems []Problem) {
	if err := s.health.StoreFault(); err != nil {
		problems = append(problems, Problem{Cause: DatabaseFault{Err: err}})
	}
	// While Postgres is away, the result of the last test write is out of date.
	away := s.health.CheckStore() != nil
	if err := s.health.WriteFault(); err != nil && !away {
		problems = append(problems, Problem{Cause: DatabaseWriteFault{Err: err}})
	}
	return problems
}

func (s *Service) definitionProblems() (problems []Problem) {
	for _, clash := range s.cluster.Fleet.DefinitionClashes() {
		problems = append(problems, Problem{Cause: DefinitionClash{clash}})
	}
	return problems
}

// lostPlaceProblems returns one problem for each hold and cause.
func lostPlaceProblems(now placement.Fleet) (problems []Problem) {
	if now.Partial != nil {
		return nil
	}
	for _, hold := range slices.DeleteFunc(now.Holds(), holdplaces.IsBindHold) {
		lost := holdplaces.Lost(now, hold)
		var causes []reason.Cause
		nodesWith := map[reason.Cause][]string{}
		for _, i := range slices.Sorted(maps.Keys(lost)) {
			cause := lost[i]
			if nodesWith[cause] == nil {
				causes = append(causes, cause)
			}
			nodesWith[cause] = append(nodesWith[cause], hold.Members[i].Node)
		}
		for _, cause := range causes {
			nodes := slices.Compact(slices.Sorted(slices.Values(nodesWith[cause])))
			problems = append(problems, Problem{Cause: LostPlace{Hold: hold.ID, Cause: cause}, Nodes: nodes})
		}
	}
	return problems
}

// nodeProblems returns what is wrong with the sources of the fleet's nodes. The problem of the most nodes comes first.
func nodeProblems(now placement.Fleet) (problems []Problem) {
	indexOf := map[Cause]int{}
	for node := range now.From("") {
		for _, cause := range causesOn(&now, node) {
			i, known := indexOf[cause]
			if !known {
				i = len(problems)
				indexOf[cause] = i
				problems = append(problems, Problem{Cause: cause})
			}
			problems[i].Nodes = append(problems[i].Nodes, node.Name)
		}
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return len(b.Nodes) - len(a.Nodes) })
	return problems
}

func causesOn(now *placement.Fleet, node *model.Node) (causes []Cause) {
	switch {
	case node.Report == nil:
		return []Cause{NoExporter{HasNUMATotals: node.Approximate}}
	case node.StaleAt(now.StaleBefore):
		causes = append(causes, StaleReport{})
	case node.NameClash:
		causes = append(causes, NameClash{})
	case now.NotInCluster(node):
		causes = append(causes, UnknownNode{})
	}
	if node.NameClash {
		return causes
	}
	for _, source := range node.Report.FailedSources {
		causes = append(causes, FailedSource{Source: source.Name, Message: source.Error})
	}
	return append(causes, kubeletCauses(node)...)
}

// kubeletCauses returns what keeps the kubelet of a node with a report from being predicted.
func kubeletCauses(node *model.Node) (causes []Cause) {
	if node.Kubelet == nil || node.Approximate {
		if node.Setting.NoKubelet {
			return nil
		}
		return []Cause{KubeletNotSeen{}}
	}
	for _, doubt := range node.Kubelet.Limitations(node.KubeletVersion) {
		switch doubt.DoubtKind() {
		case reason.DoubtPolicyUnknown:
			causes = append(causes, UnreadablePolicy{Doubt: doubt})
		case reason.DoubtNotModelled:
			causes = append(causes, NotModelled{Doubt: doubt})
		}
	}
	return causes
}
