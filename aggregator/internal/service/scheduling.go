package service

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/aggregator/internal/advisor"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	bindPrefix = "bind-"
	bindOwner  = "kube-scheduler"
	// bindTTL need only outlast the binding, after which the watch has the pod.
	bindTTL = time.Minute
	// bindPatience is how long a binding waits for Postgres.
	bindPatience = 400 * time.Millisecond
)

// Screening is one pod on the fleet at one moment, as a scheduler asks about it.
type Screening struct {
	advisor.Fleet
	*advisor.Screen
	// places is the pod's in its hold, if it has any.
	places []fleet.Promise
}

// NewScreening fails while the cluster is not known as it stands.
func (s *Service) NewScreening(p *Pod) (*Screening, error) {
	now := s.Now()
	if now.Partial != nil {
		return nil, now.Partial
	}
	if now.Lost != "" {
		return nil, Mark(ErrUnavailable, errors.New(now.Lost))
	}
	screen, err := advisor.NewScreen(p.Spec)
	if err != nil {
		return nil, Mark(ErrInvalid, err)
	}
	now.View = unheld(now.View, bindPrefix+p.ObjectUID)
	return &Screening{now, screen, openMembers(now.View, p.Pod)}, nil
}

// HasPlace reports whether a hold keeps room for the pod.
func (c *Screening) HasPlace() bool { return len(c.places) > 0 }

// Judge returns a finding for each node.
func (c *Screening) Judge(ctx context.Context, names []string) ([]*advisor.Finding, error) {
	if !c.HasPlace() {
		return c.Nodes(ctx, c.Fleet, names)
	}
	elsewhere, own := c.elsewhere(), map[string]bool{}
	for _, p := range c.places {
		own[p.Member().Node] = true
	}
	findings := make([]*advisor.Finding, len(names))
	for i, name := range names {
		if findings[i] = elsewhere; own[name] {
			findings[i] = c.JudgeWithout(name, nil)
		}
	}
	return findings, ctx.Err()
}

func (c *Screening) elsewhere() *advisor.Finding {
	where := "other nodes"
	if len(c.places) == 1 {
		where = c.places[0].Member().Node
	}
	return &advisor.Finding{Verdict: noFit, Permanent: true, Reason: fmt.Sprintf("hold %s keeps its place on %s", c.places[0].ID, where)}
}

// JudgeWithout judges one node as it would be once the pods of some UIDs had ended.
func (c *Screening) JudgeWithout(name string, victims []string) *advisor.Finding {
	f := c.Fleet
	at := slices.IndexFunc(c.places, func(p fleet.Promise) bool { return p.Member().Node == name })
	if at >= 0 {
		f.View = f.Unheld([]string{name}, func(p fleet.Promise) bool { return p == c.places[at] })
	} else if c.HasPlace() {
		return c.elsewhere()
	}
	node := f.Get(name)
	if node != nil && len(victims) > 0 {
		node = node.Vacating()(slices.DeleteFunc(slices.Clone(node.Residents), func(p *fleet.Pod) bool { return p.Held || !slices.Contains(victims, p.UID) }))
	}
	found := c.Node(f, node)
	if len(victims) > 0 && node != nil && node.Approximate && !node.Reserved() && found.Verdict == noFit && !found.Permanent {
		return &advisor.Finding{Verdict: mayFail, Reason: "may fail, since a NodeResourceTopology does not tell what the victims have"}
	}
	if at >= 0 && found.Verdict != noFit && (c.places[at].Doubtful || found.Verdict != mayFail) {
		// Whoever took the hold accepted this node.
		return &advisor.Finding{Verdict: fits, Alignment: found.Alignment}
	}
	return found
}

// Placed reports whether the fleet counts a pod on some node.
func (s *Service) Placed(p *Pod) bool {
	known := s.Pod(p.Name)
	return known != nil && (known.Node != "" || known.ObjectUID != p.ObjectUID) || s.Fleet.View().Hold(bindPrefix+p.ObjectUID) != nil
}

// Binding is the outcome of HoldToBind.
type Binding struct {
	// Refusal is set when no hold was taken.
	Refusal *advisor.Finding
	// Stored is false when Postgres is away, so that only this aggregator knows of the hold.
	Stored bool
}

// HoldToBind judges a pod on its node again and, if that passes, holds its room there.
func (s *Service) HoldToBind(ctx context.Context, p *Pod, node string, passes func(*advisor.Finding) bool) (Binding, error) {
	turn := &s.binding[maphash.String(s.seed, node)%uint64(len(s.binding))]
	turn.Lock()
	defer turn.Unlock()
	s.GiveUpBinding(ctx, p)
	held := *p.Pod
	held.Held = true
	plan := fleet.NewPlan(bindPrefix+p.ObjectUID, false, []fleet.Member{{Node: node, Namespace: p.Namespace, Name: p.BareName, Pod: &held}})
	terms := fleet.HoldRecord{Hold: &headroomv1.Hold{Owner: bindOwner, Ttl: durationpb.New(bindTTL)}}
	ctx, cancel := context.WithTimeout(ctx, bindPatience)
	defer cancel()
	for away := s.StoreFault() != nil; ; {
		screening, err := s.NewScreening(p)
		if err != nil {
			return Binding{}, err
		}
		if found := screening.JudgeWithout(node, nil); !passes(found) {
			return Binding{Refusal: found}, nil
		}
		if away {
			plan.Serial = -s.unstoredCount.Add(1)
			s.unstored.Store(plan, time.Now().Add(bindTTL))
			s.Fleet.SetHolds(fleet.Changes{Holds: []*fleet.Hold{{Plan: plan, Active: true}}})
			s.changes.announce()
			return Binding{}, nil
		}
		_, err = s.store.TakeHold(ctx, plan, terms, screening.Generation)
		raced := errors.Is(err, fleet.ErrRaced)
		if raced {
			s.races.Add(1)
		}
		if away = err != nil && !raced || s.catchUp(ctx) != nil; !away && !raced {
			return Binding{Stored: true}, nil
		}
	}
}

// GiveUpBinding ends the hold that HoldToBind took, if there is one. Should that fail, it expires.
func (s *Service) GiveUpBinding(ctx context.Context, p *Pod) {
	switch h := s.Fleet.View().Hold(bindPrefix + p.ObjectUID); {
	case h == nil:
	case h.Serial < 0:
		s.dropUnstored(h.Plan)
	case s.StoreFault() == nil:
		ctx, cancel := context.WithTimeout(ctx, bindPatience)
		defer cancel()
		_, _ = s.ReleaseHold(ctx, Holder{Admin: true}, h.ID)
	}
}
