package service

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	defaultTTL   = 5 * time.Minute
	maxTTL       = 24 * time.Hour
	maxTextBytes = 253
	// maxRaces is how often a hold is advised anew before its caller is told.
	maxRaces = 16
)

var errNoHolds = Mark(ErrRefused, errors.New("only a server keeps holds and incidents, and this answer comes from none"))

// Holder is a caller who takes or ends holds.
type Holder struct {
	Name string
	// Admin may end those of others.
	Admin bool
	// Changed, if set, is told of a hold that the call has taken, renewed or released.
	Changed func(*headroomv1.Hold)
}

// only returns whose holds the caller may change, or nothing for anyone's.
func (h Holder) only() string {
	if h.Admin {
		return ""
	}
	return h.Name
}

func checkText(field, text string) error {
	if len(text) > maxTextBytes || strings.ContainsFunc(text, unicode.IsControl) {
		return Mark(ErrInvalid, fmt.Errorf("%s: %.60q must be at most %d bytes, without control characters", field, text, maxTextBytes))
	}
	return nil
}

// checkTTL returns 0 for none.
func checkTTL(ttl *durationpb.Duration) (time.Duration, error) {
	if d := ttl.AsDuration(); ttl != nil && (d < time.Second || d > maxTTL) {
		return 0, Mark(ErrInvalid, fmt.Errorf("ttl: %v is not between 1s and the limit of %v", d, maxTTL))
	}
	return ttl.AsDuration(), nil
}

func validID(id string) bool { return len(validation.IsDNS1123Subdomain(id)) == 0 }

// holdsNamed returns those that a request's pods name, each once.
func holdsNamed(request *headroomv1.PlacementRequest) (ids []string) {
	specs := slices.Clone(request.GetPods())
	for _, g := range request.GetGangs() {
		specs = append(specs, g.GetWorkers(), g.GetLeader())
	}
	for _, spec := range specs {
		if spec.GetHold() != "" {
			ids = append(ids, spec.GetHold())
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func termsOf(request *headroomv1.CreateHoldRequest) (model.HoldRecord, error) {
	ttl, err := checkTTL(request.GetTtl())
	terms := model.HoldRecord{Hold: &headroomv1.Hold{
		Id:             request.GetId(),
		Owner:          request.GetOwner(),
		IdempotencyKey: request.GetIdempotencyKey(),
		Ttl:            durationpb.New(cmp.Or(ttl, defaultTTL)),
	}}
	err = cmp.Or(err, checkText("owner", terms.GetOwner()), checkText("idempotencyKey", terms.GetIdempotencyKey()))
	if err != nil {
		return terms, err
	}
	for _, named := range holdsNamed(request.GetRequest()) {
		terms.Id = cmp.Or(terms.GetId(), named)
		if terms.GetId() != named {
			return terms, Mark(ErrInvalid, fmt.Errorf("id: the hold cannot be both %.60q and %.60q, which a pod names", terms.GetId(), named))
		}
	}
	terms.Id = cmp.Or(terms.GetId(), "h-"+strings.ToLower(rand.Text()[:12]))
	switch {
	case request.GetRequest().GetOptions().GetAt() != "":
		return terms, Mark(ErrInvalid, errors.New("options.at: room can be held only now"))
	case terms.GetOwner() == "":
		return terms, Mark(ErrInvalid, errors.New("owner: missing; name whoever answers for the hold"))
	case !validID(terms.GetId()) || strings.HasPrefix(terms.GetId(), bindPrefix):
		return terms, Mark(ErrInvalid, fmt.Errorf("id: %.60q must be at most 253 lower-case letters, digits, dashes and dots, and not start with %q", terms.GetId(), bindPrefix))
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(request.GetRequest())
	digest := sha256.Sum256(append(encoded, request.GetId()...))
	terms.Digest = digest[:]
	return terms, Mark(ErrInvalid, err)
}

// CreateHold takes a request whose own request has passed manifest.Check.
func (s *Service) CreateHold(ctx context.Context, by Holder, request *headroomv1.CreateHoldRequest) (*headroomv1.CreateHoldResponse, error) {
	terms, err := termsOf(request)
	if err != nil {
		return nil, err
	}
	terms.CreatedBy = by.Name
	terms.Quota = s.Quota
	if s.store == nil {
		return nil, errNoHolds
	}
	if err := s.checkStore(); err != nil {
		return nil, err
	}
	response, err := s.tryHold(ctx, by, request, terms)
	if !errors.Is(err, model.ErrRaced) {
		return response, err
	}
	// The losers of a race take turns, since they would all choose the same room again.
	select {
	case s.losers <- struct{}{}:
		defer func() { <-s.losers }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for race := range maxRaces {
		response, err = s.tryHold(ctx, by, request, terms)
		if !errors.Is(err, model.ErrRaced) {
			return response, err
		}
		time.Sleep(mathrand.N(time.Duration(race+1) * time.Millisecond))
	}
	return nil, Mark(ErrContended, fmt.Errorf("other callers took the same room first, %d times over; try again", maxRaces))
}

func (s *Service) tryHold(ctx context.Context, by Holder, request *headroomv1.CreateHoldRequest, terms model.HoldRecord) (*headroomv1.CreateHoldResponse, error) {
	// Another aggregator may have freed room, or taken it.
	if err := s.catchUp(ctx); err != nil {
		return nil, Mark(ErrUnavailable, err)
	}
	now := s.Now()
	if response, err := s.earlierHold(ctx, terms); response != nil || err != nil {
		return response, err
	}
	if now.Hold(terms.GetId()) != nil {
		return nil, Mark(ErrExists, fmt.Errorf("hold %s is active already; release it, or give an idempotency key to repeat a request safely", terms.GetId()))
	}
	checked, err := check(request.GetRequest(), now)
	if err != nil {
		return nil, err
	}
	var members []model.Member
	advice, err := bounded(ctx, func(ctx context.Context) (advice *headroomv1.Advice, err error) {
		advice, members, err = placement.Reserve(ctx, checked, request.GetAllowMayFail())
		return advice, err
	})
	if err != nil || members == nil {
		return &headroomv1.CreateHoldResponse{Advice: advice}, err
	}
	// Nothing checks for expired holds while there are none. Without a check now, the next check would take that idle
	// time for an outage and extend the new hold.
	if now.HoldCount() == 0 {
		if err := s.expireHolds(ctx); err != nil {
			return nil, Mark(ErrUnavailable, err)
		}
	}
	terms.Advice = advice
	plan := model.NewPlan(terms.GetId(), placement.Doubtful(advice), members)
	plan.NoteEarlier(now, s.boundNaming(plan.ID))
	taken, err := s.store.TakeHold(ctx, plan, terms, now.Generation)
	switch {
	case errors.Is(err, model.ErrRaced):
		s.races.Add(1)
		return nil, err
	case errors.Is(err, model.ErrOverQuota):
		return nil, Mark(ErrOverloaded, err)
	case err != nil:
		return nil, Mark(ErrUnavailable, err)
	}
	return &headroomv1.CreateHoldResponse{Advice: advice, Hold: s.committed(ctx, by, taken)}, nil
}

func (s *Service) earlierHold(ctx context.Context, terms model.HoldRecord) (*headroomv1.CreateHoldResponse, error) {
	if terms.GetIdempotencyKey() == "" {
		return nil, nil
	}
	earlier, err := s.store.HoldByKey(ctx, terms.GetOwner(), terms.GetIdempotencyKey())
	switch {
	case earlier == nil:
		return nil, Mark(ErrUnavailable, err)
	case !bytes.Equal(earlier.Digest, terms.Digest) || earlier.GetCreatedBy() != terms.GetCreatedBy():
		return nil, Mark(ErrExists, fmt.Errorf("idempotencyKey: %q was given with another request or by another caller, for hold %s", terms.GetIdempotencyKey(), earlier.GetId()))
	}
	response := &headroomv1.CreateHoldResponse{Advice: earlier.GetAdvice(), Hold: earlier.Hold}
	earlier.Advice = nil
	return response, nil
}

// committed lets the caller's next question see the change. Should that fail, the next round brings it.
func (s *Service) committed(ctx context.Context, by Holder, h *model.HoldRecord) *headroomv1.Hold {
	if by.Changed != nil {
		by.Changed(h.Hold)
	}
	_ = s.catchUp(ctx)
	return h.Hold
}

// Races returns how often a hold has lost one and been advised anew.
func (s *Service) Races() int64 { return s.races.Load() }

// GetHold returns the latest hold of an id.
func (s *Service) GetHold(ctx context.Context, id string) (_ *headroomv1.Hold, err error) {
	if s.store == nil {
		return nil, errNoHolds
	}
	var h *model.HoldRecord
	err = s.checkStore()
	if err == nil && validID(id) {
		h, err = s.store.Hold(ctx, id)
	}
	if h == nil {
		return nil, cmp.Or(Mark(ErrUnavailable, err), Mark(ErrNotFound, fmt.Errorf("there is no hold %.253q", id)))
	}
	return h.Hold, nil
}

// changeHold returns the hold as change leaves it or, if that finds none active, as it ended.
func (s *Service) changeHold(ctx context.Context, by Holder, id string, change func() (*model.HoldRecord, error)) (*headroomv1.Hold, error) {
	if err := s.checkStore(); err != nil {
		return nil, err
	}
	if s.store != nil && validID(id) {
		// expireHolds ends the hold if its time has run out, and stores the grants that must outlast a release.
		if err := s.expireHolds(ctx); err != nil {
			return nil, Mark(ErrUnavailable, err)
		}
		h, err := change()
		if err != nil {
			return nil, Mark(ErrUnavailable, err)
		}
		if h != nil {
			return s.committed(ctx, by, h), nil
		}
	}
	ended, err := s.GetHold(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case ended.GetEndedAt() != nil:
		ended.Advice = nil
		return ended, nil
	case !by.Admin && ended.GetCreatedBy() != by.Name:
		return nil, Mark(ErrForbidden, fmt.Errorf("hold %s was taken by %s, and only that caller or an admin can change it", id, cmp.Or(ended.GetCreatedBy(), "the extender")))
	}
	return nil, Mark(ErrContended, fmt.Errorf("hold %s was taken anew just now", id))
}

// RenewHold starts an active hold's time again.
func (s *Service) RenewHold(ctx context.Context, by Holder, request *headroomv1.RenewHoldRequest) (*headroomv1.Hold, error) {
	ttl, err := checkTTL(request.GetTtl())
	if err != nil {
		return nil, err
	}
	h, err := s.changeHold(ctx, by, request.GetId(), func() (*model.HoldRecord, error) { return s.store.RenewHold(ctx, request.GetId(), by.only(), ttl) })
	if err == nil && h.GetState() != headroomv1.HoldState_HOLD_STATE_ACTIVE {
		state := strings.ToLower(strings.TrimPrefix(h.GetState().String(), "HOLD_STATE_"))
		return nil, Mark(ErrRefused, fmt.Errorf("hold %s has been %s since %s; take a new one", h.GetId(), state, h.GetEndedAt().AsTime().Format(time.RFC3339)))
	}
	return h, err
}

// ReleaseHold ends a hold, unless it has ended. Pods that have taken it up keep their grants.
func (s *Service) ReleaseHold(ctx context.Context, by Holder, id string) (*headroomv1.Hold, error) {
	return s.changeHold(ctx, by, id, func() (*model.HoldRecord, error) { return s.store.ReleaseHold(ctx, id, by.only()) })
}

// ListHolds returns a page of holds.
func (s *Service) ListHolds(ctx context.Context, request *headroomv1.ListHoldsRequest) (*headroomv1.ListHoldsResponse, error) {
	if err := cmp.Or(checkText("owner", request.GetOwner()), checkText("node", request.GetNode())); err != nil {
		return nil, err
	}
	holds, next, err := storedPage(s, request, func(h *model.HoldRecord) int64 { return h.Serial },
		func(below int64, limit int) ([]*model.HoldRecord, error) {
			return s.store.Holds(ctx, request, below, limit)
		})
	page := &headroomv1.ListHoldsResponse{NextPageToken: next}
	for _, h := range holds {
		page.Holds = append(page.Holds, h.Hold)
	}
	return page, err
}
