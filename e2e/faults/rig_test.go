//go:build faults

// Package faults runs two aggregators, Postgres and their clients on loopback, through seeded faults.
package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/proxy"
	"github.com/headroom/headroom/e2e/internal/scrape"
)

// stopAtOnce is the signal for Postgres's immediate shutdown.
const stopAtOnce = syscall.SIGQUIT

// clockJump is longer than holds and incidents are kept, and than detail is.
const clockJump = 400 * 24 * time.Hour

type replica struct {
	*programs.Process
	args []string
	http string
	// front is before its gRPC port, and back before Postgres.
	front, back *proxy.Proxy
	conn        *grpc.ClientConn
}

// exporter is a real one. Each start gives its node a new label, and so a state that must reach history.
type exporter struct {
	*programs.Process
	name, dir, aggregator string
	starts                int
}

type rig struct {
	t         *testing.T
	random    *rand.Rand
	db        *database.Server
	replicas  []*replica
	exporters []*exporter
	holders   *holders
	// upcoming has the indexes of the faults that have not occurred in this round.
	upcoming []int
	// lost has the records that Postgres had committed, and lost in a failover.
	lost map[string]bool
	// revisions counts the calls of redefinePool.
	revisions int
}

func newRig(t *testing.T, seed uint64) *rig {
	r := &rig{
		t:      t,
		random: rand.New(rand.NewPCG(seed, 0)),
		db:     database.StartWithFaults(t, database.Faults{FullDisk: true, ClockJumps: true}, "max_wal_size=128MB"),
		lost:   map[string]bool{},
	}
	r.holders = &holders{rig: r}
	for i := range 2 {
		address := programs.FreeAddress(t)
		own := &replica{http: programs.FreeAddress(t), front: proxy.To(t, address), back: proxy.To(t, r.db.Address)}
		own.args = []string{
			"serve", "--in-cluster=false", "--http-address", own.http, "--grpc-address", address, "--stale-after", "10m",
			"--database-url", strings.Replace(r.db.URL(), r.db.Address, own.back.Address, 1),
		}
		own.conn = programs.Dial(t, own.front.Address, grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second}}))
		// Both start at once on the empty database.
		own.Process = programs.Start(t, "headroom", own.args...)
		r.replicas = append(r.replicas, own)
		r.exporters = append(r.exporters, &exporter{name: fmt.Sprint("real-", i), dir: t.TempDir(), aggregator: own.front.Address})
	}
	for i, own := range r.replicas {
		own.Await("msg=serving")
		r.startExporter(r.exporters[i])
	}
	return r
}

// startExporter returns once the new state is in the aggregator's hands, or the spool's.
func (r *rig) startExporter(e *exporter) {
	e.starts++
	e.Process = programs.Start(r.t, "headroom-exporter", "--from", filepath.Join(programs.Root(), "e2e", "testdata", "cgroupv2-systemd.tar.gz"), "--node-name", e.name,
		"--label", fmt.Sprintf("start=number-%d-of", e.starts), "--aggregator", e.aggregator, "--state-dir", e.dir, "--web.listen-address", "127.0.0.1:0")
	e.Await(`msg=reporting|cannot report`)
}

// settled fails while the exporter has something to send.
func (e *exporter) settled(t *testing.T) error {
	return scrape.Get(t, e.Await(`msg=serving address=(\S+)`)[0]).Check(map[string]float64{"headroom_push_pending": 0, "headroom_spool_states": 0})
}

// revive starts each replica that has ended, as a supervisor would. One that finds Postgres away ends at once.
func (r *rig) revive() {
	for _, own := range r.replicas {
		if !own.Running() {
			own.Process = programs.Start(r.t, "headroom", own.args...)
		}
	}
}

// fillDisk keeps Postgres's disk full until a replica has noticed.
func (r *rig) fillDisk(pause time.Duration) {
	r.db.FillDisk()
	programs.Eventually(r.t, func() error {
		var pages []scrape.Page
		for _, own := range r.replicas {
			page, _ := scrape.Try(own.http) // A replica that is starting has nothing to say yet.
			pages = append(pages, page)
		}
		// Postgres ends if it is its write-ahead log that finds no room.
		noticed := slices.ContainsFunc(pages, func(page scrape.Page) bool { return page.Lines(`headroom_database_writable 0`) != nil })
		if !noticed && r.db.Running() {
			return errors.New("no replica has noticed the full disk")
		}
		return nil
	})
	time.Sleep(pause)
	r.db.FreeDisk()
}

// jumpClock changes Postgres's clock for a time. It ends the leader meanwhile, since a new leader prunes at once.
func (r *rig) jumpClock(offset, pause time.Duration) {
	r.db.SetClock(offset)
	r.db.Scan(`SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND granted`)
	time.Sleep(2*time.Second + pause)
	r.db.SetClock(0)
}

// fault causes one, and returns its name. Each kind occurs once before any occurs again.
func (r *rig) fault(ctx context.Context) string {
	own := r.replicas[r.random.IntN(2)]
	e := r.exporters[r.random.IntN(2)]
	pause := time.Duration(r.random.IntN(1500)) * time.Millisecond
	faults := []struct {
		name  string
		cause func()
	}{
		{"kill -9 of an aggregator", func() { own.Stop(syscall.SIGKILL) }},
		{"SIGTERM to an aggregator", func() { own.Stop(syscall.SIGTERM) }},
		{"kill -9 of Postgres", func() { r.db.Stop(syscall.SIGKILL); r.db.Restart() }},
		{"restart of Postgres", func() { r.db.Stop(syscall.SIGINT); time.Sleep(pause); r.db.Restart() }},
		{"kill -9 of an exporter", func() { time.Sleep(100 * time.Millisecond); e.Stop(syscall.SIGKILL); r.startExporter(e) }},
		{"cut to Postgres", own.back.Cut},
		{"cut to an aggregator", own.front.Cut},
		{"stall to Postgres", func() { own.back.Stall(2 * pause) }},
		{"stall to an aggregator", func() { own.front.Stall(2 * pause) }},
		{"full disk", func() { r.fillDisk(pause) }},
		{"failover with lost commits", func() { r.failOver(ctx, pause) }},
		{"Postgres's clock jumps forward", func() { r.jumpClock(clockJump, pause) }},
		{"Postgres's clock jumps back", func() { r.jumpClock(-clockJump, pause) }},
	}
	if len(r.upcoming) == 0 {
		r.upcoming = r.random.Perm(len(faults))
	}
	chosen := faults[r.upcoming[0]]
	r.upcoming = r.upcoming[1:]
	chosen.cause()
	r.revive()
	time.Sleep(pause / 2)
	return chosen.name
}
