package holds

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/service"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestOnlyItsCreatorOrAnAdminChangesAHold(t *testing.T) {
	s := newService(&fakeStore{records: []*Record{{ID: "h", State: Active, Terms: Terms{CreatedBy: "ann", TTL: time.Minute}}}})
	_, err := s.ReleaseHold(t.Context(), Holder{Name: "bob"}, "h")
	wantError(t, err, service.ErrForbidden, "hold h was taken by ann, and only that caller or an admin can change it")

	renewed, err := s.RenewHold(t.Context(), Holder{Name: "ann"}, "h", new(time.Hour))
	if err != nil || renewed.TTL != time.Hour {
		t.Errorf("renewed: got %+v, %v", renewed, err)
	}
	released, err := s.ReleaseHold(t.Context(), Holder{Name: "bob", Admin: true}, "h")
	if err != nil || released.State != Released {
		t.Errorf("released: got %+v, %v", released, err)
	}
}

func TestEndedHoldCanBeReleasedButNotRenewed(t *testing.T) {
	ended := &Record{ID: "h", State: Expired, EndedAt: scenario.Now.In(time.FixedZone("east", 3600))}
	s := newService(&fakeStore{records: []*Record{ended}})
	got, err := s.ReleaseHold(t.Context(), Holder{}, "h")
	if got != ended || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err = s.RenewHold(t.Context(), Holder{}, "h", nil)
	wantError(t, err, service.ErrRefused, "hold h has been expired since 2026-01-01T12:00:00Z; take a new one")
}

func TestUnknownHoldIsNotFound(t *testing.T) {
	s := newService(&fakeStore{})
	for _, id := range []string{"h", "Not An ID"} {
		want := fmt.Sprintf("there is no hold %q", id)
		_, err := s.GetHold(t.Context(), id)
		wantError(t, err, service.ErrNotFound, want)
		_, err = s.RenewHold(t.Context(), Holder{}, id, nil)
		wantError(t, err, service.ErrNotFound, want)
	}
}

func TestHoldsAreListedInPages(t *testing.T) {
	mine := Terms{Owner: "me"}
	records := []*Record{{Serial: 1, Terms: mine}, {Serial: 2, Terms: mine}, {Serial: 3}}
	s := newService(&fakeStore{records: records})
	got, next, err := s.ListHolds(t.Context(), Filter{Owner: "me"}, &headroomv1.ListHoldsRequest{PageSize: 1})
	if diff := cmp.Diff(records[1:2], got); diff != "" || next != "2" || err != nil {
		t.Errorf("got the token %q and %v: %s", next, err, diff)
	}
}
