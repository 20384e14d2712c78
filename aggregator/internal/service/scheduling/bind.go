package scheduling

import (
	"context"
	"errors"
	"hash/maphash"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/holdplaces"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
)

const (
	bindOwner = "kube-scheduler"
	// bindTTL need only outlast the binding, after which the watch has the pod.
	bindTTL = time.Minute
	// bindTimeout is how long a binding waits for Postgres. With the extender's wait for
	// a report, it stays below the httpTimeout that we ship.
	bindTimeout = 800 * time.Millisecond
)

// Placed reports whether a pod's node is known, or the pod has been replaced.
func (s *Service) Placed(p *cluster.Pod) bool {
	if s.cluster.Fleet.Snapshot().Hold(holdplaces.BindPrefix+p.ObjectUID) != nil {
		return true
	}
	known := s.cluster.Pod(p.Name)
	if known == nil {
		return false
	}
	waitsOnItsNode := known.NominatedNode != "" && known.Reason == ""
	return known.Node != "" || known.ObjectUID != p.ObjectUID || waitsOnItsNode
}

// HoldToBind judges a pod on its node again. It returns the finding if that does
// not pass, and otherwise holds the pod's room there. It fails if Postgres does
// not confirm the hold in time, since another aggregator could then book the same room.
func (s *Service) HoldToBind(
	ctx context.Context, p *cluster.Pod, node string, passes func(*placement.Finding) bool,
) (refusal *placement.Finding, _ error) {
	lock := &s.nodeLocks[maphash.String(s.seed, node)%uint64(len(s.nodeLocks))]
	lock.Lock()
	defer lock.Unlock()
	if err := s.health.CheckStore(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, bindTimeout)
	defer cancel()

	held := *p.Pod
	held.Held = true
	held.NominatedNode = ""
	member := model.Member{Node: node, Namespace: p.Namespace, Name: p.BareName, Pod: &held}
	proposal := holds.Proposal{
		Terms: holds.Terms{Owner: bindOwner, TTL: bindTTL},
		Plan:  model.NewPlan(holdplaces.BindPrefix+p.ObjectUID, false, []model.Member{member}),
	}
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
		_, err = s.store.TakeHold(ctx, proposal, screening.Generation)
		if err == nil {
			_ = s.replica.CatchUp(ctx) // The hold is stored. If CatchUp fails, the next round of the replica reads it.
			return nil, nil
		}
		if !errors.Is(err, model.ErrRaced) {
			return nil, service.Mark(service.ErrUnavailable, err)
		}
		s.races.Add(1)
		if err := s.replica.CatchUp(ctx); err != nil {
			return nil, service.Mark(service.ErrUnavailable, err)
		}
	}
}

// GiveUpBinding ends the hold that HoldToBind took, if there is one. Should that fail, the hold expires.
func (s *Service) GiveUpBinding(ctx context.Context, p *cluster.Pod) {
	id := holdplaces.BindPrefix + p.ObjectUID
	if s.cluster.Fleet.Snapshot().Hold(id) == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, bindTimeout)
	defer cancel()
	_, _ = s.releaser.ReleaseHold(ctx, holds.Holder{Admin: true}, id)
}
