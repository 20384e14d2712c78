package message

import (
	"encoding/base64"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/past"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestAllocationWarningsAndPageToken(t *testing.T) {
	next := history.AllocationKey{Start: scenario.Now, Digest: -7, Node: "a"}
	response, err := AllocationList(past.AllocationPage{
		Next: &next,
		Reliability: past.Reliability{Warnings: []past.Warning{
			past.MayHaveExpired{Oldest: scenario.Now},
			past.UnknownNode{Name: "typo"},
			past.Gaps{Gaps: []history.Gap{{Start: scenario.Now, End: scenario.Now.Add(time.Hour)}}},
			past.SampleData{},
		}},
	})
	want := []string{
		"what ended before 2026-01-01T12:00:00Z may have expired",
		`the fleet has no node "typo" now; check the name`,
		"history has no reports from 2026-01-01T12:00:00Z to 2026-01-01T13:00:00Z",
		"this has sample data, which describes no real machine",
	}
	if diff := cmp.Diff(want, response.GetWarnings()); diff != "" || err != nil {
		t.Error(diff, err)
	}

	request := &headroomv1.ListAllocationsRequest{Since: "1h ago", Namespace: "ml", Pod: "train", PageToken: response.GetNextPageToken()}
	got, err := AllocationRequest(request, scenario.Now)
	query := history.AllocationQuery{
		Since:     scenario.Now.Add(-time.Hour),
		Until:     scenario.Now.Add(time.Minute),
		Namespace: "ml",
		Pod:       "train",
		After:     next,
		Limit:     500,
	}
	if diff := cmp.Diff(past.AllocationRequest{AllocationQuery: query, HasSince: true}, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestBadAllocationTokensAreRefused(t *testing.T) {
	for _, text := range []string{"1/2", "x/2/a", "1/x/a", "1/2/\x00", "9223372036854775807/2/a"} {
		request := &headroomv1.ListAllocationsRequest{PageToken: base64.RawURLEncoding.EncodeToString([]byte(text))}
		if _, err := AllocationRequest(request, scenario.Now); !errors.Is(err, service.ErrInvalid) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
