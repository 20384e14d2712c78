//go:build bench

package scale

import (
	"context"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	fixtures, running = 20, 10
	heartbeatPeriod   = 10 * time.Second
	// preparedChanges is how many changes of each node are worked out before the measurement.
	preparedChanges = 14
)

// crowd is exporters, each with a connection and a stream of its own. Each node changes once in a period, and sends a heartbeat in between.
type crowd struct {
	sync.WaitGroup
	stop                      context.CancelFunc
	present, changes, retries atomic.Int64
}

// nodeAfter returns a node that has filled up, and has then changed so many times.
func nodeAfter(number, changes int) *synthetic.Node {
	node := synthetic.New(number, fixtures)
	for range running + 4 + changes {
		node.Step(running)
	}
	return node
}

// crowdMember is one exporter. Real exporters have machines of their own.
// These share the aggregator's, so they work out their first changes in advance.
type crowdMember struct {
	number   int
	node     *synthetic.Node
	differ   synthetic.Changes
	prepared []*headroomv1.NodeChange
}

func (m *crowdMember) prepareChange() {
	m.node.Step(running)
	m.prepared = append(m.prepared, m.differ.Next(m.node.Snapshot))
}

func (m *crowdMember) nextChange() *headroomv1.NodeChange {
	if len(m.prepared) == 0 {
		m.prepareChange()
	}
	change := m.prepared[0]
	m.prepared = m.prepared[1:]
	return change
}

// startCrowd has all exporters connect at once.
func startCrowd(t *testing.T, address string, nodes int, period time.Duration) *crowd {
	members := make([]*crowdMember, nodes)
	for number := range members {
		m := &crowdMember{number: number, node: nodeAfter(number, 0)}
		m.differ.Next(m.node.Snapshot)
		for range preparedChanges {
			m.prepareChange()
		}
		members[number] = m
	}
	was := debug.SetGCPercent(400)
	t.Cleanup(func() { debug.SetGCPercent(was) })
	c := &crowd{}
	var ctx context.Context
	ctx, c.stop = context.WithCancel(t.Context())
	t.Cleanup(func() { c.stop(); c.Wait() })
	start := time.Now()
	for _, m := range members {
		c.Go(func() { c.report(ctx, programs.Dial(t, address), m, period) })
	}
	for c.present.Load() < int64(nodes) {
		time.Sleep(100 * time.Millisecond)
		if time.Since(start) > 5*time.Minute {
			t.Fatalf("only %d exporters have got through", c.present.Load())
		}
	}
	t.Logf("%d exporters that came at once were all in after %v, with %d tries refused", nodes, time.Since(start).Round(100*time.Millisecond), c.retries.Load())
	return c
}

// report sends one exporter's snapshot, and then its changes and heartbeats until ctx ends.
func (c *crowd) report(ctx context.Context, conn *grpc.ClientConn, m *crowdMember, period time.Duration) {
	reporter := &synthetic.Reporter{Clients: []headroomv1.IngestServiceClient{headroomv1.NewIngestServiceClient(conn)}}
	report := &headroomv1.ReportRequest{Node: m.node.Snapshot.Name, Position: &headroomv1.Position{Epoch: 1, Sequence: 1}}
	whole := func() *headroomv1.NodeSnapshot { return nodeAfter(m.number, int(report.Position.Sequence-1)).Snapshot }
	_, err := reporter.TellChange(ctx, report, whole)
	c.retries.Add(int64(reporter.Retries))
	c.present.Add(1)
	nextChange := time.Now().Add(rand.N(period))
	for err == nil {
		select {
		case <-time.After(min(time.Until(nextChange), heartbeatPeriod)):
		case <-ctx.Done():
			return
		}
		if time.Now().Before(nextChange) {
			report.Change = nil
			_, err = reporter.Tell(ctx, report, time.Now())
			continue
		}
		report.Change = m.nextChange()
		report.Position.Sequence++
		_, err = reporter.TellChange(ctx, report, whole)
		c.changes.Add(1)
		for time.Now().After(nextChange) {
			nextChange = nextChange.Add(period)
		}
	}
}
