package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	maxExplained = 50
	// maxFailures bounds how many stored pods are counted as omitted.
	maxFailures = 5000
)

// subject is one pod to explain, from the cluster, the store or both.
type subject struct {
	live   *Pod
	stored *headroomv1.Incident
}

func (s subject) state() headroomv1.PodState {
	switch {
	case s.live != nil:
		return s.live.state()
	case s.stored.GetNode() == "":
		return headroomv1.PodState_POD_STATE_UNSCHEDULED
	}
	return headroomv1.PodState_POD_STATE_REJECTED
}

func (s subject) rank() int {
	switch state := s.state(); {
	case state == headroomv1.PodState_POD_STATE_ADMITTED:
		return 3
	case s.live == nil:
		return 2
	case state == headroomv1.PodState_POD_STATE_REJECTED:
		return 1
	}
	return 0
}

// Explain says why a pod, or those of a workload, have not started.
func (s *Service) Explain(ctx context.Context, request *headroomv1.ExplainRequest) (*headroomv1.ExplainResponse, error) {
	namespace := cmp.Or(request.GetNamespace(), "default")
	kind := request.GetKind()
	name := request.GetName()
	if name == "" {
		return nil, Mark(ErrInvalid, errors.New("name: missing; give that of a pod or a workload"))
	}
	if err := cmp.Or(checkText("namespace", namespace), checkText("kind", kind), checkText("name", name), s.checkSynced()); err != nil {
		return nil, err
	}
	subjects, err := s.subjects(ctx, namespace, kind, name)
	if err != nil {
		return nil, err
	}
	if len(subjects) == 0 {
		what := "pod or workload"
		if kind != "" {
			what = strings.ToLower(kind)
		}
		hint := "none has pods there, and no rejection of one is stored"
		if !s.Watching() && s.store != nil {
			hint = "the aggregator watches no cluster; start it with --kubeconfig"
		}
		return nil, Mark(ErrNotFound, fmt.Errorf("no %s %q is known in namespace %q: %s", what, name, namespace, hint))
	}
	response := &headroomv1.ExplainResponse{Omitted: int32(max(0, len(subjects)-maxExplained))}
	type alike struct {
		workload string
		demand   model.EncodedSpec
	}
	advised := map[alike]*headroomv1.Advice{}
	for _, one := range subjects[:min(len(subjects), maxExplained)] {
		e, err := s.explain(ctx, one, func(p *Pod) (_ *headroomv1.Advice, err error) {
			// A DaemonSet's pods differ in their nodes, and a hold's in their places.
			key := alike{p.Workload, p.ResourceSpec}
			if advised[key] == nil || p.HoldRef != nil || len(p.Spec.GetNodeAffinity()) > 0 {
				advised[key], err = s.adviseWaiting(ctx, p)
			}
			return advised[key], err
		})
		if err != nil {
			return nil, err
		}
		response.Pods = append(response.Pods, e)
	}
	return response, nil
}

func (s *Service) subjects(ctx context.Context, namespace, kind, name string) (subjects []subject, _ error) {
	matches := func(pod, workload string) bool {
		ownKind, ownName, _ := strings.Cut(workload, "/")
		return pod == name && (kind == "" || strings.EqualFold(kind, "Pod")) || ownName == name && (kind == "" || strings.EqualFold(kind, ownKind))
	}
	s.pods.mu.RLock()
	for _, p := range s.pods.byName {
		if p.Namespace == namespace && matches(p.BareName, p.Workload) {
			subjects = append(subjects, subject{live: p})
		}
	}
	s.pods.mu.RUnlock()
	slices.SortFunc(subjects, func(a, b subject) int { return cmp.Compare(a.live.Name, b.live.Name) })
	if err := s.checkStore(); err != nil {
		return nil, err
	}
	if s.store != nil {
		stored, err := s.store.Failures(ctx, namespace, name, maxFailures)
		if err != nil {
			return nil, Mark(ErrUnavailable, err)
		}
		live := len(subjects)
		for _, in := range stored {
			if at := slices.IndexFunc(subjects[:live], func(s subject) bool { return s.live.ObjectUID == in.GetUid() }); at >= 0 {
				subjects[at].stored = in
			} else if matches(in.GetPod(), in.GetWorkload()) {
				subjects = append(subjects, subject{stored: in})
			}
		}
	}
	slices.SortStableFunc(subjects, func(a, b subject) int { return a.rank() - b.rank() })
	return subjects, nil
}

func (s *Service) explain(ctx context.Context, one subject, adviseWaiting func(*Pod) (*headroomv1.Advice, error)) (*headroomv1.PodExplanation, error) {
	in := one.stored
	if in == nil {
		in = newIncident(headroomv1.IncidentKind_INCIDENT_KIND_UNSPECIFIED, one.live)
		in.Time = nil
	}
	e := &headroomv1.PodExplanation{
		Namespace: in.GetNamespace(),
		Pod:       in.GetPod(),
		Workload:  in.GetWorkload(),
		State:     one.state(),
		Deleted:   one.live == nil,
		Node:      in.GetNode(),
		Reason:    in.GetReason(),
		Message:   in.GetMessage(),
		Incident:  in.GetId(),
		Time:      in.GetTime(),
	}
	switch {
	case one.stored != nil:
		whole, err := s.store.Incident(ctx, in.GetId())
		if err != nil {
			return nil, Mark(ErrUnavailable, err)
		}
		e.Advice = whole.GetAdvice()
	case e.GetState() == headroomv1.PodState_POD_STATE_UNSCHEDULED:
		var err error
		e.Advice, err = adviseWaiting(one.live)
		if errors.Is(err, ErrInvalid) {
			e.Summary = "No advice can be given on it: " + err.Error() + "."
			return e, nil
		} else if err != nil {
			return nil, err
		}
	case e.GetState() != headroomv1.PodState_POD_STATE_ADMITTED:
		if now := s.Now(); now.Get(e.GetNode()) != nil {
			_, e.Advice = adviseBefore(ctx, &prediction{now.Get(e.GetNode()), now.StaleBefore}, one.live, kubeletsRequest(one.live))
		}
	}
	e.Summary = placement.Summarize(e, in.GetPredicted() != headroomv1.Verdict_VERDICT_UNSPECIFIED)
	return e, nil
}

// adviseWaiting keeps a pod that has a place in a hold to that place, as the extender does.
func (s *Service) adviseWaiting(ctx context.Context, p *Pod) (*headroomv1.Advice, error) {
	now := s.Now()
	request := &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{p.Spec}, Options: &headroomv1.PlacementOptions{}}
	now.Snapshot = unheld(now.Snapshot, bindPrefix+p.ObjectUID)
	places, lost := splitLost(now, openMembers(now.Snapshot, p.Pod), p.Spec)
	if len(places) == 0 {
		now.Snapshot = withoutPlace(now.Snapshot, lost)
	}
	var freed []model.Place
	for _, place := range places {
		if node := place.Member().Node; !slices.Contains(request.GetOptions().GetCandidates(), node) {
			request.Options.Candidates = append(request.Options.Candidates, node)
			freed = append(freed, place)
		}
	}
	now.Snapshot = now.WithoutPlaces(request.GetOptions().GetCandidates(), func(p model.Place) bool { return slices.Contains(freed, p) })
	advice, err := s.adviseOn(ctx, now, request)
	switch {
	case err != nil:
	case len(places) > 0:
		advice.Warnings = append(advice.Warnings, fmt.Sprintf("hold %s keeps its place, so no other node was considered", places[0].ID))
	case len(lost) > 0:
		advice.Warnings = append(advice.Warnings, fmt.Sprintf("hold %s has lost its place on %s, so it is scheduled as any other pod", lost[0].ID, lost[0].Member().Node))
	case p.HoldRef != nil:
		advice.Warnings = append(advice.Warnings, fmt.Sprintf("no active hold %.253q has a place for it, so it is scheduled as any other pod", p.HoldRef.Hold))
	}
	return advice, err
}

// ListIncidents returns a page of incidents.
func (s *Service) ListIncidents(ctx context.Context, request *headroomv1.ListIncidentsRequest) (*headroomv1.ListIncidentsResponse, error) {
	if err := cmp.Or(checkText("namespace", request.GetNamespace()), checkText("node", request.GetNode())); err != nil {
		return nil, err
	}
	incidents, next, err := storedPage(s, request, (*headroomv1.Incident).GetId,
		func(below int64, limit int) ([]*headroomv1.Incident, error) {
			return s.store.Incidents(ctx, request, below, limit)
		})
	return &headroomv1.ListIncidentsResponse{Incidents: incidents, NextPageToken: next}, err
}

// GetIncident returns one with its evidence.
func (s *Service) GetIncident(ctx context.Context, id int64) (*headroomv1.Incident, error) {
	if s.store == nil {
		return nil, errNoHolds
	}
	if err := s.checkStore(); err != nil {
		return nil, err
	}
	incident, err := s.store.Incident(ctx, id)
	if incident == nil {
		return nil, cmp.Or(Mark(ErrUnavailable, err), Mark(ErrNotFound, fmt.Errorf("there is no incident %d", id)))
	}
	return incident, nil
}

// Diagnose also answers before the cluster has been read, which is when it is most needed.
func (s *Service) Diagnose() *headroomv1.DiagnoseResponse {
	now := s.Now()
	response := &headroomv1.DiagnoseResponse{Problems: s.feedProblems()}
	if err := s.StoreFault(); err != nil {
		response.Problems = append(response.Problems, &headroomv1.Problem{
			Kind:    headroomv1.ProblemKind_PROBLEM_KIND_DATABASE,
			Message: err.Error(),
			Fix:     "start Postgres, or check --database-url; the aggregator reconnects by itself",
		})
	}
	response.Problems = append(response.Problems, s.writeProblems()...)
	now.Watching = now.Watching && now.Partial == nil
	response.Nodes = int32(now.Len())
	response.Problems = slices.Concat(response.Problems, lostPlaceProblems(now), placement.Diagnose(now))
	return response
}
