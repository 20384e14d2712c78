package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/model"
)

const selectGrants = `SELECT hold_serial, member, node, pod, pod_uid, pod_node, ended_at IS NOT NULL, devices FROM grants`

// scanGrant reads a grant. It fails on devices that it cannot decode, since leaving them out would give them to another pod.
func scanGrant(row pgx.CollectableRow) (*model.Grant, error) {
	g := &model.Grant{Pod: &model.Pod{}}
	var encoded []byte
	err := row.Scan(&g.Serial, &g.Index, &g.Node, &g.Pod.Name, &g.Pod.UID, &g.PodNode, &g.Ended, &encoded)
	if err != nil {
		return nil, err
	}
	var devices []storedDevice
	if err := json.Unmarshal(encoded, &devices); err != nil {
		return nil, fmt.Errorf("the resources of pod %s: %w", g.Pod.Name, err)
	}
	g.Devices = decodeDevices(devices)
	return g, nil
}

// endGrant ends a grant. If $3 is true, only a report shows that the pod has ended. The grant then stays while
// that report may be from a second exporter: during a name clash, and after a takeover between $4 and $5.
const endGrant = `
	UPDATE grants SET changed = DEFAULT, ended_at = now()
	WHERE hold_serial = $1 AND member = $2 AND ended_at IS NULL AND NOT ($3 AND EXISTS (
		SELECT FROM nodes WHERE name = pod_node AND (name_clash OR taken_over_at BETWEEN $4 AND $5)))`

// insertGrant stores a grant. If the place has one already and $8 is true, it undoes the end of that one.
const insertGrant = `
	INSERT INTO grants (hold_serial, member, node, pod, pod_uid, pod_node, devices) VALUES ($1, $2, $3, $4, $5, $6, $7)
	ON CONFLICT (hold_serial, member) DO UPDATE SET changed = DEFAULT, ended_at = NULL WHERE $8`

// SaveGrants stores new and resumed grants, and ends those that are marked as ended. Every
// aggregator saves the grants that it sees, so the first for each place counts.
func (s *Store) SaveGrants(ctx context.Context, grants []*model.Grant) error {
	now := time.Now()
	var batch pgx.Batch
	for _, g := range grants {
		if g.Ended {
			batch.Queue(endGrant, g.Serial, g.Index, g.EndedByReport, now.Add(-clashWindow), now.Add(clashWindow))
			continue
		}
		devices, err := json.Marshal(encodeDevices(g.Devices))
		if err != nil {
			return err
		}
		batch.Queue(insertGrant,
			g.Serial, g.Index, g.Node, storable(g.Pod.Name), storable(g.Pod.UID), storable(g.PodNode), devices, g.Resumed)
	}
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("save the resources that pods use: %w", err)
	}
	return nil
}
