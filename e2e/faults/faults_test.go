//go:build faults

package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	gocmp "github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const clients, holdClients = 50, 6

// told is what one exporter client has had acknowledged.
type told struct {
	node     *synthetic.Node
	sequence int64
	pods     []string
	retries  int
	// sendsChanges is false for a client that sends only whole snapshots, as exporters of earlier releases do.
	sendsChanges bool
}

func (r *rig) report(ctx, going context.Context, own *told) {
	reporter := &synthetic.Reporter{Patience: 2 * time.Second}
	for _, replica := range r.replicas {
		reporter.Clients = append(reporter.Clients, headroomv1.NewIngestServiceClient(replica.conn))
	}
	defer reporter.Close()
	var changes synthetic.Changes
	for s := own.node.Snapshot; going.Err() == nil; time.Sleep(rand.N(800 * time.Millisecond)) {
		own.sequence++
		if own.node.Step(6) {
			own.pods = append(own.pods, s.Pods[len(s.Pods)-1].Name)
		}
		report := &headroomv1.ReportRequest{Node: s.Name, Position: &headroomv1.Position{Epoch: 1, Sequence: own.sequence}}
		if own.sendsChanges {
			report.Change = changes.Next(s)
		}
		reply, err := reporter.TellChange(ctx, report, func() *headroomv1.NodeSnapshot { return s })
		own.retries = reporter.Retries
		if err != nil || reply.Outcome != headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT {
			r.t.Errorf("%s at %d: %v, %v", s.Name, own.sequence, reply, err)
			return
		}
	}
}

func setting(name string, otherwise int) int {
	n, _ := strconv.Atoi(os.Getenv(name))
	return cmp.Or(n, otherwise)
}

func TestNothingAcknowledgedIsLost(t *testing.T) {
	seed := setting("HEADROOM_FAULTS_SEED", 1)
	count := setting("HEADROOM_FAULTS", 200)
	r := newRig(t, uint64(seed))
	pool := fmt.Sprintf("{apiVersion: headroom.dev/v1, kind: ResourcePool, metadata: {name: site}, spec: {resources: [{name: licence, scalar: %d}]}}", licences)
	if _, err := headroomv1.NewObjectServiceClient(r.replicas[0].conn).Apply(t.Context(), &headroomv1.ApplyRequest{Manifest: []byte(pool)}); err != nil {
		t.Fatal(err)
	}
	ctx, giveUp := context.WithTimeout(t.Context(), 3*time.Minute+time.Duration(count)*10*time.Second)
	going, stop := context.WithCancel(ctx)
	var load sync.WaitGroup
	defer load.Wait()
	defer giveUp()
	defer stop()
	nodes := make([]*told, clients)
	h := r.holders
	for i := range nodes {
		nodes[i] = &told{node: synthetic.New(i, 2), sendsChanges: i%5 > 0}
		load.Go(func() { r.report(ctx, going, nodes[i]) })
	}
	for client := range holdClients {
		load.Go(func() { h.run(ctx, going, client) })
	}

	caused := map[string]int{}
	for range count {
		caused[r.fault(ctx)]++
	}
	t.Logf("seed %d: %v", seed, caused)
	stop()
	programs.Eventually(t, func() error {
		r.revive()
		return errors.Join(r.exporters[0].settled(t), r.exporters[1].settled(t))
	})
	load.Wait()

	var granted []string
	for _, operation := range h.history {
		s := operation.Input.(step)
		if s.verb == "take" && operation.Output.(bool) {
			granted = append(granted, s.id)
		}
	}
	r.checkRecords(nodes, granted)
	result := porcupine.CheckOperationsTimeout(model, h.history, 2*time.Minute)
	t.Logf("%d operations on holds, %d granted: %s", len(h.history), len(granted), result)
	if result != porcupine.Ok || len(granted) < count {
		t.Error("the holds are not linearizable, or too few were granted")
	}
	var unreleased []string
	r.db.Scan(`SELECT ARRAY(SELECT format('hold %s, taken at %s, is %s as of %s', id, created_at, state, expires_at) FROM holds WHERE state <> 'released')`, &unreleased)
	for _, hold := range unreleased {
		t.Errorf("%s; it should have lasted until it was released", hold)
	}
	r.redefinePool(ctx)
	programs.Eventually(t, func() error {
		r.revive()
		return r.compareReplicas(nodes)
	})
}

// checkRecords wants each acknowledged record stored once, unless Postgres lost it, and nothing else stored.
func (r *rig) checkRecords(nodes []*told, granted []string) {
	var acknowledged []string
	var states, retries int64
	for _, own := range nodes {
		name := own.node.Snapshot.Name
		for sequence := range own.sequence {
			acknowledged = append(acknowledged, fmt.Sprintf("state %s %d", name, sequence+1))
		}
		for _, pod := range own.pods {
			acknowledged = append(acknowledged, fmt.Sprintf("pod %s %s", name, pod))
		}
		states += own.sequence
		retries += int64(own.retries)
	}
	for _, e := range r.exporters {
		for start := range e.starts {
			acknowledged = append(acknowledged, fmt.Sprintf("start %s %d", e.name, start+1))
		}
	}
	for _, id := range granted {
		acknowledged = append(acknowledged, "hold "+id)
	}

	stored := map[string]int{}
	for _, record := range storedRecords(r.db) {
		stored[record]++
	}
	for _, record := range acknowledged {
		lostByPostgres := stored[record] == 0 && r.lost[record]
		if stored[record] != 1 && !lostByPostgres {
			r.t.Errorf("%s was acknowledged, and is stored %d times", record, stored[record])
		}
		delete(stored, record)
	}
	for record := range stored {
		r.t.Errorf("%s is stored, and was never acknowledged", record)
	}
	r.t.Logf("%d snapshots were acknowledged, after %d failed tries; failovers lost %d records", states, retries, len(r.lost))
}

// compareReplicas holds each to what was acknowledged, and to the other.
func (r *rig) compareReplicas(nodes []*told) error {
	var answers [2][]proto.Message
	for i, replica := range r.replicas {
		ctx := r.t.Context()
		fleet := headroomv1.NewFleetServiceClient(replica.conn)
		for _, own := range nodes {
			want := proto.CloneOf(own.node.Snapshot)
			slices.SortFunc(want.Pods, func(a, b *headroomv1.Pod) int {
				return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
			})
			node, err := fleet.GetNode(ctx, &headroomv1.GetNodeRequest{Name: want.Name})
			if err != nil {
				return err
			}
			if !proto.Equal(node.Snapshot, want) {
				return fmt.Errorf("replica %d lacks the last state of %s", i, want.Name)
			}
		}
		list, errNodes := fleet.ListNodes(ctx, &headroomv1.ListNodesRequest{})
		classes, errClasses := headroomv1.NewClassServiceClient(replica.conn).ListClasses(ctx, &headroomv1.ListClassesRequest{})
		if err := errors.Join(errNodes, errClasses); err != nil {
			return err
		}
		answers[i] = []proto.Message{list, classes}
	}
	var leaders int
	r.db.Scan(`SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted`, &leaders)
	// A replica learns of another's heartbeats only when it needs to.
	if diff := gocmp.Diff(answers[0], answers[1], protocmp.Transform(), protocmp.IgnoreFields(&headroomv1.Node{}, "last_seen")); diff != "" || leaders != 1 {
		return fmt.Errorf("%d replicas lead, and they differ by %s", leaders, diff)
	}
	return nil
}
