package service

import (
	"context"
	"errors"
	"hash/maphash"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	bindPrefix = "bind-"
	bindOwner  = "kube-scheduler"
	// bindTTL need only outlast the binding, after which the watch has the pod.
	bindTTL = time.Minute
	// bindTimeout is how long a binding waits for Postgres. With the extender's wait for
	// a report, it stays below the httpTimeout that we ship.
	bindTimeout = 800 * time.Millisecond
)

// Placed reports whether a pod's node is known, or the pod has been replaced.
func (s *Service) Placed(p *Pod) bool {
	if s.Fleet.Snapshot().Hold(bindPrefix+p.ObjectUID) != nil {
		return true
	}
	known := s.Pod(p.Name)
	if known == nil {
		return false
	}
	waitsOnItsNode := known.NominatedNode != "" && known.Reason == ""
	return known.Node != "" || known.ObjectUID != p.ObjectUID || waitsOnItsNode
}

// HoldToBind judges a pod on its node again. It returns the finding if that does
// not pass, and otherwise holds the pod's room there. It fails if Postgres does
// not confirm the hold in time, since another aggregator could then book the same room.
func (s *Service) HoldToBind(ctx context.Context, p *Pod, node string, passes func(*placement.Finding) bool) (refusal *placement.Finding, _ error) {
	turn := &s.binding[maphash.String(s.seed, node)%uint64(len(s.binding))]
	turn.Lock()
	defer turn.Unlock()
	if err := s.checkStore(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, bindTimeout)
	defer cancel()

	held := *p.Pod
	held.Held = true
	member := model.Member{Node: node, Namespace: p.Namespace, Name: p.BareName, Pod: &held}
	plan := model.NewPlan(bindPrefix+p.ObjectUID, false, []model.Member{member})
	terms := model.HoldRecord{Hold: &headroomv1.Hold{Owner: bindOwner, Ttl: durationpb.New(bindTTL)}}
	for {
		// An earlier try may have left a hold, even one that it was told had failed.
		s.GiveUpBinding(ctx, p)
		// Unbound pods do not count here, since each of them is judged again when it is bound.
		screening, err := s.newScreening(p, nil)
		if err != nil {
			return nil, err
		}
		found := screening.JudgeWithout(node, nil)
		if !passes(found) {
			return found, nil
		}
		_, err = s.store.TakeHold(ctx, plan, terms, screening.Generation)
		if err == nil {
			_ = s.catchUp(ctx) // The hold is stored. If catchUp fails, the next round of Run reads it.
			return nil, nil
		}
		if !errors.Is(err, model.ErrRaced) {
			return nil, Mark(ErrUnavailable, err)
		}
		s.races.Add(1)
		if err := s.catchUp(ctx); err != nil {
			return nil, Mark(ErrUnavailable, err)
		}
	}
}

// GiveUpBinding ends the hold that HoldToBind took, if there is one. Should that fail, the hold expires.
func (s *Service) GiveUpBinding(ctx context.Context, p *Pod) {
	id := bindPrefix + p.ObjectUID
	if s.Fleet.Snapshot().Hold(id) == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, bindTimeout)
	defer cancel()
	_, _ = s.ReleaseHold(ctx, Holder{Admin: true}, id)
}
