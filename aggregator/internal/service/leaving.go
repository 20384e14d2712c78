package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// DeleteReportedNode takes a node that an exporter reported out of the fleet, on every replica.
func (s *Service) DeleteReportedNode(ctx context.Context, name string) (*headroomv1.DeleteNodeResponse, error) {
	if err := s.checkDeletable(name); err != nil {
		return nil, err
	}
	lastSeen, found, err := s.store.RetireNode(ctx, name, s.bounds())
	if err != nil {
		return nil, Mark(ErrUnavailable, err)
	}
	// The deletion is committed. If catchUp fails, the next round of Run reads it.
	_ = s.catchUp(ctx)
	if !found {
		return nil, noSuchNode(name)
	}
	response := &headroomv1.DeleteNodeResponse{Name: name}
	if silence := time.Since(lastSeen); silence < s.staleAfter {
		response.Warnings = []string{fmt.Sprintf(
			"the exporter of %s was heard %v ago; unless it has been stopped, the node comes back with its next report",
			name, max(0, silence).Round(time.Second))}
	}
	return response, nil
}

// checkDeletable refuses a node that something other than an exporter keeps in the fleet.
func (s *Service) checkDeletable(name string) error {
	if err := model.CheckName(name); err != nil {
		return Mark(ErrInvalid, err)
	}
	if s.store == nil {
		return Mark(ErrRefused, errors.New("only a server can delete a node, and this answer comes from one moment's files or cluster"))
	}
	if err := s.checkSynced(); err != nil {
		return err
	}
	sources := s.Fleet.Sources(name)
	if sources.NodeObject != nil && sources.NodeObject.Watched {
		return Mark(ErrRefused, fmt.Errorf("the watched cluster has the Node %s, and the node leaves when that is deleted: kubectl delete node %[1]s", name))
	}
	captured := sources.Report != nil && sources.Generation == 0
	sources.Report = nil
	if captured || sources.Exists() {
		return Mark(ErrRefused, fmt.Errorf("the node %s comes from the server's --from files or samples; restart the server without it", name))
	}
	return s.checkStore()
}

// silentNodes takes the nodes that have been silent for ForgetAfter out of the fleet. It belongs to one leader.
type silentNodes struct {
	service *Service
	log     *slog.Logger
	// noticed has when this leader first found each node to be overdue, by the monotonic clock.
	noticed map[string]time.Time
}

// forgetSilentNodes returns the leader's task that takes silent nodes out of the fleet.
func (s *Service) forgetSilentNodes(log *slog.Logger) func(context.Context) {
	return func(ctx context.Context) {
		silent := &silentNodes{service: s, log: log}
		repeat(ctx, log, "forget silent nodes", s.staleAfter/6, silent.forget)
	}
}

// forget gives an overdue node another staleAfter in which to report. After a
// long outage, or when the clock has jumped forward, healthy nodes are overdue too.
func (n *silentNodes) forget(ctx context.Context) error {
	s := n.service
	earlier := n.noticed
	n.noticed = map[string]time.Time{}
	now := s.Now()
	if now.Partial != nil || now.Lost != "" || s.StoreFault() != nil {
		return nil
	}
	cutoff := time.Now().Add(-max(s.ForgetAfter, s.staleAfter))
	var leaving []string
	for node := range now.From("") {
		if node.NodeObject != nil || !node.StaleAt(cutoff) {
			continue
		}
		noticed, known := earlier[node.Name]
		switch {
		case !known:
			n.noticed[node.Name] = time.Now()
		case time.Since(noticed) < s.staleAfter:
			n.noticed[node.Name] = noticed
		default:
			n.log.Info("forgetting a silent node until its exporter reports", "node", node.Name, "last_seen", node.LastSeen)
			leaving = append(leaving, node.Name)
		}
	}
	if len(leaving) == 0 {
		return nil
	}
	return s.store.RetireSilentNodes(ctx, leaving, cutoff, s.bounds())
}
