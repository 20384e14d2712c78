package holds

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
)

var errAway = errors.New("away")

// fakeStore keeps holds in a list. It is the replica, the health and the expirer too.
type fakeStore struct {
	servicetest.Healthy
	// takeErrs has the results of the next calls of TakeHold.
	takeErrs  []error
	proposals []Proposal
	records   []*Record
}

func (f *fakeStore) TakeHold(_ context.Context, proposal Proposal, _ func(string) int64) (*Record, error) {
	if len(f.takeErrs) > 0 {
		err := f.takeErrs[0]
		f.takeErrs = f.takeErrs[1:]
		return nil, err
	}
	record := &Record{Terms: proposal.Terms, Serial: int64(len(f.records) + 1), ID: proposal.Plan.ID, State: Active}
	f.proposals = append(f.proposals, proposal)
	f.records = append(f.records, record)
	return record, nil
}

func (f *fakeStore) find(match func(*Record) bool) *Record {
	if i := slices.IndexFunc(f.records, match); i >= 0 {
		return f.records[i]
	}
	return nil
}

func (f *fakeStore) Hold(_ context.Context, id string) (*Record, error) {
	return f.find(func(r *Record) bool { return r.ID == id }), nil
}

func (f *fakeStore) HoldByKey(_ context.Context, owner, key string) (*Record, error) {
	return f.find(func(r *Record) bool { return r.Owner == owner && r.IdempotencyKey == key }), nil
}

func (f *fakeStore) Holds(_ context.Context, filter Filter, below int64, limit int) (found []*Record, _ error) {
	for _, r := range slices.Backward(f.records) {
		if r.Serial < below && r.Owner == filter.Owner {
			found = append(found, r)
		}
	}
	return found[:min(limit, len(found))], nil
}

func (f *fakeStore) changeable(id, caller string) *Record {
	return f.find(func(r *Record) bool {
		return r.ID == id && r.State == Active && cmp.Or(caller, r.CreatedBy) == r.CreatedBy
	})
}

func (f *fakeStore) RenewHold(_ context.Context, id, caller string, ttl time.Duration) (*Record, error) {
	r := f.changeable(id, caller)
	if r != nil {
		r.TTL = cmp.Or(ttl, r.TTL)
	}
	return r, nil
}

func (f *fakeStore) ReleaseHold(_ context.Context, id, caller string) (*Record, error) {
	r := f.changeable(id, caller)
	if r != nil {
		r.State = Released
		r.EndedAt = scenario.Now
	}
	return r, nil
}

func (*fakeStore) ExpireDue(context.Context) error { return nil }

func newService(db *fakeStore) *Service {
	c := servicetest.ClusterOf(scenario.Node("a").Exporter(sample.Machine{Cores: 4, MemoryGiB: 32}))
	return New(c, db, db, db, db, Quota{Holds: 3, Pods: 7})
}

func requestFor(pod scenario.PodBuilder) Request {
	return Request{Owner: "me", Query: placement.QueryFor(pod.Spec())}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || err.Error() != text {
		t.Errorf("got %v, want %q as %v", err, text, kind)
	}
}
