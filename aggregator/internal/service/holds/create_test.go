package holds

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
)

func TestHoldHasTheIDThatItsPodNamesAndTheCallersTerms(t *testing.T) {
	db := &fakeStore{}
	var changed []string
	by := Holder{Name: "ann", Changed: func(r *Record) { changed = append(changed, r.ID) }}
	got, err := newService(db).CreateHold(t.Context(), by, requestFor(scenario.Pod("p").With(`hold: "train"`)))
	if err != nil {
		t.Fatal(err)
	}
	want := &Record{Terms: Terms{Owner: "me", CreatedBy: "ann", TTL: 5 * time.Minute}, Serial: 1, ID: "train", State: Active}
	if diff := cmp.Diff(want, got.Hold); diff != "" {
		t.Error(diff)
	}
	proposal := db.proposals[0]
	if proposal.Quota != (Quota{Holds: 3, Pods: 7}) || proposal.Plan.Members[0].Node != "a" || proposal.Advice != got.Advice {
		t.Errorf("proposed %+v", proposal)
	}
	if diff := cmp.Diff([]string{"train"}, changed); diff != "" {
		t.Error(diff)
	}
}

func TestWorkloadThatDoesNotFitGetsAdviceAndNoHold(t *testing.T) {
	db := &fakeStore{}
	got, err := newService(db).CreateHold(t.Context(), Holder{}, requestFor(scenario.Pod("p").CPUs(100)))
	if err != nil || got.Hold != nil || got.Advice == nil || len(db.records) != 0 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	for want, change := range map[string]func(*Request){
		"ttl: 0s is not between 1s and the limit of 24h0m0s":      func(r *Request) { r.TTL = new(time.Duration(0)) },
		"ttl: 25h0m0s is not between 1s and the limit of 24h0m0s": func(r *Request) { r.TTL = new(25 * time.Hour) },
		"owner: missing; name whoever answers for the hold":       func(r *Request) { r.Owner = "" },
		`id: the hold cannot be both "a" and "b", which a pod names`: func(r *Request) {
			*r = requestFor(scenario.Pod("p").With(`hold: "b"`))
			r.ID = "a"
		},
		`id: "bind-1" must be at most 253 lower-case letters, digits, dashes and dots, and not start with "bind-"`: func(r *Request) {
			r.ID = "bind-1"
		},
	} {
		request := requestFor(scenario.Pod("p"))
		change(&request)
		_, err := newService(&fakeStore{}).CreateHold(t.Context(), Holder{}, request)
		wantError(t, err, service.ErrInvalid, want)
	}
}

func TestIdempotencyKeyRepeatsOnlyTheSameRequestOfTheSameCaller(t *testing.T) {
	db := &fakeStore{}
	s := newService(db)
	request := requestFor(scenario.Pod("p"))
	request.ID = "h"
	request.IdempotencyKey = "k"
	request.Digest = []byte{1}
	first, _ := s.CreateHold(t.Context(), Holder{Name: "ann"}, request)
	again, err := s.CreateHold(t.Context(), Holder{Name: "ann"}, request)
	if err != nil || again != (Result{Hold: first.Hold}) || len(db.records) != 1 {
		t.Errorf("got %+v, %v, and %d holds", again, err, len(db.records))
	}

	const refusal = `idempotencyKey: "k" was given with another request or by another caller, for hold h`
	_, err = s.CreateHold(t.Context(), Holder{Name: "bob"}, request)
	wantError(t, err, service.ErrExists, refusal)
	request.Digest = []byte{2}
	_, err = s.CreateHold(t.Context(), Holder{Name: "ann"}, request)
	wantError(t, err, service.ErrExists, refusal)
}

func TestIDOfAnActiveHoldIsRefused(t *testing.T) {
	s := newService(&fakeStore{})
	servicetest.AddHold(s.cluster, servicetest.Hold("h", scenario.Pod("p"), "a"))
	_, err := s.CreateHold(t.Context(), Holder{}, requestFor(scenario.Pod("p").With(`hold: "h"`)))
	wantError(t, err, service.ErrExists, "hold h is active already; release it, or give an idempotency key to repeat a request safely")
}

func TestFailuresOfTheStore(t *testing.T) {
	races := func(count int) []error { return slices.Repeat([]error{model.ErrRaced}, count) }
	for name, c := range map[string]struct {
		takeErrs []error
		want     error
		races    int64
	}{
		"races up to the limit": {takeErrs: races(maxRaces), races: maxRaces},
		"one race too many":     {takeErrs: races(maxRaces + 1), want: service.ErrContended, races: maxRaces + 1},
		"over quota":            {takeErrs: []error{ErrOverQuota}, want: service.ErrOverloaded},
		"away":                  {takeErrs: []error{errAway}, want: service.ErrUnavailable},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newService(&fakeStore{takeErrs: c.takeErrs})
			got, err := s.CreateHold(t.Context(), Holder{}, requestFor(scenario.Pod("p")))
			if !errors.Is(err, c.want) || (got.Hold != nil) != (c.want == nil) || s.Races() != c.races {
				t.Errorf("%s: got %v and %v after %d races", name, got.Hold, err, s.Races())
			}
		})
	}
}
