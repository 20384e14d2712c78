// Package pending finds the work that waits to start, and says why it waits.
//
//	pending.go        the questions and their answers
//	cause.go          the causes, and how advice gives one
//	items.go          which pods, Workloads and suspended objects are one piece of work
//	workloadindex.go  which of Kueue's Workloads a pod or an object has
//	explain.go        the cause of one piece of work
//	work.go           its age and its demand
//	kueuequery.go     the query for one of Kueue's Workloads
//	advisor.go        advice that like queries share
//	summary.go        the sums for metrics and history
//	record.go         the samples that history keeps
package pending

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/aggregator/internal/service/work"
)

// Service is safe for concurrent use.
type Service struct{ cluster *cluster.Cluster }

// New returns a service that answers from a cluster.
func New(c *cluster.Cluster) *Service { return &Service{cluster: c} }

// Work is the pods of one workload that wait for one cause. The pods need not exist yet.
type Work struct {
	Namespace string
	// Name is KIND/NAME.
	Name string
	// KueueWorkload is empty unless Kueue has a Workload for the work. Of several, it is the oldest.
	KueueWorkload string
	// Since is zero if it is unknown when the work began to wait.
	Since  time.Time
	Pods   int
	Demand capacity.Demand
	// Workload has the specs of the pods.
	Workload workload.Workload
	// WaitingPods has those of the pods that exist.
	WaitingPods []*cluster.Pod
	// StatusMessage is what Kueue or the scheduler last said.
	StatusMessage string
	Answer
}

// List is all work that waits.
type List struct {
	// Work is in order of cause, and then of age with the oldest first.
	Work []*Work
	// Watching is set when the work comes from a cluster, whose suspended workloads are known only through Kueue.
	Watching bool
	// PodsUnknown is set when no cluster is watched and no pod was given.
	PodsUnknown bool
	// UnlistedWorkloads counts the Workloads that wait by their ClusterQueues' status, and that the files lack.
	UnlistedWorkloads int
	// WatchFault says why the cluster's pods or Workloads are missing or out of date. It is nil while they are current.
	WatchFault error
}

// Complete reports whether the list has all pods and Workloads that wait.
func (l *List) Complete() bool {
	return !l.PodsUnknown && l.UnlistedWorkloads == 0 && l.WatchFault == nil
}

// List returns the work that waits in a namespace. The empty namespace stands for all.
func (s *Service) List(ctx context.Context, namespace string) (*List, error) {
	if err := cmp.Or(input.CheckText("namespace", namespace), s.cluster.CheckSynced()); err != nil {
		return nil, err
	}
	now := s.cluster.Now()
	suspended, err := s.cluster.SuspendedWorkloads(ctx, namespace)
	if err != nil {
		return nil, err
	}
	items := slices.DeleteFunc(s.findItems(now.Objects, namespace, suspended), func(it *item) bool { return !it.waits() })
	list := &List{
		Watching:          now.Watching,
		PodsUnknown:       !s.cluster.KnowsPods(),
		UnlistedWorkloads: unlistedWorkloads(now.Objects),
		WatchFault:        cmp.Or(now.Lost, s.cluster.WatchFault(new(kueue.Workload).Kind())),
	}
	list.Work, err = work.Bounded(ctx, func(ctx context.Context) ([]*Work, error) { return newAdvisor(s.cluster, now).explainAll(ctx, items) })
	if err != nil {
		return nil, err
	}
	return list, nil
}

func unlistedWorkloads(objects *kubeobject.Store) int {
	if objects.Coverage(new(kueue.Workload).Kind()) != kubeobject.FromFiles {
		return 0
	}
	unlisted := 0
	for queue := range kubeobject.List[*kueue.ClusterQueue](objects, "") {
		unlisted += queue.Status.PendingWorkloads
	}
	for w := range kubeobject.List[*kueue.Workload](objects, "") {
		if w.IsPending() {
			unlisted--
		}
	}
	return max(0, unlisted)
}

// Subject is a pod or a workload that a user has named, as far as the cluster has it.
type Subject struct {
	Namespace string
	// Object is nil for a pod, and for a workload whose own object is not known.
	Object    *cluster.Workload
	Workloads []*kueue.Workload
	Pods      []*cluster.Pod
}

// Explain returns the subject's work as List does, if that work is suspended or queued, or if its pods do not all fit together.
// Unlike List, it also explains an admitted Workload of which no pod waits or runs, as after kubelets have rejected its pods.
func (s *Service) Explain(ctx context.Context, subject Subject) ([]*Work, error) {
	now := s.cluster.Now()
	var suspended []*cluster.Workload
	if subject.Object != nil && subject.Object.Suspended {
		suspended = append(suspended, subject.Object)
	}
	items := subject.ownItems(s.findItems(now.Objects, subject.Namespace, suspended))
	explained, err := work.Bounded(ctx, func(ctx context.Context) ([]*Work, error) { return newAdvisor(s.cluster, now).explainAll(ctx, items) })
	isToldByPods := func(w *Work) bool {
		isPlainPods := w.KueueWorkload == "" && w.Cause != Suspended && len(w.WaitingPods) > 0
		return isPlainPods && !w.FailsOnlyTogether
	}
	return slices.DeleteFunc(explained, isToldByPods), err
}

// ownItems returns those of a namespace's items that are the subject's, and that have not started in full.
func (s Subject) ownItems(items []*item) []*item {
	isOwn := map[string]bool{}
	for _, pod := range s.Pods {
		isOwn["Pod/"+pod.BareName] = true
	}
	for _, w := range s.Workloads {
		isOwn[w.Kind()+"/"+w.Name] = true
	}
	// The object's selectors can find pods that nothing links to its Workload.
	subjectHasStarted := slices.ContainsFunc(s.Pods, hasStarted)
	var own []*item
	for _, it := range items {
		hasOwnPod := slices.ContainsFunc(it.waiting, func(pod *cluster.Pod) bool { return isOwn["Pod/"+pod.BareName] })
		hasOwnWorkload := it.queued != nil && isOwn[it.queued.Kind()+"/"+it.queued.Name]
		lacksPods := !it.hasStarted && !subjectHasStarted
		if it.object != nil || hasOwnPod || hasOwnWorkload && (it.waits() || lacksPods) {
			own = append(own, it)
		}
	}
	return own
}
