package store

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/simulate"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var dumpTime = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// fillEveryTable stores a little of each kind.
func fillEveryTable(t *testing.T, s *Store) {
	check := func(err error) { must[int](t)(0, err) }
	node := sample.Machine{Cores: 2, MemoryGiB: 8, GPUs: 1}.Snapshot("n")
	for i, pod := range []string{"first", "second"} {
		sample.Start(node, sample.Pod{Namespace: "ml", Name: pod, CPUs: 2, MemoryGiB: 1, GPUs: 1})
		if i > 0 {
			simulate.Stop(node, 0)
		}
		e := entryOf(timed{dumpTime.Add(time.Duration(i) * time.Hour), node}, i+1, false)
		must[[]model.Receipt](t)(s.Commit(t.Context(), []history.Entry{e}, history.Bounds{StaleAfter: time.Minute}))
	}
	classes := must[[]*model.Definition](t)(manifest.Definitions([]byte(
		"{apiVersion: headroom.dev/v1, kind: ResourceClass, metadata: {name: big}, spec: {resourceSelector: [{matchExpressions: [{key: memory, operator: Gt, values: [40G]}]}]}}"), ""))
	check(s.Revise(t.Context(), func([]*model.Definition) ([]*model.Definition, error) {
		return []*model.Definition{classes[0].Stored(1, dumpTime)}, nil
	}))
	plan := model.NewPlan("held", false, []model.Member{{Node: "n", Name: "next", Pod: workload.NewPod("", podspec.Parse(sample.Pod{CPUs: 2, MemoryGiB: 1}.Spec()))}})
	proposal := holds.Proposal{
		Terms:  holds.Terms{Owner: "me", CreatedBy: "ann"},
		Plan:   plan,
		Quota:  holds.Quota{Holds: 1, Pods: 1},
		Advice: &placement.Advice{Verdict: reason.Fits},
	}
	must[*holds.Record](t)(s.TakeHold(t.Context(), proposal, func(string) int64 { return 0 }))
	rejection := incidents.Incident{Kind: incidents.Rejection, Time: dumpTime, Pod: "wide"}
	check(s.SaveIncidents(t.Context(), []*incidents.Unsaved{{Incident: rejection, Spec: &model.PodSpec{}, NodeBefore: &model.Node{Name: "n", Facts: &model.Facts{}}}}))
	check(s.SaveRollups(t.Context(), dumpTime, []capacity.Row{{Key: capacity.Key{Scope: capacity.ScopeFleet, Resource: "cpu"}, Start: dumpTime, Seconds: 3600, Figures: capacity.Figures{6, 2}}}))
}

// contents reads all of that back.
func contents(t *testing.T, s *Store) (lines []string) {
	say := func(values ...any) { lines = append(lines, strings.TrimSpace(fmt.Sprintln(values...))) }
	pods := func(s *headroomv1.NodeSnapshot) string {
		return fmt.Sprint(s.GetPods()[0].GetName(), " of ", len(s.GetPods()), " on ", s.GetCpus().GetExclusive(), " with ", len(s.GetDevices()), " devices")
	}
	loadEach(t, s, func(n model.Record, report *model.Report) {
		present, _ := nodereport.Snapshot(report) // A snapshot that cannot be read has no pods.
		say("node", n.Name, n.Position, pods(present), "was", pods(snapshotAt(t, s, n.Name, dumpTime)))
	})
	for _, in := range must[[]*history.Interval](t)(s.Allocations(t.Context(), history.AllocationQuery{Until: time.Now(), Limit: 10})) {
		a := must[*headroomv1.Allocation](t)(edgehistory.Allocation(in))
		say("allocation", a.Pod, a.Cpus, a.Devices[0].Id, a.StartedAt.AsTime().Sub(dumpTime), a.EndedAt != nil)
	}
	must[int](t)(0, s.LoadDefinitions(t.Context(), time.Time{}, func(d *model.Definition, err error) { say(d.Ref, d.Revision, d.Class != nil, err) }))
	for _, h := range must[model.Changes](t)(s.Changes(t.Context(), model.Cursor{}, model.NodeTaker{Wants: func(model.Record) bool { return false }})).Holds {
		record := must[*headroomv1.Hold](t)(message.HoldWithAdvice(must[*holds.Record](t)(s.Hold(t.Context(), h.ID))))
		say("hold", h.ID, h.Members[0].Node, h.Members[0].Pod.Requests, record.Owner, record.CreatedBy, record.Advice.Verdict)
	}
	for _, in := range must[[]*incidents.Incident](t)(s.Incidents(t.Context(), incidents.Filter{}, math.MaxInt64, 10)) {
		whole := must[*incidents.Incident](t)(s.Incident(t.Context(), in.ID))
		say("incident", in.Pod, must[*headroomv1.Incident](t)(message.IncidentWithEvidence(whole)).NodeState.Name)
	}
	query := capacity.Query{Scope: capacity.ScopeFleet, Since: dumpTime, Until: dumpTime.Add(day), Step: time.Hour, Figures: capacity.AllFigures(), Limit: 10}
	for _, row := range must[[]capacity.Row](t)(s.Rollups(t.Context(), query)) {
		say("rollup", row.Resource, row.Seconds, row.Figures[capacity.Capacity], row.Figures[capacity.Allocated])
	}
	return lines
}

// Each dump was written by the release that brought in its newest migration. A new one is written here, once.
func TestEveryFormatOpensWhole(t *testing.T) {
	newest := fmt.Sprintf("testdata/format-%d.sql", len(shipped(t)))
	dumps, _ := filepath.Glob("testdata/format-*.sql")
	if !slices.Contains(dumps, newest) {
		url := pgtest.URL(t)
		fillEveryTable(t, openStore(t, url))
		dump := must[[]byte](t)(exec.Command("pg_dump", "--inserts", "--no-owner", "--no-privileges", url).Output())
		dump = regexp.MustCompile(`(?m)^(--.*|\\.*|)\n`).ReplaceAll(dump, nil)
		must[int](t)(0, os.WriteFile(newest, bytes.TrimSpace(dump), 0o644))
		t.Fatalf("%s was missing, and has been written: commit it", newest)
	}
	want := []string{
		"node n {1 2} second of 1 on 2,6 with 2 devices was first of 1 on 1,5 with 2 devices",
		"allocation first 1,5 gpu0 0s true",
		"allocation second 2,6 gpu1 1h0m0s false",
		"ResourceClass big 1 true <nil>",
		"hold held n [{pods 1} {cpu 2000} {memory 1073741824}] me ann VERDICT_FITS",
		"incident wide n",
		"rollup cpu 3600 6 2",
	}
	for _, dump := range dumps {
		url := pgtest.URL(t)
		execute(t, url, string(must[[]byte](t)(os.ReadFile(dump))))
		if diff := cmp.Diff(want, contents(t, openStore(t, url))); diff != "" {
			t.Errorf("%s: %s", dump, diff)
		}
	}
}
