package pending

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// queryForWorkload asks where a Workload's pods would start. The Workload keeps its admission, or its place in line.
// podsExist says that the API server has created the pods, so that no ResourceQuota counts them a second time.
func queryForWorkload(w *kueue.Workload, podsExist bool) placement.Query {
	podsExist = podsExist || slices.ContainsFunc(w.Owners, func(owner string) bool { return strings.HasPrefix(owner, "Pod/") })
	isGang := slices.ContainsFunc(w.PodSets, func(set kueue.PodSet) bool { return set.Topology != nil })
	var query placement.Query
	gangOfGroup := map[string]*workload.Gang{}
	for _, set := range w.PodSets {
		if set.Count == 0 {
			continue
		}
		spec := set.Spec.Decode()
		spec.Name = set.Name
		spec.Count = set.Count
		spec.Labels = set.Labels
		spec.Created = podsExist
		spec.Queue = &model.QueueRequest{Name: w.Queue, Workload: w.Kind() + "/" + w.Name, WantsTopology: set.Topology != nil}
		if set.MinCount > 0 && set.MinCount < set.Count {
			spec.Elastic = &model.ElasticRange{Min: set.MinCount}
		}
		if !isGang {
			query.Pods = append(query.Pods, spec)
			continue
		}
		gang := newGang(spec, set.Topology)
		if set.Topology != nil && set.Topology.Group != "" {
			if earlier := gangOfGroup[set.Topology.Group]; earlier != nil && joinAsLeaderAndWorkers(earlier, gang) {
				continue
			}
			gangOfGroup[set.Topology.Group] = gang
		}
		query.Gangs = append(query.Gangs, gang)
	}
	if len(query.Gangs) > 1 {
		for _, gang := range query.Gangs {
			gang.Group.Name = w.Name
		}
	}
	return query
}

// newGang returns the gang of one pod set. topology may be nil.
func newGang(spec *model.PodSpec, topology *kueue.TopologyRequest) *workload.Gang {
	gang := &workload.Gang{Name: spec.Name, Workers: spec}
	if topology == nil {
		return gang
	}
	gang.RequiredLevel = topology.RequiredLevel
	gang.PreferredLevel = topology.PreferredLevel
	if topology.SliceLevel != "" && topology.SliceSize > 0 {
		gang.Slices = []workload.Slice{{Level: topology.SliceLevel, Size: topology.SliceSize}}
	}
	return gang
}

// joinAsLeaderAndWorkers adds the second pod set of a group to the gang of the first. It reports false unless one has a single pod.
func joinAsLeaderAndWorkers(first, second *workload.Gang) bool {
	switch {
	case first.Leader != nil:
		return false
	case first.Workers.Count == 1:
		second.Leader = first.Workers
		*first = *second
	case second.Workers.Count == 1:
		first.Leader = second.Workers
	default:
		return false
	}
	return true
}
