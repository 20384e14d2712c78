//go:build bench

// Package scale measures the built aggregator and a real Postgres at the sizes that the docs promise.
package scale

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	historyNodes, podsPerNode = 1000, 1000
	day                       = 24 * time.Hour
)

// tellHistory sends a state for each start and each end of a pod, as exporters do that replay their spools. It goes on from what is stored.
func tellHistory(t *testing.T, address string, start time.Time, span time.Duration, stored map[string]int64) {
	const states = 2*podsPerNode + 10
	client := headroomv1.NewIngestServiceClient(programs.Dial(t, address))
	var running sync.WaitGroup
	defer running.Wait()
	for number := range historyNodes {
		running.Go(func() {
			node := synthetic.New(number, 3)
			reporter := &synthetic.Reporter{Clients: []headroomv1.IngestServiceClient{client}}
			defer reporter.Close()
			for sequence := int64(1); sequence <= states; sequence++ {
				node.Step(10)
				if sequence <= stored[node.Snapshot.Name] {
					continue
				}
				since := start.Add(span / states / historyNodes * time.Duration((sequence-1)*historyNodes+int64(number)))
				if _, err := reporter.Tell(t.Context(), &headroomv1.ReportRequest{
					Node: node.Snapshot.Name, Position: &headroomv1.Position{Epoch: 1, Sequence: sequence}, Snapshot: node.Snapshot, Replayed: true,
				}, since); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
}

// slowest runs a command a few times.
func slowest(t *testing.T, limit time.Duration, args ...string) {
	var took []time.Duration
	for range 5 {
		start := time.Now()
		if result := programs.Run(t, nil, "headroom", args...); result.Code != 0 || len(result.Stdout) < 200 {
			t.Fatalf("%v: %+v", args, result)
		}
		took = append(took, time.Since(start).Round(time.Millisecond))
	}
	slices.Sort(took)
	t.Logf("%v: median %v, slowest %v", args, took[2], took[4])
	if took[2] > limit {
		t.Errorf("that is past the target of %v", limit)
	}
}

// TestHistory takes most of an hour to load. HEADROOM_BENCH_DATA names a folder that keeps the data for the next run.
func TestHistory(t *testing.T) {
	const days = 30
	db := database.Start(t, os.Getenv("HEADROOM_BENCH_DATA"), "max_wal_size=4GB")
	server := programs.Serve(t, "--database-url", db.URL(), "--keep-detail", "60d")
	t.Setenv("HEADROOM_SERVER", server.HTTP)
	var pods, bytes, rollups, due int64
	var first time.Time
	var stored map[string]int64
	db.Scan(`SELECT coalesce(min(started_at), now() - interval '30 days'), (SELECT coalesce(json_object_agg(name, sequence), '{}') FROM nodes) FROM history`, &first, &stored)
	start := time.Now()
	tellHistory(t, server.GRPC, first, days*day, stored)
	t.Logf("loaded in %v", time.Since(start).Round(time.Second))
	start = time.Now()
	for due = 1; due > 0; time.Sleep(time.Second) {
		db.Scan(`SELECT (SELECT count(*) FROM due_hours) + (SELECT count(*) FROM corrections)`, &due)
	}
	t.Logf("rolled up after %v more", time.Since(start).Round(time.Second))

	db.Scan(`VACUUM ANALYZE`)
	db.Scan(`SELECT count(*) FROM allocations`, &pods)
	db.Scan(`SELECT sum(pg_total_relation_size(oid)) FILTER (WHERE relname NOT LIKE '%rollups%'), sum(pg_total_relation_size(oid)) FILTER (WHERE relname LIKE '%rollups%')
		FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'`, &bytes, &rollups)
	t.Logf("%d pods take %d bytes each, and the rollups %d MiB", pods, bytes/pods, rollups>>20)
	if bytes/pods > 2048 || pods < historyNodes*podsPerNode {
		t.Errorf("the target is 2,048 bytes each for %d pods", historyNodes*podsPerNode)
	}
	month := fmt.Sprint(days, "d ago")
	middle := fmt.Sprint(days*12, "h ago")
	slowest(t, 200*time.Millisecond, "series", synthetic.GPU, "--since", month, "--step", "1h", "-o", "json")
	slowest(t, 200*time.Millisecond, "series", synthetic.GPU, "--since", month, "--group-by", "namespace")
	slowest(t, 2*time.Second, "nodes", "--at", middle)
	slowest(t, 2*time.Second, "classes", "--at", fmt.Sprint(days*23, "h ago"), "-o", "json")
	slowest(t, 2*time.Second, "advise", "--cpus", "8", "--memory", "48Gi", "--device", synthetic.GPU+"=1", "--at", middle)
	slowest(t, 5*time.Second, "report", "-o", "html")
}
