package reports

import (
	"context"
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/service"
)

// reportOnMoment measures the fleet as it stands.
func reportOnMoment(ctx context.Context, fleet placement.Fleet, groupBy string) (*Report, error) {
	moment, err := capacity.Moment(ctx, fleet, []string{groupBy})
	if err != nil {
		return nil, err
	}
	groups, err := groupsOfMoment(moment, groupBy)
	if err != nil {
		return nil, err
	}
	return &Report{
		GroupBy:    groupBy,
		Resources:  capacity.MomentRows(moment, capacity.ScopeFleet),
		Groups:     groups,
		Namespaces: capacity.MomentRows(moment, capacity.ScopeNamespace),
		Warnings:   momentWarnings(fleet),
	}, nil
}

// groupsOfMoment returns the rows of the groups of a label or, if no node has such a label, of a level.
func groupsOfMoment(moment []capacity.Row, groupBy string) ([]capacity.ReportRow, error) {
	groups := capacity.MomentRows(moment, capacity.ScopeLabel+groupBy)
	if len(groups) == 0 {
		level := strings.TrimPrefix(groupBy, capacity.ScopeLevel)
		groups = capacity.MomentRows(moment, capacity.ScopeLevel+level)
	}
	if len(groups) == 0 && groupBy != "" {
		return nil, service.Mark(service.ErrInvalid, fmt.Errorf("groupBy: no node has the label %.253q, and no level that name", groupBy))
	}
	return groups, nil
}

func momentWarnings(fleet placement.Fleet) []Warning {
	if fleet.Len() == 0 {
		return []Warning{EmptyFleet{}}
	}
	assumedEmpty := 0
	for node := range fleet.From("") {
		podsWouldBeKnown := node.Kubelet != nil || node.Setting.NoKubelet || node.Watched
		if len(node.Pods) == 0 && !podsWouldBeKnown {
			assumedEmpty++
		}
	}
	if assumedEmpty > 0 {
		return []Warning{NodesAssumedEmpty{Nodes: assumedEmpty}}
	}
	return nil
}
