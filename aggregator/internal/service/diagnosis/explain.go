package diagnosis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/aggregator/internal/service/pending"
)

const (
	maxExplained = 50
	// maxFailures bounds how many stored pods are counted as omitted.
	maxFailures = 5000
)

// Target names a pod or a workload.
type Target struct {
	// Namespace is "default" if it is empty.
	Namespace string
	// Kind is "Pod" or a workload's kind, in any letter case. An empty Kind matches every kind.
	Kind string
	// Group is the kind's API group. An empty Group matches every group.
	Group string
	Name  string
}

// matches reports whether a pod of the target's namespace is the target, or belongs to it. workload is KIND/NAME.
func (t Target) matches(pod, workload string) bool { return t.is("Pod/"+pod) || t.is(workload) }

// is reports whether the target names an object of its namespace, which is given as KIND/NAME.
func (t Target) is(object string) bool {
	kind, name, _ := strings.Cut(object, "/")
	return name == t.Name && t.allowsKind(kind)
}

func (t Target) allowsKind(kind string) bool { return t.Kind == "" || strings.EqualFold(t.Kind, kind) }

// Explanation is what has become of one pod.
type Explanation struct {
	// Incident is the pod's stored incident, whose evidence has the advice. If the store has no incident of the pod,
	// Incident only describes the pod, and its ID is 0.
	Incident incidents.Incident
	State    cluster.PodState
	// NotCreated is set when the explanation is of a workload's next pod, which does not exist.
	NotCreated bool
	// Deleted is set when the cluster no longer has the pod.
	Deleted bool
	// Advice is the advice on a pod that has no stored incident. It is nil if no advice can be given.
	Advice *placement.Advice
	// InvalidSpec says why a waiting pod's spec was refused as input for advice.
	InvalidSpec error
	// GatedFor is nil unless Kueue gates the pod. It then takes the place of Advice.
	GatedFor *pending.Work
}

// Explanations is what has become of a pod, or of a workload and its pods.
type Explanations struct {
	// Workloads says why the target waits as a whole, if its pods do not tell that one by one.
	Workloads []*pending.Work
	Pods      []Explanation
	// Omitted counts the pods past the limit.
	Omitted int
	// LookupErr says why the workload's own object, or Kueue's Workload for it, could not be read.
	// It is nil if that object would add nothing to the explanations.
	LookupErr error
}

// Explain says why a pod, or the pods of a workload, have not started.
func (s *Service) Explain(ctx context.Context, target Target) (*Explanations, error) {
	target.Namespace = cmp.Or(target.Namespace, "default")
	if target.Name == "" {
		return nil, service.Mark(service.ErrInvalid, errors.New("name: missing; give that of a pod or a workload"))
	}
	err := cmp.Or(
		input.CheckText("namespace", target.Namespace),
		input.CheckText("kind", target.Kind),
		input.CheckText("name", target.Name),
		s.cluster.CheckSynced(),
	)
	if err != nil {
		return nil, err
	}
	found := s.findSubject(ctx, target)
	pods, err := s.findPods(ctx, target, found.Pods)
	if err != nil {
		return nil, err
	}
	result := &Explanations{Omitted: max(0, len(pods)-maxExplained)}
	result.Workloads, err = pending.New(s.cluster).Explain(ctx, found.Subject)
	if err != nil {
		return nil, err
	}
	if len(result.Workloads) == 0 {
		result.Pods, err = s.explainMissingPods(ctx, found.Object, pods)
		found.lookupErr = cmp.Or(found.lookupErr, err)
	}
	if len(result.Workloads)+len(result.Pods)+len(found.Pods) == 0 {
		if len(pods) == 0 {
			return nil, s.notFound(target, found.lookupErr)
		}
		result.LookupErr = found.lookupErr
	}
	if slices.ContainsFunc(found.Pods, func(p *cluster.Pod) bool { return p.GatedByKueue }) {
		result.LookupErr = s.cluster.WatchFault(kueueWorkloadKind)
	}
	advised := adviceByShape{}
	for _, pod := range pods[:len(pods)-result.Omitted] {
		explanation, err := s.explain(ctx, pod, result.Workloads, advised)
		if err != nil {
			return nil, err
		}
		result.Pods = append(result.Pods, explanation)
	}
	return result, nil
}

// notFound takes the error with which the search for a workload failed, or nil.
func (s *Service) notFound(target Target, lookupErr error) error {
	what := cmp.Or(strings.ToLower(target.Kind), "pod or workload")
	hint := NoPodsHint
	if !s.cluster.Watching() {
		hint = s.unwatchedHint
	}
	if lookupErr != nil {
		hint += ". A workload of that name could not be read: " + lookupErr.Error()
	}
	return service.Mark(service.ErrNotFound, fmt.Errorf("no %s %q is known in namespace %q: %s", what, target.Name, target.Namespace, hint))
}

func (s *Service) explain(ctx context.Context, pod knownPod, waiting []*pending.Work, advised adviceByShape) (Explanation, error) {
	e := Explanation{State: pod.state(), Deleted: pod.live == nil}
	if pod.stored != nil {
		withEvidence, err := s.store.Incident(ctx, pod.stored.ID)
		if err != nil {
			return e, service.Mark(service.ErrUnavailable, err)
		}
		// The incident may have been pruned since it was listed.
		e.Incident = *cmp.Or(withEvidence, pod.stored)
		return e, nil
	}

	e.Incident = incidents.Describe(pod.live)
	switch e.State {
	case cluster.PodUnscheduled:
		e.GatedFor = workThatGates(pod.live, waiting)
		if e.GatedFor != nil {
			return e, nil
		}
		var err error
		e.Advice, err = s.adviseWaiting(ctx, pod.live, advised)
		if errors.Is(err, service.ErrInvalid) {
			e.InvalidSpec = err
			return e, nil
		}
		return e, err
	case cluster.PodBound, cluster.PodRejected:
		now := s.cluster.Now()
		node := now.Get(pod.live.Node)
		if node != nil {
			_, e.Advice = advice.BeforeAdmission(ctx, node, now.StaleBefore, pod.live)
		}
	}
	return e, nil
}

// workThatGates returns the queued work for which Kueue gates a pod, or nil.
func workThatGates(p *cluster.Pod, waiting []*pending.Work) *pending.Work {
	if !p.GatedByKueue {
		return nil
	}
	isPod := func(other *cluster.Pod) bool { return other.Name == p.Name }
	for _, work := range waiting {
		if work.KueueWorkload != "" && slices.ContainsFunc(work.WaitingPods, isPod) {
			return work
		}
	}
	return nil
}

// podShape is equal for the pods of one workload that have the same spec.
type podShape struct {
	workload string
	spec     model.EncodedSpec
	// labels counts only for a fleet or a pod with rules that select by labels.
	labels string
}

// adviceByShape lets the waiting pods of one shape share their advice.
type adviceByShape map[podShape]*placement.Advice

func (s *Service) adviseWaiting(ctx context.Context, p *cluster.Pod, advised adviceByShape) (*placement.Advice, error) {
	shape := podShape{workload: p.Workload, spec: p.Spec}
	if len(model.SelectedLabels(p.PendingSpec)) > 0 || len(s.cluster.Fleet.Snapshot().TermsMaybeSelecting(p.Pod)) > 0 {
		shape.labels = labels.Set(p.Labels).String()
	}
	// A pod of a hold and a nominated pod each have a place of their own, so they share no advice.
	if p.HoldRef != nil || p.NominatedNode != "" {
		return advice.New(s.cluster).ForWaitingPod(ctx, p)
	}
	if advised[shape] != nil {
		return advised[shape], nil
	}
	own, err := advice.New(s.cluster).ForWaitingPod(ctx, p)
	advised[shape] = own
	return own, err
}
