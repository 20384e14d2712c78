package message

import (
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/queueing"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func queueAdvice(queue *placement.QueueAdvice) *headroomv1.QueueAdvice {
	m := &headroomv1.QueueAdvice{
		Namespace:       queue.Namespace,
		Workload:        queue.Workload,
		LocalQueue:      queue.LocalQueue,
		ClusterQueue:    queue.ClusterQueue,
		State:           headroomv1.QueueState(queue.State),
		Pods:            int32(queue.Pods),
		Flavors:         queue.Flavors,
		Borrows:         queue.Borrows,
		AlreadyAdmitted: queue.AlreadyAdmitted,
		Doubts:          doubts(queue.Doubts),
		Message:         wording.Queue(queue),
	}
	short, _ := queue.Refusal.(queueing.QuotaShort)
	for _, shortage := range short.Shortages.Items() {
		m.Shortages = append(m.Shortages, &headroomv1.QuotaShortage{
			Flavor:    shortage.Flavor,
			Resource:  shortage.Resource,
			Needed:    amount.Format(shortage.Resource, shortage.Need),
			Available: amount.Format(shortage.Resource, shortage.Available),
			Most:      amount.Format(shortage.Resource, shortage.Most),
		})
	}
	return m
}
