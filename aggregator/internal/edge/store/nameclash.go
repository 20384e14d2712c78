package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// clashWindow is longer than the 40 s within which an exporter takes back a node that it has lost.
	clashWindow = time.Minute
	// outageGap is longer than the time between two heartbeats.
	outageGap = 20 * time.Second
)

// takeovers finds the exporters that share a node's name.
//
// An exporter takes a node over when its report replaces one of another epoch. That alone is a
// restart or a new machine. A name clash takes three steps: a takeover changes the node's state,
// an exporter that had lost the node reports again, and another takeover changes the state again.
// Two exporters that agree, as on one machine during a rolling update, do not make the first step.
type takeovers struct {
	// last is the time of the last takeover. Outside a clash, it is zero if that takeover changed nothing.
	last time.Time
	// contested is set when an exporter that had lost the node has reported since the last takeover.
	contested bool
	clash     bool
}

func (t *takeovers) noteTakeover(at time.Time, changesState bool) {
	if changesState && t.contested && at.Sub(t.last) < clashWindow {
		t.clash = true
	}
	t.contested = false
	t.last = time.Time{}
	if changesState || t.clash {
		t.last = at
	}
}

// followTakeovers updates stored.takeovers and the node's row with what a report shows.
// It reports whether a clash is over, so that the exporter's own snapshot must replace the stand-in.
func (w *writes) followTakeovers(e *history.Entry, stored *storedNode) (clashIsOver bool) {
	if stored.Generation == 0 || e.Replayed {
		return false
	}
	t := &stored.takeovers
	before := *t
	now := e.LastSeen
	isSnapshot := e.Parts != nil

	// Time in which no report was stored, or that a clock has skipped, does not show that an exporter has stopped.
	interrupted := now.Sub(stored.lastSeen) > outageGap || t.last.After(now)
	if t.clash && interrupted {
		t.last = now
	}
	switch {
	case e.Position.Epoch > stored.Position.Epoch:
		if isSnapshot {
			t.noteTakeover(now, edgehistory.Digest(e.Checksum, stored.Position) != stored.digest)
		}
	case e.Position.Epoch < stored.Position.Epoch:
		// An exporter that has lost its state folder also begins with an old epoch.
		justStarted := isSnapshot && e.Position.Sequence <= 1
		if !justStarted && !t.last.IsZero() {
			t.contested = true
		}
	case t.clash && now.Sub(t.last) > clashWindow && !e.Position.Before(stored.Position):
		clashIsOver = true
		if isSnapshot {
			*t = takeovers{}
		}
	}
	if *t != before {
		w.batch.Queue(`UPDATE nodes SET taken_over_at = $2, contested = $3, name_clash = $4 WHERE name = $1`,
			e.Name, orNull(t.last), t.contested, t.clash)
	}
	return clashIsOver
}

// withStandIn returns an entry that has a stand-in for its snapshot, and the stand-in's report.
func withStandIn(ctx context.Context, tx pgx.Tx, e *history.Entry) (*history.Entry, *model.Report, error) {
	rows, _ := tx.Query(ctx, selectNodes, []string{e.Name}) // CollectOneRow returns the query's error.
	row, err := pgx.CollectOneRow(rows, scanNode)
	if err != nil {
		return nil, nil, err
	}
	reported, err := nodeparts.Join(edgehistory.SnapshotParts(e.Parts), proto.Unmarshal)
	// A node that was deleted has no stored snapshot to compare with.
	stored := &headroomv1.NodeSnapshot{}
	if err == nil && len(row.whole)+len(row.parts.Parts) > 0 {
		stored, err = row.snapshot()
	}
	if err != nil {
		return nil, nil, fmt.Errorf("snapshot of %s: %w", e.Name, err)
	}
	standIn, err := nodereport.Check(nodereport.StandIn(reported, stored))
	if err != nil {
		return nil, nil, err
	}
	replaced := *e
	replaced.Usage = nil
	edgehistory.SetParts(&replaced, standIn)
	// Without a position, the stand-in is one interval in history for the whole clash.
	replaced.Parts[0].Digest = edgehistory.StateDigest(model.Position{})
	return &replaced, standIn.Report, nil
}
