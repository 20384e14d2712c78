package nodes

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// oneNodeStore has only the node "a".
type oneNodeStore struct {
	silence time.Duration
	err     error
}

func (s oneNodeStore) RetireNode(_ context.Context, name string, _ history.Bounds) (time.Time, bool, error) {
	return scenario.Now.Add(-s.silence), name == "a", s.err
}

func TestDeleteReportedNode(t *testing.T) {
	c := clusterOf(clock, scenario.Node("a").OnlyReported(), scenario.Node("watched").Watched(), scenario.Node("file"))
	for name, test := range map[string]struct {
		node  string
		store oneNodeStore
		want  *RecentlyHeard
		err   error
	}{
		"a stale node":            {node: "a", store: oneNodeStore{silence: time.Minute}},
		"a node that reports":     {node: "a", store: oneNodeStore{silence: 59 * time.Second}, want: &RecentlyHeard{Ago: 59 * time.Second}},
		"a clock that runs ahead": {node: "a", store: oneNodeStore{silence: -time.Second}, want: &RecentlyHeard{}},
		"a store that is away":    {node: "a", store: oneNodeStore{err: errors.New("away")}, err: service.ErrUnavailable},
		"an unknown node":         {node: "b", err: service.ErrNotFound},
		"a bad name":              {node: "a/b", err: service.ErrInvalid},
		"a watched node":          {node: "watched", err: service.ErrRefused},
		"a node from a file":      {node: "file", err: service.ErrRefused},
	} {
		healthy := servicetest.Healthy{}
		got, err := NewRemover(clock, c, test.store, healthy, healthy, healthy).DeleteReportedNode(t.Context(), test.node)
		if diff := cmp.Diff(test.want, got); diff != "" || !errors.Is(err, test.err) {
			t.Errorf("%s: got %v, want %v\n%s", name, err, test.err, diff)
		}
	}
}
