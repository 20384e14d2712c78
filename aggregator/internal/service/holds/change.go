package holds

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
)

// Holder is a caller who takes or ends holds.
type Holder struct {
	Name string
	// Admin is set for a caller who may change the holds of other callers.
	Admin bool
	// Changed, if set, is called with each hold that the caller takes, renews or releases.
	Changed func(*Record)
}

// requiredCreator returns the name of the caller whose holds the holder may change. It is empty for an admin.
func (h Holder) requiredCreator() string {
	if h.Admin {
		return ""
	}
	return h.Name
}

// RenewHold starts an active hold's time again. If ttl is nil, the hold keeps its TTL.
func (s *Service) RenewHold(ctx context.Context, by Holder, id string, ttl *time.Duration) (*Record, error) {
	newTTL, err := checkTTL(ttl)
	if err != nil {
		return nil, err
	}
	hold, err := s.changeHold(ctx, by, id, func() (*Record, error) {
		return s.store.RenewHold(ctx, id, by.requiredCreator(), newTTL)
	})
	if err != nil {
		return nil, err
	}
	if hold.State != Active {
		err = fmt.Errorf("hold %s has been %s since %s; take a new one", hold.ID, hold.State, input.Stamp(hold.EndedAt))
		return nil, service.Mark(service.ErrRefused, err)
	}
	return hold, nil
}

// ReleaseHold ends a hold, unless it has ended. Pods that have taken up its places keep their grants.
func (s *Service) ReleaseHold(ctx context.Context, by Holder, id string) (*Record, error) {
	return s.changeHold(ctx, by, id, func() (*Record, error) {
		return s.store.ReleaseHold(ctx, id, by.requiredCreator())
	})
}

// changeHold returns the hold as change leaves it. If change finds no active hold, changeHold returns the hold as it ended.
func (s *Service) changeHold(ctx context.Context, by Holder, id string, change func() (*Record, error)) (*Record, error) {
	if err := s.health.CheckStore(); err != nil {
		return nil, err
	}
	if !validID(id) {
		return nil, notFound(id)
	}
	// ExpireDue ends the hold if its time has run out, and stores the grants that must outlast a release.
	if err := s.expirer.ExpireDue(ctx); err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	changed, err := change()
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	if changed != nil {
		s.afterCommit(ctx, by, changed)
		return changed, nil
	}

	unchanged, err := s.GetHold(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case !unchanged.EndedAt.IsZero():
		return unchanged, nil
	case !by.Admin && unchanged.CreatedBy != by.Name:
		creator := cmp.Or(unchanged.CreatedBy, "the extender")
		err = fmt.Errorf("hold %s was taken by %s, and only that caller or an admin can change it", id, creator)
		return nil, service.Mark(service.ErrForbidden, err)
	}
	return nil, service.Mark(service.ErrContended, fmt.Errorf("hold %s was taken anew just now", id))
}

// afterCommit tells the caller of a stored change, and lets the caller's next request see that change.
func (s *Service) afterCommit(ctx context.Context, by Holder, hold *Record) {
	if by.Changed != nil {
		by.Changed(hold)
	}
	_ = s.replica.CatchUp(ctx) // If CatchUp fails, the next round of the replica reads the change.
}
