package scheduling

import (
	"context"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/holdplaces"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Screening judges one pod against the fleet at one moment, for a call of the scheduler.
type Screening struct {
	placement.Fleet
	*placement.ExtenderCheck
	// places is the pod's places in its hold, if it has any.
	places  []model.Place
	unbound unboundByNode
}

// NewScreening counts the pods that the scheduler has placed and not yet bound.
// It fails while the cluster is not known as it stands.
func (s *Service) NewScreening(p *cluster.Pod) (*Screening, error) {
	// The unbound pods are read before the fleet, so a pod that is bound in between is not missed.
	return s.newScreening(p, s.cluster.OtherUnboundPods(p))
}

func (s *Service) newScreening(p *cluster.Pod, unbound []cluster.UnboundPod) (*Screening, error) {
	now := s.cluster.Now()
	if now.Partial != nil {
		return nil, now.Partial
	}
	if now.Lost != nil {
		return nil, service.Mark(service.ErrUnavailable, now.Lost)
	}
	check, err := placement.NewExtenderCheck(p.PendingSpec)
	if err != nil {
		return nil, service.Mark(service.ErrInvalid, err)
	}
	possible := unboundByNode{}
	certain := unboundByNode{}
	for _, other := range unbound {
		if now.Hold(holdplaces.BindPrefix+other.ObjectUID) != nil {
			continue // The fleet counts it already.
		}
		possible.add(other)
		if len(other.Nodes) == 1 {
			certain.add(other)
		}
	}
	now.Snapshot = holdplaces.FreeHolds(now.Snapshot, holdplaces.BindPrefix+p.ObjectUID)
	open := withoutTaken(now.Snapshot, holdplaces.Open(now.Snapshot, p.Pod), certain)
	places, lost := holdplaces.SplitLost(now, open, p.PendingSpec)
	if len(places) == 0 {
		now.Snapshot = holdplaces.FreeFirst(now.Snapshot, lost)
	}
	return &Screening{Fleet: now, ExtenderCheck: check, places: places, unbound: possible}, nil
}

// withoutTaken leaves out the places that unbound pods are about to take up.
func withoutTaken(snapshot cache.Snapshot, places []model.Place, unbound unboundByNode) []model.Place {
	return slices.DeleteFunc(places, func(place model.Place) bool {
		node := snapshot.Get(place.Member().Node)
		if node == nil || len(unbound[node.Name]) == 0 {
			return false
		}
		at := slices.Index(node.Places, place)
		return node.Takers[at] == nil && unbound.addTo(node).Takers[at] != nil
	})
}

// HasPlace reports whether a hold keeps room for the pod.
func (c *Screening) HasPlace() bool { return len(c.places) > 0 }

// CompetesForRoom reports whether the pod competes on a node for room that the scheduler does not count.
func (c *Screening) CompetesForRoom(name string) bool {
	row := c.Row(name)
	return row.HasHeldPods || row.Modelled && c.Managed()
}

// Judge returns a finding for each node.
func (c *Screening) Judge(ctx context.Context, names []string, detail placement.Detail) ([]*placement.Finding, error) {
	if c.HasPlace() {
		return c.judgePlaces(names), ctx.Err()
	}
	findings, err := c.Nodes(ctx, c.Fleet, names, detail)
	if err != nil {
		return nil, err
	}
	c.RefuseBesideHeldPods(c.Fleet, names, findings)
	if len(c.unbound) == 0 {
		return findings, nil
	}
	// An unbound pod whose node is unknown counts on many nodes. Nodes with the same kubelet signature and the same
	// unbound pods share one finding.
	type nodeState struct {
		signature model.Signature
		pods      string
	}
	shared := map[nodeState]*placement.Finding{}
	for i, name := range names {
		settled := findings[i].Verdict == reason.NoFit || findings[i].Stale()
		unboundPodsMatter := len(c.unbound[name]) > 0 && !settled && c.CompetesForRoom(name)
		if !unboundPodsMatter {
			continue
		}
		row := c.Row(name)
		if row.HasHeldPods || c.ClaimsCompeteWithHolds(c.Snapshot) {
			findings[i] = c.JudgeWithout(name, nil)
			continue
		}
		key := nodeState{signature: row.KubeletSignature, pods: joinNames(c.unbound.comingTo(row.Node))}
		if shared[key] == nil {
			shared[key] = c.JudgeWithout(name, nil)
		}
		findings[i] = shared[key]
	}
	return findings, ctx.Err()
}

func joinNames(pods []*model.Pod) string {
	var names strings.Builder
	for _, pod := range pods {
		names.WriteString(pod.Name + " ")
	}
	return names.String()
}

func (c *Screening) judgePlaces(names []string) []*placement.Finding {
	own := map[string]bool{}
	for _, p := range c.places {
		own[p.Member().Node] = true
	}
	elsewhere := c.elsewhere()
	findings := make([]*placement.Finding, len(names))
	for i, name := range names {
		if own[name] {
			findings[i] = c.JudgeWithout(name, nil)
		} else {
			findings[i] = elsewhere
		}
	}
	return findings
}

func (c *Screening) elsewhere() *placement.Finding {
	cause := reason.HeldElsewhere{Hold: c.places[0].ID}
	if len(c.places) == 1 {
		cause.Node = c.places[0].Member().Node
	}
	return &placement.Finding{Verdict: reason.NoFit, Refusal: reason.Refusal{Cause: cause, Permanent: true}}
}

// JudgeWithout judges one node as it would be once the pods of some UIDs had ended.
func (c *Screening) JudgeWithout(name string, victims []string) *placement.Finding {
	f := c.Fleet
	at := slices.IndexFunc(c.places, func(p model.Place) bool { return p.Member().Node == name })
	if at >= 0 {
		f.Snapshot = holdplaces.FreeFirst(f.Snapshot, c.places[at:])
	} else if c.HasPlace() {
		return c.elsewhere()
	}
	node := f.Get(name)
	if node == nil {
		return c.Node(f, nil)
	}
	if len(victims) > 0 {
		gone := slices.DeleteFunc(slices.Clone(node.Pods), func(p *model.Pod) bool { return p.Held || !slices.Contains(victims, p.UID) })
		node = node.WithoutPods(gone)
	}
	expecting := c.unbound.addTo(node)
	found := c.Node(f, expecting)
	lacksRoom := found.Verdict == reason.NoFit && !found.Refusal.Permanent
	victimsUnknown := len(victims) > 0 && node.Approximate && !node.HasHeldPods()
	switch {
	case lacksRoom && victimsUnknown:
		// A NodeResourceTopology does not tell what the victims have.
		return &placement.Finding{Verdict: reason.MayFail, Doubt: reason.DoubtStateUnknown}
	case lacksRoom && expecting != node:
		besideUnbound := *found
		besideUnbound.BesideUnbound = true
		return &besideUnbound
	case at >= 0 && holderAccepted(c.places[at], found):
		return &placement.Finding{Verdict: reason.Fits, Alignment: found.Alignment}
	}
	return found
}

// holderAccepted reports whether whoever took a hold has accepted a finding on the node of one of its places.
func holderAccepted(place model.Place, found *placement.Finding) bool {
	if found.Verdict == reason.MayFail {
		return place.Doubtful
	}
	return found.Verdict != reason.NoFit
}
