package store

import (
	"context"
	"runtime"
	"sync"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// selectNodes reads nodes with the open parts of their snapshots, which are their present states. The kinds up to 4 make up a snapshot.
const selectNodes = `SELECT name, epoch, sequence, generation, observed_at, last_seen, whole_snapshot, kinds, digests, bodies
	FROM nodes, LATERAL (
		SELECT array_agg(kind) AS kinds, array_agg(digest) AS digests, array_agg(body) AS bodies
		FROM history_open WHERE node = name AND kind <= 4) AS parts
	WHERE name = ANY ($1)`

// nodeRow is one row of selectNodes.
type nodeRow struct {
	model.Record
	parts nodeparts.Node
	// whole is an encoded snapshot. It is empty unless the node was last stored by a release that kept those.
	whole []byte
}

func scanNode(row pgx.CollectableRow) (*nodeRow, error) {
	n := &nodeRow{}
	var kinds []int16
	var digests []int64
	var bodies [][]byte
	err := row.Scan(&n.Name, &n.Position.Epoch, &n.Position.Sequence, &n.Generation, &n.ObservedAt, &n.LastSeen, &n.whole, &kinds, &digests, &bodies)
	parts := make([]history.Part, len(bodies))
	for i, body := range bodies {
		parts[i] = history.Part{Kind: history.Kind(kinds[i]), Digest: digests[i], Body: body}
	}
	n.parts = edgehistory.SnapshotParts(parts)
	return n, err
}

func (n *nodeRow) snapshot() (*headroomv1.NodeSnapshot, error) {
	if len(n.whole) == 0 {
		return nodeparts.Join(n.parts, proto.Unmarshal)
	}
	s := &headroomv1.NodeSnapshot{}
	return s, proto.Unmarshal(n.whole, s)
}

// report parses the node. earlier may be nil.
func (n *nodeRow) report(earlier *model.Report) (*model.Report, error) {
	if len(n.whole) == 0 {
		return nodereport.FromParts(n.parts, earlier)
	}
	s, err := n.snapshot()
	if err != nil {
		return nil, err
	}
	return nodereport.New(s)
}

// readNodes passes the named nodes to nodes.Take, one at a time. It parses their reports on all processors.
func readNodes(ctx context.Context, tx pgx.Tx, names []string, nodes model.NodeTaker) error {
	const queuedRows = 256
	queue := make(chan *nodeRow, min(len(names), queuedRows))
	var parsing sync.WaitGroup
	var takeMu sync.Mutex
	for range min(len(names), runtime.GOMAXPROCS(0)) {
		parsing.Go(func() {
			for row := range queue {
				report, unreadable := row.report(nodes.Known(row.Name))
				takeMu.Lock()
				nodes.Take(row.Record, report, unreadable)
				takeMu.Unlock()
			}
		})
	}
	defer parsing.Wait()
	defer close(queue)

	// Postgres overestimates this query, and would spend longer compiling it than running it.
	_, err := tx.Exec(ctx, `SET LOCAL jit = off`)
	if err != nil {
		return err
	}
	rows, err := tx.Query(ctx, selectNodes, names)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		row, err := scanNode(rows)
		if err != nil {
			return err
		}
		queue <- row
	}
	return rows.Err()
}
