//go:build bench

package scale

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/proxy"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestReplicasConverge(t *testing.T) {
	db := database.Start(t, "")
	link := proxy.To(t, db.Address)
	writer := programs.Serve(t, "--database-url", db.URL())
	reader := programs.Serve(t, "--database-url", strings.Replace(db.URL(), db.Address, link.Address, 1)+"&application_name=reader")
	node := synthetic.New(0, 0)
	fleet := headroomv1.NewFleetServiceClient(programs.Dial(t, reader.GRPC))
	reporter := &synthetic.Reporter{Clients: []headroomv1.IngestServiceClient{headroomv1.NewIngestServiceClient(programs.Dial(t, writer.GRPC))}}
	report := &headroomv1.ReportRequest{Node: node.Snapshot.Name, Position: &headroomv1.Position{Epoch: 1}, Snapshot: node.Snapshot}
	for _, c := range []struct {
		name   string
		before func()
	}{
		{"undisturbed", func() {}},
		{"with the notification missed", func() {
			db.Scan(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'reader' AND query LIKE '%pg_try_advisory_lock%'`)
		}},
		{"with every connection cut", link.Cut},
	} {
		var took []time.Duration
		for range 20 {
			time.Sleep(1300 * time.Millisecond)
			c.before()
			report.Position.Sequence++
			node.Snapshot.Labels["state"] = fmt.Sprint(report.Position.Sequence)
			if _, err := reporter.Tell(t.Context(), report, time.Now()); err != nil {
				t.Fatal(err)
			}
			start := time.Now()
			programs.Eventually(t, func() error {
				if seen, err := fleet.GetNode(t.Context(), &headroomv1.GetNodeRequest{Name: report.Node}); seen.GetLabels()["state"] != node.Snapshot.Labels["state"] {
					return fmt.Errorf("the other replica is behind: %w", err)
				}
				return nil
			})
			took = append(took, time.Since(start).Round(time.Millisecond))
		}
		slices.Sort(took)
		t.Logf("%s: median %v, slowest %v", c.name, took[10], took[19])
		if took[19] > time.Second {
			t.Error("the target is 1 s")
		}
	}
}

// TestSoak leaves out the partitions of ended history, which grow by the pod until retention drops them.
func TestSoak(t *testing.T) {
	const nodes, rate, minutes, walMiB = 1000, 200, 9, 256
	db := database.Start(t, "", fmt.Sprintf("max_wal_size=%dMB", walMiB))
	c := startCrowd(t, programs.Serve(t, "--database-url", db.URL()).GRPC, nodes, nodes/rate*time.Second)
	var tables, wal [minutes]int
	for minute := range minutes {
		time.Sleep(time.Minute)
		db.Scan(`SELECT (SELECT sum(pg_total_relation_size(oid))::bigint >> 20 FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND relname NOT LIKE 'history_2%'),
			(SELECT sum(size)::bigint >> 20 FROM pg_ls_waldir())`, &tables[minute], &wal[minute])
	}
	t.Logf("over %d changes, MiB each minute: tables %v, WAL %v", c.changes.Load(), tables, wal)
	// Without any reuse of space, the last third would end half as large again as the second.
	if float64(tables[minutes-1]) > 1.2*float64(tables[2*minutes/3-1]) || slices.Max(wal[:]) > 2*walMiB {
		t.Error("they are not bounded")
	}
}
