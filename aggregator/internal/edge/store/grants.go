package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/model"
)

const selectGrants = `SELECT hold_serial, member, node, pod, pod_uid, pod_node, ended_at IS NOT NULL, devices FROM grants`

// scanGrant fails on devices that it cannot read, since to leave them out would hand them to another pod.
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

// SaveGrants stores new grants, and ends those that are marked as ended. Every
// aggregator saves the grants that it sees, so the first for each place counts.
func (s *Store) SaveGrants(ctx context.Context, grants []*model.Grant) error {
	var batch pgx.Batch
	for _, g := range grants {
		if g.Ended {
			batch.Queue(`UPDATE grants SET changed = DEFAULT, ended_at = now()
				WHERE hold_serial = $1 AND member = $2 AND ended_at IS NULL`, g.Serial, g.Index)
			continue
		}
		devices, err := json.Marshal(encodeDevices(g.Devices))
		if err != nil {
			return err
		}
		batch.Queue(`INSERT INTO grants (hold_serial, member, node, pod, pod_uid, pod_node, devices)
			VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
			g.Serial, g.Index, g.Node, storable(g.Pod.Name), storable(g.Pod.UID), storable(g.PodNode), devices)
	}
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("save the resources that pods use: %w", err)
	}
	return nil
}
