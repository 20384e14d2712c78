package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/when"
)

// clockSlack is how far ahead a caller's now may be.
const clockSlack = time.Minute

var errNoHistory = Mark(ErrRefused, errors.New("only a server keeps history, and this answer comes from one moment's files or cluster"))

// timeOf reads a request's field, in UTC unless it has an offset.
func timeOf(field, text string, now, absent time.Time) (time.Time, error) {
	if text == "" {
		return absent, nil
	}
	t, err := when.Time(text, now.UTC())
	if err != nil {
		return t, Mark(ErrInvalid, fmt.Errorf("%s: %w", field, err))
	}
	return t.Truncate(time.Microsecond), nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// detailTime reads a time at which the fleet can be put together again.
func (s *Service) detailTime(ctx context.Context, field, text string) (time.Time, error) {
	now := time.Now().Truncate(time.Microsecond)
	t, err := timeOf(field, text, now, now)
	switch {
	case err != nil:
		return t, err
	case s.store == nil:
		return t, errNoHistory
	case s.checkStore() != nil:
		return t, s.checkStore()
	case t.After(now.Add(clockSlack)):
		return t, Mark(ErrInvalid, fmt.Errorf("%s: %s has not come yet", field, stamp(t)))
	case t.After(now):
		t = now
	}
	earliest, err := s.store.Earliest(ctx)
	switch oldest := s.bounds().Oldest; {
	case err != nil:
		return t, Mark(ErrUnavailable, err)
	case earliest.IsZero():
		return t, Mark(ErrRefused, errors.New("there is no history yet: it comes from exporters and a watched cluster, not from captures"))
	case t.Before(oldest) && earliest.Before(oldest):
		return t, Mark(ErrRefused, fmt.Errorf("%s: detail is kept only from %s on; series and reports reach further", field, stamp(oldest.Add(time.Second))))
	case t.Before(earliest):
		return t, Mark(ErrRefused, fmt.Errorf("%s: history begins at %s", field, stamp(earliest.Add(time.Second-time.Microsecond))))
	}
	return t, nil
}

// At returns a service without a store, whose fleet is as this one's stood at
// a time. Given none, it returns this one. only, unless empty, is the one node wanted.
func (s *Service) At(ctx context.Context, text, only string) (*Service, error) {
	if text == "" {
		return s, nil
	}
	t, err := s.detailTime(ctx, "at", text)
	err = cmp.Or(err, checkText("name", only))
	if err != nil {
		return nil, err
	}
	return s.replay(ctx, only, history.Replay{Start: t, End: t})
}

// replay gives a Replay a fleet and the stored history, and returns the fleet of its end.
func (s *Service) replay(ctx context.Context, only string, r history.Replay) (*Service, error) {
	past := New(s.staleAfter)
	past.frozen = r.End
	batch := past.Fleet.Batch()
	defer batch.Publish()
	err := s.store.LoadDefinitions(ctx, r.End, func(d *model.Definition, unreadable error) {
		if unreadable == nil {
			batch.Define(d)
		}
	})
	// Files have no history, and stand for all time.
	for _, d := range s.Fleet.Snapshot().Definitions {
		if d.Source == model.SourceFile && err == nil {
			_, err = s.Keeping.ReadObject(d.Manifest, batch)
		}
	}
	if err != nil {
		return nil, Mark(ErrUnavailable, err)
	}
	r.Bounds = s.bounds()
	r.Fleet = batch
	r.ReadObject = s.Keeping.ReadObject
	var unreadable error
	err = s.store.Intervals(ctx, r.Start, r.End, only, s.staleAfter, func(node string, intervals []*history.Interval) error {
		unreadable = r.Node(node, intervals)
		return unreadable
	})
	if err != nil {
		return nil, cmp.Or(unreadable, Mark(ErrUnavailable, err))
	}
	if slices.ContainsFunc(past.Fleet.Names(), func(name string) bool { return past.Fleet.Sources(name).NodeObject != nil }) {
		past.SetFeed(Feed{Kind: "Nodes", Synced: true})
	}
	return past, nil
}
