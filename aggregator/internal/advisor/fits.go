package advisor

import (
	"cmp"
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// CountFits admits copies of each pod to each node until one is refused. It
// fails only when ctx ends.
func CountFits(ctx context.Context, f Fleet, r *Request) (*headroomv1.Fits, error) {
	answer, seats := &headroomv1.Fits{}, r.seats(f)
	roomy := make([]*seat, len(seats))
	for _, pod := range r.pods {
		total := &headroomv1.PodFits{Pod: pod.Name}
		var limits []*offer
		for i, s := range seats {
			room, err := countFits(ctx, s, pod, fleet.MaxPods)
			if err != nil {
				return nil, err
			}
			if room.limit != nil {
				limits = append(limits, room.limit)
			}
			if room.possible > 0 {
				roomy[i] = s
				total.Count += int32(room.sure)
				total.Possible += int32(room.possible)
				total.Nodes = append(total.Nodes, room.message(s))
			}
		}
		slices.SortStableFunc(total.Nodes, func(a, b *headroomv1.NodeFits) int {
			return cmp.Or(cmp.Compare(b.GetCount(), a.GetCount()), cmp.Compare(b.GetPossible(), a.GetPossible()))
		})
		total.Limits = rejections(limits)
		answer.Pods = append(answer.Pods, total)
	}
	answer.Warnings = r.warnings(seats, slices.DeleteFunc(roomy, func(s *seat) bool { return s == nil }))
	return answer, nil
}

// room is how many copies of a pod one node takes.
type room struct {
	sure, possible int
	// doubts is of the first copy that may fail, and limit the refusal of the
	// copy after the last.
	doubts []admission.Doubt
	limit  *offer
}

func countFits(ctx context.Context, s *seat, pod *workload.Pod, enough int) (r room, _ error) {
	for r.possible < enough {
		if err := ctx.Err(); err != nil {
			return room{}, err
		}
		d := s.decide(pod, admission.Options{Followed: true})
		switch {
		case d.Verdict == noFit:
			r.limit = &offer{seat: s, Decision: d}
			return r, nil
		case r.doubts != nil:
		case d.Verdict == fits:
			r.sure++
		default:
			r.doubts = d.Doubts
		}
		if r.possible++; s.outlook.Totals == nil {
			break // Nothing would ever run out.
		}
		s = s.with(pod, d)
	}
	return r, nil
}

func (r room) message(s *seat) *headroomv1.NodeFits {
	m := &headroomv1.NodeFits{
		Node: s.name, Count: int32(r.sure), Possible: int32(r.possible),
		Basis: s.basis(), Doubts: doubts(r.doubts), Sample: s.facts.Sample,
	}
	if r.limit != nil {
		m.Limit = rejections([]*offer{r.limit})[0]
		m.Limit.Message = r.limit.Refusals[0].Message("it then")
	}
	return m
}
