package message

import (
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Advice converts advice, which may be nil. The enums of verdicts, bases and causes have the same numbers on both sides.
func Advice(advice *placement.Advice) *headroomv1.Advice {
	if advice == nil {
		return nil
	}
	m := &headroomv1.Advice{
		Verdict:     headroomv1.Verdict(advice.Verdict),
		Basis:       headroomv1.Basis(advice.Basis),
		Unplaced:    int32(advice.Unplaced),
		Rejections:  rejections(advice.Rejections),
		NearestMiss: nearestMiss(advice.NearestMiss),
		Warnings:    wording.Warnings(advice.Warnings),
		Explanation: wording.Explanation(advice.Explanation),
		GivenKinds:  advice.GivenKinds,
		RefusedBy:   headroomv1.RefusedBy(advice.RefusedBy),
	}
	claims := claimWriter{}
	withClaimManifest := func(p *placement.Placement) *headroomv1.Placement {
		converted := Placement(p)
		converted.ClaimManifest = claims.manifest(p)
		return converted
	}
	for _, p := range advice.Placements {
		m.Placements = append(m.Placements, withClaimManifest(p))
	}
	for _, p := range advice.Alternatives {
		m.Alternatives = append(m.Alternatives, withClaimManifest(p))
	}
	for _, gang := range advice.Gangs {
		m.Gangs = append(m.Gangs, gangAdvice(gang))
	}
	for _, elastic := range advice.Elastic {
		m.Elastic = append(m.Elastic, &headroomv1.ElasticAdvice{
			Namespace: elastic.Namespace,
			Pod:       elastic.Pod,
			Min:       int32(elastic.Min),
			Max:       int32(elastic.Max),
			Starts:    int32(elastic.Starts),
			Message:   wording.Elastic(elastic),
		})
	}
	for _, queue := range advice.Queues {
		m.Queues = append(m.Queues, queueAdvice(queue))
	}
	for _, update := range advice.Updates {
		m.Updates = append(m.Updates, updateAdvice(update))
	}
	return m
}

func updateAdvice(update *placement.UpdateAdvice) *headroomv1.UpdateAdvice {
	m := &headroomv1.UpdateAdvice{
		Namespace:  update.Namespace,
		Workload:   update.Workload,
		Kept:       int32(update.Kept),
		Replaced:   int32(update.Replaced),
		Started:    int32(update.Started),
		Message:    wording.Update(update),
		MayStallAt: int32(update.MayStallAt),
	}
	if update.Unplaced > 0 {
		m.StallsAt = m.Started + 1
	}
	return m
}

func doubts(list []reason.Doubt) []*headroomv1.Doubt {
	var converted []*headroomv1.Doubt
	for _, doubt := range list {
		converted = append(converted, &headroomv1.Doubt{Cause: headroomv1.DoubtCause(doubt.DoubtKind()), Message: wording.Doubt(doubt)})
	}
	return converted
}

func rejections(list []placement.Rejection) []*headroomv1.Rejection {
	var converted []*headroomv1.Rejection
	for _, r := range list {
		converted = append(converted, rejection(r, "the best"))
	}
	return converted
}

// rejection converts a rejection. holder is the words for the node that has the most.
func rejection(r placement.Rejection, holder string) *headroomv1.Rejection {
	m := &headroomv1.Rejection{
		Cause:         headroomv1.RejectionCause(r.Cause.RefusalKind()),
		KubeletReason: r.KubeletReason,
		Resource:      r.Resource,
		NodeCount:     int32(r.NodeCount),
		Nodes:         r.Nodes,
		Message:       wording.Refusal(r.Refusal, holder),
	}
	if r.Resource != "" {
		m.Needed = amount.Format(r.Resource, r.Need)
		m.Available = amount.Format(r.Resource, r.Have)
	}
	return m
}

func nearestMiss(miss *placement.NearestMiss) *headroomv1.NearestMiss {
	if miss == nil {
		return nil
	}
	m := &headroomv1.NearestMiss{Node: miss.Node, Message: wording.NearestMiss(miss), PodsToFree: miss.PodsToFree}
	for _, s := range miss.Smaller {
		m.Smaller = append(m.Smaller, &headroomv1.SmallerRequest{
			Container: s.Container,
			Resource:  s.Resource,
			Asked:     amount.Format(s.Resource, s.Asked),
			Fits:      amount.Format(s.Resource, s.Fits),
		})
	}
	return m
}

func gangAdvice(gang *placement.GangAdvice) *headroomv1.GangAdvice {
	m := &headroomv1.GangAdvice{
		Name:     gang.Name,
		Group:    gang.Group,
		Topology: gang.Topology,
		Verdict:  headroomv1.Verdict(gang.Verdict),
		Message:  wording.Gang(gang),
	}
	if refusal := gang.Refusal; refusal != nil {
		m.Refusal = &headroomv1.GangRefusal{
			Fits:         int32(refusal.Fits),
			Unit:         refusal.Unit.Path,
			Room:         int32(refusal.Unconstrained),
			Binding:      wording.GangLimits(refusal.Blocking),
			FitsUnproved: refusal.FitsUnproved,
		}
		return m
	}
	m.Optimal = gang.Place.Optimal
	m.Nodes = gang.Place.Nodes
	for _, use := range gang.Place.Levels {
		m.Levels = append(m.Levels, &headroomv1.LevelUse{Level: use.Level, Units: int32(use.Units)})
	}
	return m
}
