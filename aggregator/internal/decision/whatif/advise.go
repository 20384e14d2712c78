package whatif

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// ErrBadInput is wrapped by the errors that a scenario or a request has caused.
var ErrBadInput = errors.New("bad input")

type badInputError struct{ error }

func (b badInputError) Unwrap() []error { return []error{ErrBadInput, b.error} }

func badInputf(format string, args ...any) error { return badInputError{fmt.Errorf(format, args...)} }

// staleNodes names the stale nodes of a fleet.
func staleNodes(fleet placement.Fleet) (names []string) {
	for row := range fleet.RowsIn(fleet.Stale(fleet.StaleBefore)) {
		names = append(names, row.Name)
	}
	return names
}

// staleNodeWarnings says how many nodes are given no pod because they are stale.
func staleNodeWarnings(fleet placement.Fleet) []reason.Warning {
	silent := staleNodes(fleet)
	if silent == nil {
		return nil
	}
	return []reason.Warning{reason.SilentNodesLeftOut{Nodes: len(silent)}}
}

// withExcludedNodes returns a copy of a query whose pods must not go to some nodes.
func withExcludedNodes(nodes []string, query placement.Query) placement.Query {
	exclude := func(spec *model.PodSpec) *model.PodSpec {
		if spec == nil {
			return nil
		}
		copied := *spec
		copied.ExcludedNodes = slices.Concat(spec.ExcludedNodes, nodes)
		return &copied
	}
	query.Pods = slices.Clone(query.Pods)
	for i, spec := range query.Pods {
		query.Pods[i] = exclude(spec)
	}
	query.Gangs = slices.Clone(query.Gangs)
	for i, gang := range query.Gangs {
		copied := *gang
		copied.Workers = exclude(gang.Workers)
		copied.Leader = exclude(gang.Leader)
		query.Gangs[i] = &copied
	}
	return query
}

// withObjectsOf returns a fleet with a query's objects applied. The quotas of the query's namespaces
// have their use counted, so that it still includes the pods that are taken off their nodes later.
func withObjectsOf(fleet placement.Fleet, query placement.Query) placement.Fleet {
	fleet.Objects = fleet.Objects.Applied(query.Objects)
	for _, spec := range query.Specs() {
		fleet.Objects = rules.ObjectsWithQuotaUse(fleet.Snapshot, spec.NamespaceOrDefault())
	}
	return fleet
}

// advise keeps the pods off stale nodes, on which advice would put any pod that fits the empty node.
// Those nodes stay in the fleet, because the scheduler still counts their pods and their topology domains.
func advise(ctx context.Context, fleet placement.Fleet, query placement.Query) (*placement.Advice, error) {
	request, err := placement.NewRequest(fleet, withExcludedNodes(staleNodes(fleet), query))
	if err != nil {
		return nil, badInputError{err}
	}
	return placement.Advise(ctx, request)
}
