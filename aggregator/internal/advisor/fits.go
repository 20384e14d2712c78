package advisor

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/supply"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// CountFits admits copies of each pod to each node until one is refused. It
// fails only when ctx ends.
func CountFits(ctx context.Context, f Fleet, r *Request) (*headroomv1.Fits, error) {
	answer, roomy := &headroomv1.Fits{}, map[string]site{}
	for _, pod := range r.shapes {
		rooms, err := r.countRooms(ctx, &f, pod, fleet.MaxPods)
		if err != nil {
			return nil, err
		}
		total := &headroomv1.PodFits{Pod: pod.Name}
		var limits refusals
		for _, room := range rooms {
			if len(pod.Unevaluated) > 0 {
				room.sure = 0
				room.doubts = slices.Concat(pod.Unevaluated, room.doubts)
			}
			if limits.add(room.name, room.limit...); room.possible > 0 {
				roomy[room.name] = room.site
				total.Count += int32(room.sure)
				total.Possible += int32(room.possible)
				total.Nodes = append(total.Nodes, room.message())
			}
		}
		slices.SortFunc(total.Nodes, func(a, b *headroomv1.NodeFits) int {
			return cmp.Or(cmp.Compare(b.GetCount(), a.GetCount()), cmp.Compare(b.GetPossible(), a.GetPossible()), cmp.Compare(a.GetNode(), b.GetNode()))
		})
		total.Limits = r.rejections(&f, pod, &limits)
		answer.Pods = append(answer.Pods, total)
	}
	answer.Warnings = r.warnings(&f, slices.SortedFunc(maps.Values(roomy), func(a, b site) int { return cmp.Compare(a.name, b.name) }))
	return answer, nil
}

// room is how many copies of a pod one node takes.
type room struct {
	site
	sure, possible int
	// doubts is of the first copy that may fail, and limit why the copy after the last is refused.
	doubts []admission.Doubt
	limit  []admission.Refusal
	// commons is those after the last.
	commons *supply.Commons
}

// countRooms counts what nodes share once, and gives it to the roomiest first.
func (r *Request) countRooms(ctx context.Context, f *Fleet, pod *workload.Pod, enough int) (rooms []room, _ error) {
	commons := supply.NewCommons(f.View)
	for row := range r.rows(f) {
		room, err := countFits(ctx, newSeat(f.site(row.Name, row.Node), r.alignment), pod, commons, enough)
		if err != nil {
			return nil, err
		}
		rooms = append(rooms, room)
	}
	if !pod.Shares() {
		return rooms, nil
	}
	slices.SortStableFunc(rooms, func(a, b room) int { return cmp.Or(b.sure-a.sure, b.possible-a.possible) })
	for i := range rooms {
		var err error
		if rooms[i], err = countFits(ctx, newSeat(rooms[i].site, r.alignment), pod, commons, enough); err != nil {
			return nil, err
		}
		commons = rooms[i].commons
	}
	return rooms, nil
}

func countFits(ctx context.Context, s *seat, pod *workload.Pod, commons *supply.Commons, enough int) (room, error) {
	r := room{site: s.site, commons: commons}
	for r.possible < enough {
		if err := ctx.Err(); err != nil {
			return room{}, err
		}
		d := s.decide(pod, r.commons, followed)
		switch {
		case d.Verdict == noFit:
			r.limit = d.Refusals
			return r, nil
		case r.doubts != nil:
		case d.Verdict == fits:
			r.sure++
		default:
			r.doubts = d.Doubts
		}
		if r.possible, r.commons = r.possible+1, d.Commons; s.Outlook.Totals == nil {
			break // Nothing would ever run out.
		}
		s = s.with(pod, d)
	}
	return r, nil
}

func (r room) message() *headroomv1.NodeFits {
	m := &headroomv1.NodeFits{
		Node: r.name, Count: int32(r.sure), Possible: int32(r.possible),
		Basis: r.basis(), Doubts: doubts(r.doubts), Sample: r.node.Sample,
	}
	if r.limit != nil {
		var limit refusals
		limit.add(r.name, r.limit[0])
		m.Limit = limit.messages("it then")[0]
	}
	return m
}
