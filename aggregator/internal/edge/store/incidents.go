package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// storable makes a pod's unchecked text fit a column and its index. It leaves any valid KIND/NAME unchanged.
// Without it, Postgres could refuse a write, which would then be retried for ever.
func storable(text string) string {
	return fmt.Sprintf("%.320s", strings.ReplaceAll(text, "\x00", "?"))
}

// SaveIncidents stores only the first incident of each kind for a pod, so every aggregator may save the same incidents.
func (s *Store) SaveIncidents(ctx context.Context, unsaved []*incidents.Unsaved) error {
	var batch pgx.Batch
	for _, in := range unsaved {
		summary, evidence, err := encodeIncident(in)
		if err != nil {
			return fmt.Errorf("save incidents: %w", err)
		}
		batch.Queue(`INSERT INTO incidents (kind, time, namespace, pod, uid, workload, node, summary, evidence)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, coalesce($9, ''::bytea)) ON CONFLICT (uid, kind) DO NOTHING`,
			string(in.Kind), in.Time, storable(in.Namespace), storable(in.Pod), storable(in.UID),
			storable(in.Workload), storable(in.Node), summary, evidence)
	}
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("save incidents: %w", err)
	}
	return nil
}

// encodeIncident splits an incident into two Incident messages, so that a list need not read the large evidence.
func encodeIncident(in *incidents.Unsaved) (summary, evidence []byte, _ error) {
	summary, err := proto.Marshal(message.Incident(&in.Incident))
	if err != nil {
		return nil, nil, err
	}
	evidence, err = proto.Marshal(message.IncidentEvidence(in))
	return summary, evidence, err
}

// scanIncident reads an id, a summary, and evidence that may be NULL.
func scanIncident(row pgx.CollectableRow) (*incidents.Incident, error) {
	var id int64
	var encodedSummary, evidence []byte
	if err := row.Scan(&id, &encodedSummary, &evidence); err != nil {
		return nil, err
	}
	summary := &headroomv1.Incident{}
	if err := proto.Unmarshal(encodedSummary, summary); err != nil {
		return nil, err
	}
	incident := message.ParseIncident(summary)
	incident.ID = id
	incident.EncodedEvidence = evidence
	return &incident, nil
}

func (s *Store) queryIncidents(ctx context.Context, query string, args ...any) ([]*incidents.Incident, error) {
	rows, _ := s.pool.Query(ctx, query, args...) // CollectRows returns the query's error.
	found, err := pgx.CollectRows(rows, scanIncident)
	if err != nil {
		return nil, fmt.Errorf("read incidents: %w", err)
	}
	return found, nil
}

// Incident returns an incident with its evidence, or nil if there is none with that id.
func (s *Store) Incident(ctx context.Context, id int64) (*incidents.Incident, error) {
	found, err := s.queryIncidents(ctx, `SELECT id, summary, evidence FROM incidents WHERE id = $1`, id)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// Incidents returns up to limit incidents whose id is less than below, the newest first, without their evidence.
func (s *Store) Incidents(ctx context.Context, filter incidents.Filter, below int64, limit int) ([]*incidents.Incident, error) {
	return s.queryIncidents(ctx, `SELECT id, summary, NULL::bytea FROM incidents
		WHERE id < $1 AND $2 IN ('', kind) AND $3 IN ('', namespace) AND $4 IN ('', node) ORDER BY id DESC LIMIT $5`,
		below, string(filter.Kind), filter.Namespace, filter.Node, limit)
}

// Failures returns the newest incidents of rejected and unscheduled pods, without their evidence.
// name is the name of the pod or of its workload.
func (s *Store) Failures(ctx context.Context, namespace, name string, limit int) ([]*incidents.Incident, error) {
	return s.queryIncidents(ctx, `SELECT id, summary, NULL::bytea FROM incidents
		WHERE namespace = $1 AND (pod = $2 OR split_part(workload, '/', 2) = $2) AND kind IN ('rejection', 'unscheduled')
		ORDER BY id DESC LIMIT $3`, namespace, name, limit)
}
