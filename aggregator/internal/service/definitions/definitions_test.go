package definitions

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
)

func TestListTakesAKindInAnyLetterCase(t *testing.T) {
	s, _ := newService()
	pools := []string{"applied@2 api 1h0m0s same", "filed@1 folder:a.yaml 1h0m0s same"}
	for kind, want := range map[string][]string{"": pools, "resourcepool": pools, model.Topology: nil} {
		list, err := s.List(kind)
		if diff := cmp.Diff(want, describe(list...)); err != nil || diff != "" {
			t.Errorf("%q: %v %s", kind, err, diff)
		}
	}
}

func TestGetTakesARevision(t *testing.T) {
	s, _ := newService()
	for revision, want := range []string{"same", "old", "same"} {
		got, err := s.Get(t.Context(), model.ResourcePool, "applied", int64(revision))
		if err != nil || string(got.Manifest) != want {
			t.Errorf("revision %d: got %+v, %v", revision, got, err)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestFailuresHaveTheirKind(t *testing.T) {
	const kind = model.ResourcePool
	ctx := t.Context()
	s, _ := newService()
	failing, failingStore := newService()
	failingStore.failure = errors.New("connection lost")
	unhealthy, unhealthyStore := newService()
	unhealthyStore.unhealthy = errors.New("read only")
	for name, c := range map[string]struct{ got, want error }{
		"an unknown kind to list":           {errorOf(s.List("Pod")), service.ErrInvalid},
		"an unknown kind to delete":         {errorOf(s.Delete(ctx, "Pod", "applied")), service.ErrInvalid},
		"an impossible name":                {errorOf(s.Get(ctx, kind, "No Name", 0)), service.ErrNotFound},
		"a revision past the last":          {errorOf(s.Get(ctx, kind, "applied", 3)), service.ErrNotFound},
		"a negative revision":               {errorOf(s.Get(ctx, kind, "applied", -1)), service.ErrNotFound},
		"a name that was never stored":      {errorOf(s.Revisions(ctx, kind, "absent")), service.ErrNotFound},
		"an unknown name to delete":         {errorOf(s.Delete(ctx, kind, "absent")), service.ErrNotFound},
		"a deletion from the config folder": {errorOf(s.Delete(ctx, kind, "filed")), service.ErrRefused},
		"a failed read":                     {errorOf(failing.Get(ctx, kind, "applied", 1)), service.ErrUnavailable},
		"a failed write":                    {errorOf(failing.Delete(ctx, kind, "applied")), service.ErrUnavailable},
		"a read from an unhealthy store":    {errorOf(unhealthy.Revisions(ctx, kind, "applied")), unhealthyStore.unhealthy},
		"a write to an unhealthy store":     {errorOf(unhealthy.Delete(ctx, kind, "applied")), unhealthyStore.unhealthy},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}
