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
}

func (r *rig) report(ctx, going context.Context, own *told) {
	reporter := &synthetic.Reporter{Patience: 2 * time.Second}
	for _, replica := range r.replicas {
		reporter.Clients = append(reporter.Clients, headroomv1.NewIngestServiceClient(replica.conn))
	}
	defer reporter.Close()
	for s := own.node.Snapshot; going.Err() == nil; time.Sleep(rand.N(800 * time.Millisecond)) {
		if own.sequence++; own.node.Step(6) {
			own.pods = append(own.pods, s.Pods[len(s.Pods)-1].Name)
		}
		reply, err := reporter.Tell(ctx, &headroomv1.ReportRequest{Node: s.Name, Position: &headroomv1.Position{Epoch: 1, Sequence: own.sequence}, Snapshot: s}, time.Now())
		if own.retries = reporter.Retries; err != nil || reply.Outcome != headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT {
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
	seed, count := setting("HEADROOM_FAULTS_SEED", 1), setting("HEADROOM_FAULTS", 200)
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
	nodes, h := make([]*told, clients), &holders{rig: r}
	for i := range nodes {
		nodes[i] = &told{node: synthetic.New(i, 2)}
		load.Go(func() { r.report(ctx, going, nodes[i]) })
	}
	for client := range holdClients {
		load.Go(func() { h.run(ctx, going, client) })
	}

	caused := map[string]int{}
	for range count {
		caused[r.fault()]++
	}
	t.Logf("seed %d: %v", seed, caused)
	stop()
	programs.Eventually(t, func() error {
		r.revive()
		return errors.Join(r.exporters[0].settled(t), r.exporters[1].settled(t))
	})
	load.Wait()

	r.checkHistory(nodes)
	granted := 0
	for _, operation := range h.history {
		if operation.Input.(step).verb == "take" && operation.Output.(bool) {
			granted++
		}
	}
	var stored int
	r.db.Scan(`SELECT count(*) FROM holds WHERE state = 'released'`, &stored)
	result := porcupine.CheckOperationsTimeout(model, h.history, 2*time.Minute)
	if t.Logf("%d operations on holds, %d granted: %s", len(h.history), granted, result); result != porcupine.Ok || granted != stored || granted < count {
		t.Errorf("%d holds are stored", stored)
	}
	programs.Eventually(t, func() error {
		r.revive()
		return r.compareReplicas(nodes)
	})
}

func (r *rig) checkHistory(nodes []*told) {
	var states, retries int64
	for _, own := range nodes {
		var count, last int64
		var pods []string
		r.db.Scan(fmt.Sprintf(`SELECT count(*), max(sequence), (SELECT array_agg(pod) FROM allocations WHERE node = '%s' AND namespace <> 'kube-system')
			FROM history WHERE node = '%[1]s' AND kind = 1`, own.node.Snapshot.Name), &count, &last, &pods)
		slices.Sort(pods)
		if slices.Sort(own.pods); count != own.sequence || last != own.sequence || !slices.Equal(pods, own.pods) {
			r.t.Errorf("%s told %d states and %d pods; history has %d states up to %d, and %d pods", own.node.Snapshot.Name, own.sequence, len(own.pods), count, last, len(pods))
		}
		states, retries = states+own.sequence, retries+int64(own.retries)
	}
	r.t.Logf("%d snapshots were acknowledged, after %d failed tries", states, retries)
	for _, e := range r.exporters {
		var starts int
		if r.db.Scan(fmt.Sprintf(`SELECT count(DISTINCT substring(encode(body, 'escape') FROM 'number-[0-9]+-of')) FROM history WHERE node = '%s' AND kind = 2`, e.name), &starts); starts != e.starts {
			r.t.Errorf("%s started %d times, and history has %d", e.name, e.starts, starts)
		}
	}
}

// compareReplicas holds each to what was acknowledged, and to the other.
func (r *rig) compareReplicas(nodes []*told) error {
	var answers [2][]proto.Message
	for i, replica := range r.replicas {
		ctx, fleet := r.t.Context(), headroomv1.NewFleetServiceClient(replica.conn)
		for _, own := range nodes {
			if node, err := fleet.GetNode(ctx, &headroomv1.GetNodeRequest{Name: own.node.Snapshot.Name}); err != nil || !proto.Equal(node.Snapshot, own.node.Snapshot) {
				return fmt.Errorf("replica %d lacks the last state of %s: %w", i, own.node.Snapshot.Name, err)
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
