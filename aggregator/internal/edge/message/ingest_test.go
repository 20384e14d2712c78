package message

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/ingest"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestCheckReportRequest(t *testing.T) {
	at := &headroomv1.Position{Epoch: 1}
	notANumber := &headroomv1.Usage{Period: durationpb.New(time.Minute), Namespaces: []*headroomv1.NamespaceUsage{{Cpus: math.NaN()}}}
	for want, request := range map[string]*headroomv1.ReportRequest{
		"position: missing":                      {Node: "a"},
		"age: negative":                          {Node: "a", Position: at, Age: durationpb.New(-1)},
		"snapshot: missing in a replayed report": {Node: "a", Position: at, Replayed: true},
		`snapshot.name: "b" is not`:              {Node: "a", Position: at, Snapshot: &headroomv1.NodeSnapshot{Name: "b"}},
		"usage.period: 0s is not":                {Node: "a", Position: at, Usage: &headroomv1.Usage{}},
		"usage.namespaces[0]: needs":             {Node: "a", Position: at, Usage: notANumber},
	} {
		err := CheckReportRequest(request)
		if !errors.Is(err, service.ErrInvalid) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestHistoryEntryOfAHeartbeat(t *testing.T) {
	request := &headroomv1.ReportRequest{
		Node:     "a",
		Position: &headroomv1.Position{Epoch: 1, Sequence: 2},
		Age:      durationpb.New(time.Second),
		Usage: &headroomv1.Usage{
			Period:     durationpb.New(time.Minute),
			Namespaces: []*headroomv1.NamespaceUsage{{Namespace: "ml", Cpus: 3, IdleExclusiveCpus: 1, MemoryBytes: 5}},
		},
	}
	got, report, err := HistoryEntry(request, nil, scenario.Now.Add(time.Nanosecond))
	want := history.Entry{
		Record: model.Record{Name: "a", Position: model.Position{Epoch: 1, Sequence: 2}, ObservedAt: scenario.Now, LastSeen: scenario.Now},
		Since:  scenario.Now.Add(-time.Second),
		Usage: &history.Usage{
			Period:     time.Minute,
			Namespaces: []history.NamespaceUsage{{Namespace: "ml", CPUs: 3, IdleExclusiveCPUs: 1, MemoryBytes: 5}},
		},
	}
	if diff := cmp.Diff(want, got); diff != "" || report != nil || err != nil {
		t.Error(diff, report, err)
	}
}

func TestReportResponse(t *testing.T) {
	at := model.Position{Epoch: 1, Sequence: 2}
	for result, want := range map[ingest.Result]*headroomv1.ReportResponse{
		{Outcome: ingest.SnapshotNeeded}: {Outcome: headroomv1.ReportOutcome_REPORT_OUTCOME_SNAPSHOT_NEEDED},
		{Outcome: ingest.Recorded}:       {Outcome: headroomv1.ReportOutcome_REPORT_OUTCOME_RECORDED},
		{Outcome: ingest.Superseded}:     {Outcome: headroomv1.ReportOutcome_REPORT_OUTCOME_SUPERSEDED},
		{Outcome: ingest.Current, Position: at, HasPosition: true}: {
			Outcome: headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT,
			Current: &headroomv1.Position{Epoch: 1, Sequence: 2},
		},
	} {
		if diff := cmp.Diff(want, ReportResponse(result), protocmp.Transform()); diff != "" {
			t.Error(diff)
		}
	}
}
