package diagnosis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	maxExplained = 50
	// maxFailures bounds how many stored pods are counted as omitted.
	maxFailures = 5000
)

// subject is one pod to explain, from the cluster, the store or both.
type subject struct {
	live   *cluster.Pod
	stored *headroomv1.Incident
}

func (s subject) State() headroomv1.PodState {
	switch {
	case s.live != nil:
		return s.live.State()
	case s.stored.GetNode() == "":
		return headroomv1.PodState_POD_STATE_UNSCHEDULED
	}
	return headroomv1.PodState_POD_STATE_REJECTED
}

// rank orders the subjects, with the pods that still wait first.
func (s subject) rank() int {
	switch state := s.State(); {
	case state == headroomv1.PodState_POD_STATE_ADMITTED:
		return 3
	case s.live == nil:
		return 2
	case state == headroomv1.PodState_POD_STATE_REJECTED:
		return 1
	}
	return 0
}

// Explain says why a pod, or the pods of a workload, have not started.
func (s *Service) Explain(ctx context.Context, request *headroomv1.ExplainRequest) (*headroomv1.ExplainResponse, error) {
	namespace := cmp.Or(request.GetNamespace(), "default")
	kind := request.GetKind()
	name := request.GetName()
	if name == "" {
		return nil, service.Mark(service.ErrInvalid, errors.New("name: missing; give that of a pod or a workload"))
	}
	if err := cmp.Or(input.CheckText("namespace", namespace), input.CheckText("kind", kind), input.CheckText("name", name), s.cluster.CheckSynced()); err != nil {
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
		hint := NoPodsHint
		if !s.cluster.Watching() {
			hint = s.unwatchedHint
		}
		return nil, service.Mark(service.ErrNotFound, fmt.Errorf("no %s %q is known in namespace %q: %s", what, name, namespace, hint))
	}
	response := &headroomv1.ExplainResponse{Omitted: int32(max(0, len(subjects)-maxExplained))}
	type alike struct {
		workload string
		demand   model.EncodedSpec
	}
	advised := map[alike]*headroomv1.Advice{}
	for _, one := range subjects[:min(len(subjects), maxExplained)] {
		e, err := s.explain(ctx, one, func(p *cluster.Pod) (_ *headroomv1.Advice, err error) {
			// A DaemonSet's pods differ in their nodes, and a hold's in their places.
			key := alike{workload: p.Workload, demand: p.ResourceSpec}
			if advised[key] == nil || p.HoldRef != nil || len(p.Spec.GetNodeAffinity()) > 0 {
				advised[key], err = advice.New(s.cluster).ForWaitingPod(ctx, p)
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

// subjects returns the cluster's pods and the stored incidents that a name matches, in the order of rank.
func (s *Service) subjects(ctx context.Context, namespace, kind, name string) ([]subject, error) {
	matches := func(pod, workload string) bool {
		workloadKind, workloadName, _ := strings.Cut(workload, "/")
		isPod := pod == name && (kind == "" || strings.EqualFold(kind, "Pod"))
		isWorkload := workloadName == name && (kind == "" || strings.EqualFold(kind, workloadKind))
		return isPod || isWorkload
	}
	live := s.cluster.PodsWhere(func(p *cluster.Pod) bool { return p.Namespace == namespace && matches(p.BareName, p.Workload) })
	slices.SortFunc(live, func(a, b *cluster.Pod) int { return cmp.Compare(a.Name, b.Name) })
	var subjects []subject
	for _, p := range live {
		subjects = append(subjects, subject{live: p})
	}
	if err := s.health.CheckStore(); err != nil {
		return nil, err
	}
	stored, err := s.store.Failures(ctx, namespace, name, maxFailures)
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	for _, incident := range stored {
		at := slices.IndexFunc(live, func(p *cluster.Pod) bool { return p.ObjectUID == incident.GetUid() })
		if at >= 0 {
			subjects[at].stored = incident
		} else if matches(incident.GetPod(), incident.GetWorkload()) {
			subjects = append(subjects, subject{stored: incident})
		}
	}
	slices.SortStableFunc(subjects, func(a, b subject) int { return a.rank() - b.rank() })
	return subjects, nil
}

func (s *Service) explain(ctx context.Context, one subject, adviseWaiting func(*cluster.Pod) (*headroomv1.Advice, error)) (*headroomv1.PodExplanation, error) {
	in := one.stored
	if in == nil {
		in = &headroomv1.Incident{
			Namespace: one.live.Namespace,
			Pod:       one.live.BareName,
			Workload:  one.live.Workload,
			Node:      one.live.Node,
			Reason:    one.live.Reason,
			Message:   one.live.Message,
		}
	}
	e := &headroomv1.PodExplanation{
		Namespace: in.GetNamespace(),
		Pod:       in.GetPod(),
		Workload:  in.GetWorkload(),
		State:     one.State(),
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
			return nil, service.Mark(service.ErrUnavailable, err)
		}
		e.Advice = whole.GetAdvice()
	case e.GetState() == headroomv1.PodState_POD_STATE_UNSCHEDULED:
		var err error
		e.Advice, err = adviseWaiting(one.live)
		if errors.Is(err, service.ErrInvalid) {
			e.Summary = "No advice can be given on it: " + err.Error() + "."
			return e, nil
		}
		if err != nil {
			return nil, err
		}
	case e.GetState() != headroomv1.PodState_POD_STATE_ADMITTED:
		now := s.cluster.Now()
		if node := now.Get(e.GetNode()); node != nil {
			_, e.Advice = advice.BeforeAdmission(ctx, node, now.StaleBefore, one.live)
		}
	}
	e.Summary = placement.Summarize(e, in.GetPredicted() != headroomv1.Verdict_VERDICT_UNSPECIFIED)
	return e, nil
}
