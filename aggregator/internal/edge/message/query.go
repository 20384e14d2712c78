package message

import (
	"cmp"
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/service"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const maxAlternatives = 1000

var strategies = map[headroomv1.Strategy]placement.Strategy{
	headroomv1.Strategy_STRATEGY_UNSPECIFIED:         placement.Pack,
	headroomv1.Strategy_STRATEGY_PACK:                placement.Pack,
	headroomv1.Strategy_STRATEGY_SPREAD:              placement.Spread,
	headroomv1.Strategy_STRATEGY_LEAST_NUMA:          placement.LeastNUMA,
	headroomv1.Strategy_STRATEGY_LEAST_FRAGMENTATION: placement.LeastFragmentation,
}

// ParseQuery checks and converts a request for advice. request may be nil, which is an error too.
func ParseQuery(request *headroomv1.PlacementRequest) (placement.Query, error) {
	if err := manifest.Check(cmp.Or(request, &headroomv1.PlacementRequest{})); err != nil {
		return placement.Query{}, err
	}
	options, err := parseOptions(request.GetOptions())
	if err != nil {
		return placement.Query{}, service.Mark(service.ErrInvalid, err)
	}
	query := placement.Query{Workload: parseWorkload(request), Options: options}
	for i, given := range request.GetObjects() {
		object, err := parseObject(given)
		if err != nil {
			return placement.Query{}, service.Mark(service.ErrInvalid, fmt.Errorf("objects[%d]: %w", i, err))
		}
		query.Objects = append(query.Objects, object)
	}
	return query, nil
}

func parseObject(given *structpb.Struct) (kubeobject.Object, error) {
	text, err := json.Marshal(given.AsMap())
	if err != nil {
		return nil, err
	}
	return manifest.KubeObject(text)
}

// ParseStrategy converts a strategy. An unspecified one is placement.Pack.
func ParseStrategy(strategy headroomv1.Strategy) (placement.Strategy, error) {
	converted, known := strategies[strategy]
	if !known {
		return 0, fmt.Errorf("%d is not a strategy", strategy)
	}
	return converted, nil
}

func parseOptions(m *headroomv1.PlacementOptions) (placement.Options, error) {
	strategy, err := ParseStrategy(m.GetStrategy())
	if err != nil {
		return placement.Options{}, fmt.Errorf("options.strategy: %w", err)
	}
	options := placement.Options{
		Candidates:   m.GetCandidates(),
		Strategy:     strategy,
		Alternatives: placement.DefaultAlternatives,
		Explain:      m.GetExplain(),
	}
	if m != nil && m.MaxAlternatives != nil {
		options.Alternatives = int(m.GetMaxAlternatives())
	}
	if options.Alternatives < 0 || options.Alternatives > maxAlternatives {
		const format = "options.maxAlternatives: %d is not between 0 and the limit of %d"
		return placement.Options{}, fmt.Errorf(format, options.Alternatives, maxAlternatives)
	}
	for i, alignment := range m.GetAlignment() {
		switch alignment {
		case headroomv1.Alignment_ALIGNMENT_SINGLE_NUMA:
			options.Alignment.SingleNUMA = true
		case headroomv1.Alignment_ALIGNMENT_PCIE_ROOT:
			options.Alignment.PCIeRoot = true
		default:
			return placement.Options{}, fmt.Errorf("options.alignment[%d]: %v is not an alignment", i, alignment)
		}
	}
	return options, nil
}

func parseWorkload(request *headroomv1.PlacementRequest) workload.Workload {
	w := workload.Workload{Skipped: request.GetSkippedWorkloads()}
	for _, gang := range request.GetGangs() {
		w.Gangs = append(w.Gangs, parseGang(gang))
	}
	for _, pod := range request.GetPods() {
		w.Pods = append(w.Pods, podspec.Parse(pod))
	}
	for _, claim := range request.GetResourceClaims() {
		w.Claims = append(w.Claims, podspec.ParseClaim(claim))
	}
	return w
}

func parseGang(m *headroomv1.Gang) *workload.Gang {
	gang := &workload.Gang{
		Name:           m.GetName(),
		Workers:        podspec.Parse(m.GetWorkers()),
		Topology:       m.GetTopology(),
		RequiredLevel:  m.GetRequiredLevel(),
		PreferredLevel: m.GetPreferredLevel(),
		MaxLatency:     m.GetMaxLatency(),
		MinBandwidth:   m.GetMinBandwidth(),
		MemberNames:    m.GetMemberNames(),
		Group: workload.GangGroup{
			Name:           m.GetGroup().GetName(),
			RequiredLevel:  m.GetGroup().GetRequiredLevel(),
			PreferredLevel: m.GetGroup().GetPreferredLevel(),
			MinPods:        int(m.GetGroup().GetMinPods()),
		},
		Exclusive: workload.ExclusiveTopology{
			TopologyKey:   m.GetExclusive().GetTopologyKey(),
			GroupLabel:    m.GetExclusive().GetGroupLabel(),
			AllNamespaces: m.GetExclusive().GetAllNamespaces(),
		},
	}
	if m.GetLeader() != nil {
		gang.Leader = podspec.Parse(m.GetLeader())
	}
	for _, c := range m.GetConstraints() {
		gang.Constraints = append(gang.Constraints, workload.LevelConstraint{
			Level:      c.GetLevel(),
			Spread:     c.GetType() == headroomv1.Distribution_DISTRIBUTION_SPREAD,
			Hard:       c.GetHard(),
			Partitions: int(c.GetPartitions()),
			Min:        int(c.GetMin()),
			Max:        int(c.GetMax()),
			Factor:     int(c.GetFactor()),
		})
	}
	for _, slice := range m.GetSlices() {
		gang.Slices = append(gang.Slices, workload.Slice{Level: slice.GetLevel(), Size: int(slice.GetSize())})
	}
	for _, member := range m.GetRunning() {
		gang.Running = append(gang.Running, workload.RunningMember{Rank: int(member.GetRank()), Node: member.GetNode()})
	}
	return gang
}
