package podspec

import (
	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// This file converts how a workload's pods are queued and counted.

func parseQueue(m *headroomv1.QueueRequest) *model.QueueRequest {
	if m == nil {
		return nil
	}
	return &model.QueueRequest{
		Name:          m.GetName(),
		Workload:      m.GetWorkload(),
		Unit:          model.QueueUnit(m.GetUnit()),
		PriorityClass: m.GetPriorityClass(),
		WantsTopology: m.GetWantsTopology(),
	}
}

func queueMessage(queue *model.QueueRequest) *headroomv1.QueueRequest {
	if queue == nil {
		return nil
	}
	return &headroomv1.QueueRequest{
		Name:          queue.Name,
		Workload:      queue.Workload,
		Unit:          headroomv1.QueueUnit(queue.Unit),
		PriorityClass: queue.PriorityClass,
		WantsTopology: queue.WantsTopology,
	}
}

func parseElastic(m *headroomv1.ElasticRange) *model.ElasticRange {
	if m == nil {
		return nil
	}
	return &model.ElasticRange{Min: int(m.GetMin()), Max: int(m.GetMax()), Step: int(m.GetStep()), PartialAdmission: m.GetPartialAdmission()}
}

func elasticMessage(elastic *model.ElasticRange) *headroomv1.ElasticRange {
	if elastic == nil {
		return nil
	}
	return &headroomv1.ElasticRange{Min: int32(elastic.Min), Max: int32(elastic.Max), Step: int32(elastic.Step), PartialAdmission: elastic.PartialAdmission}
}
