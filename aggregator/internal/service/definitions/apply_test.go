package definitions

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/servicetest"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

type fakeStore struct {
	Store
	latest []*model.Definition
}

func (f *fakeStore) Revise(_ context.Context, next func([]*model.Definition) ([]*model.Definition, error)) error {
	_, err := next(f.latest)
	return err
}

func TestOnlyObjectsFromTheAPICanBeDeletedThroughIt(t *testing.T) {
	now := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	kind := model.Kinds[0]
	db := &fakeStore{latest: []*model.Definition{
		{Ref: model.Ref{Kind: kind, Name: "applied"}, Revision: 3, Source: model.SourceAPI, Manifest: []byte("{}")},
		{Ref: model.Ref{Kind: kind, Name: "filed"}, Revision: 1, Source: model.SourceFolder + "a.yaml", Manifest: []byte("{}")},
	}}
	s := New(func() time.Time { return now }, cache.New(), db, db, servicetest.Healthy{}, servicetest.Healthy{})
	got, err := s.DeleteObject(t.Context(), kind, "applied")
	if err != nil || got.GetRevision() != 4 || !got.GetCreatedAt().AsTime().Equal(now) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := s.DeleteObject(t.Context(), kind, "filed"); !errors.Is(err, service.ErrRefused) {
		t.Errorf("an object of the config folder: got %v", err)
	}
}
