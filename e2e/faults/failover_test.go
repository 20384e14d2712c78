//go:build faults

package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// storedRecords names each state, pod, start of a real exporter and hold that a database has, once for each row.
func storedRecords(db *database.Server) (records []string) {
	db.Scan(`SELECT ARRAY(
		SELECT format('state %s %s', node, sequence) FROM history WHERE kind = 1 AND node LIKE 'node-%'
		UNION ALL SELECT format('pod %s %s', node, pod) FROM allocations WHERE namespace <> 'kube-system' AND node LIKE 'node-%'
		UNION ALL SELECT DISTINCT format('start %s %s', node, substring(encode(body, 'escape') FROM 'number-([0-9]+)-of'))
			FROM history WHERE kind = 2 AND node LIKE 'real-%'
		UNION ALL SELECT format('hold %s', id) FROM holds)`, &records)
	return records
}

func activeHolds(db *database.Server) (ids []string) {
	db.Scan(`SELECT ARRAY(SELECT id FROM holds WHERE ended_at IS NULL ORDER BY id COLLATE "C")`, &ids)
	return ids
}

// failOver puts an older copy of the database in its place, and notes what Postgres lost in that.
func (r *rig) failOver(ctx context.Context, pause time.Duration) {
	// A call that a stall kept back would otherwise arrive after its effect was lost, and take effect again.
	for _, own := range r.replicas {
		own.front.AwaitEndOfStall()
		own.back.AwaitEndOfStall()
	}
	standby := r.db.Copy()
	r.redefinePool(ctx)
	r.redefinePool(ctx)
	time.Sleep(pause)

	// No call on a hold spans the end of the primary, so each takes effect in one database only.
	r.holders.calling.Lock()
	ended := time.Now()
	primary := r.db.Isolate()
	r.holders.calling.Unlock()

	kept := map[string]bool{}
	for _, record := range storedRecords(standby) {
		kept[record] = true
	}
	for _, record := range storedRecords(primary) {
		if !kept[record] {
			r.lost[record] = true
		}
	}
	activeBefore := activeHolds(primary)
	activeAfter := activeHolds(standby)
	r.holders.noteFailover(ended, activeAfter)
	primary.Stop(stopAtOnce)
	r.db.FailOverTo(standby)
	r.revive()

	// The owners of these holds have released them, and Postgres has lost that.
	for _, id := range activeAfter {
		if !slices.Contains(activeBefore, id) {
			r.holders.change(ctx, holdClients, step{verb: "release", id: id}, ended)
		}
	}
	// This revision has the number of one that was lost.
	r.redefinePool(ctx)
}

// redefinePool applies a new revision of a pool that no hold uses, and waits until both replicas serve it.
func (r *rig) redefinePool(ctx context.Context) {
	r.revisions++
	manifest := fmt.Sprintf("{apiVersion: headroom.dev/v1, kind: ResourcePool, metadata: {name: revised}, spec: {resources: [{name: revision-%d-of, scalar: 1}]}}", r.revisions)
	programs.Eventually(r.t, func() error {
		r.revive()
		_, err := headroomv1.NewObjectServiceClient(r.replicas[0].conn).Apply(ctx, &headroomv1.ApplyRequest{Manifest: []byte(manifest)})
		return err
	})
	for i, own := range r.replicas {
		programs.Eventually(r.t, func() error {
			r.revive()
			pool, err := headroomv1.NewObjectServiceClient(own.conn).GetObject(ctx, &headroomv1.GetObjectRequest{Kind: "ResourcePool", Name: "revised"})
			if err != nil {
				return err
			}
			if !strings.Contains(pool.String(), fmt.Sprintf("revision-%d-of", r.revisions)) {
				return fmt.Errorf("replica %d ignores revision %d, and serves %v", i, r.revisions, pool)
			}
			return nil
		})
	}
}
