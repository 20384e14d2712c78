package message

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/service/pending"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ListPendingResponse groups waiting work by cause. Each group lists at most limit workloads, or all if limit is 0.
func ListPendingResponse(list *pending.List, limit int, now time.Time) *headroomv1.ListPendingResponse {
	response := &headroomv1.ListPendingResponse{Complete: list.Complete(), Warnings: wording.PendingWarnings(list)}
	var group *headroomv1.PendingGroup
	for _, work := range list.Work {
		cause := headroomv1.PendingCause(work.Cause)
		if group.GetCause() != cause {
			group = &headroomv1.PendingGroup{Cause: cause, Title: wording.PendingTitle(work.Cause), Demand: capacity.Demand{}}
			response.Groups = append(response.Groups, group)
		}
		group.WorkloadCount++
		group.Pods += int32(work.Pods)
		capacity.Demand(group.Demand).Add(work.Demand)
		if limit == 0 || len(group.Workloads) < limit {
			group.Workloads = append(group.Workloads, pendingWorkload(work, now))
		}
	}
	return response
}

func pendingWorkload(work *pending.Work, now time.Time) *headroomv1.PendingWorkload {
	m := &headroomv1.PendingWorkload{
		Namespace:     work.Namespace,
		Workload:      work.Name,
		Cause:         headroomv1.PendingCause(work.Cause),
		Title:         wording.PendingTitle(work.Cause),
		Pods:          int32(work.Pods),
		Demand:        work.Demand,
		Message:       wording.Pending(work),
		Remedy:        wording.PendingRemedy(work),
		KueueWorkload: work.KueueWorkload,
		StatusMessage: work.StatusMessage,
	}
	if !work.Since.IsZero() {
		m.Since = timestamppb.New(work.Since)
		m.Age = durationpb.New(max(0, now.Sub(work.Since).Truncate(time.Second)))
	}
	if work.Queue != nil {
		m.Queue = queueAdvice(work.Queue)
		// The advice may have been made for another workload that is like this one.
		m.Queue.Workload = work.Name
	}
	return m
}
