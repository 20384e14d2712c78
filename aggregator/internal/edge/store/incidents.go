package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func kindName(kind headroomv1.IncidentKind) string {
	if kind == headroomv1.IncidentKind_INCIDENT_KIND_UNSPECIFIED {
		return ""
	}
	return strings.ToLower(strings.TrimPrefix(kind.String(), "INCIDENT_KIND_"))
}

// storable makes a pod's unchecked text fit a column and its index. It leaves any valid KIND/NAME unchanged.
// Without it, Postgres could refuse a write, which would then be retried for ever.
func storable(text string) string {
	return fmt.Sprintf("%.320s", strings.ReplaceAll(text, "\x00", "?"))
}

// SaveIncidents stores only the first incident of each kind for a pod, so every aggregator may save the same incidents.
func (s *Store) SaveIncidents(ctx context.Context, incidents []*headroomv1.Incident) error {
	var batch pgx.Batch
	for _, in := range incidents {
		summary, errSummary := proto.Marshal(&headroomv1.Incident{
			Kind:      in.GetKind(),
			Time:      in.GetTime(),
			Namespace: in.GetNamespace(),
			Pod:       in.GetPod(),
			Uid:       in.GetUid(),
			Workload:  in.GetWorkload(),
			Node:      in.GetNode(),
			Reason:    in.GetReason(),
			Message:   in.GetMessage(),
			Predicted: in.GetPredicted(),
			Basis:     in.GetBasis(),
		})
		evidence, err := proto.Marshal(&headroomv1.Incident{Request: in.GetRequest(), Advice: in.GetAdvice(), NodeState: in.GetNodeState()})
		err = errors.Join(errSummary, err)
		if err != nil {
			return fmt.Errorf("save incidents: %w", err)
		}
		batch.Queue(`INSERT INTO incidents (kind, time, namespace, pod, uid, workload, node, summary, evidence)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, coalesce($9, ''::bytea)) ON CONFLICT (uid, kind) DO NOTHING`,
			kindName(in.GetKind()), in.GetTime().AsTime(), storable(in.GetNamespace()), storable(in.GetPod()), storable(in.GetUid()),
			storable(in.GetWorkload()), storable(in.GetNode()), summary, evidence)
	}
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("save incidents: %w", err)
	}
	return nil
}

func (s *Store) incidents(ctx context.Context, query string, args ...any) ([]*headroomv1.Incident, error) {
	rows, _ := s.pool.Query(ctx, query, args...) // CollectRows returns the query's error.
	incidents, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*headroomv1.Incident, error) {
		in := &headroomv1.Incident{}
		var encoded []byte
		if err := row.Scan(&in.Id, &encoded); err != nil {
			return nil, err
		}
		return in, proto.UnmarshalOptions{Merge: true}.Unmarshal(encoded, in)
	})
	if err != nil {
		return nil, fmt.Errorf("read incidents: %w", err)
	}
	return incidents, nil
}

// Incident returns an incident with its evidence, or nil if there is none with that id.
func (s *Store) Incident(ctx context.Context, id int64) (*headroomv1.Incident, error) {
	found, err := s.incidents(ctx, `SELECT id, summary || evidence FROM incidents WHERE id = $1`, id)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// Incidents returns up to limit incidents whose id is less than below, the newest first, without their evidence.
func (s *Store) Incidents(ctx context.Context, filter *headroomv1.ListIncidentsRequest, below int64, limit int) ([]*headroomv1.Incident, error) {
	return s.incidents(ctx, `SELECT id, summary FROM incidents
		WHERE id < $1 AND $2 IN ('', kind) AND $3 IN ('', namespace) AND $4 IN ('', node) ORDER BY id DESC LIMIT $5`,
		below, kindName(filter.GetKind()), filter.GetNamespace(), filter.GetNode(), limit)
}

// Failures returns the newest incidents of rejected and unscheduled pods, without their evidence.
// name is the name of the pod or of its workload.
func (s *Store) Failures(ctx context.Context, namespace, name string, limit int) ([]*headroomv1.Incident, error) {
	return s.incidents(ctx, `SELECT id, summary FROM incidents
		WHERE namespace = $1 AND (pod = $2 OR split_part(workload, '/', 2) = $2) AND kind IN ('rejection', 'unscheduled')
		ORDER BY id DESC LIMIT $3`, namespace, name, limit)
}
