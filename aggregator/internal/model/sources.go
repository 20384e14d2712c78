package model

import (
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// reportLag is how long an exporter may take to report a pod.
const reportLag = 3 * time.Second

// Sources is everything that exporters, the Kubernetes API, files and holds have told about one node.
// Its methods replace its slices and never change them, so a copy stays as it was.
type Sources struct {
	Report *Report
	// Generation is the store's number for the report. It is 0 for a capture.
	Generation int64
	// LastSeen is zero unless an exporter sent the report.
	LastSeen   time.Time
	NodeObject *Object
	// NUMATotals is used when no report describes the kubelet.
	NUMATotals *NUMATotals
	// BoundPods is the pods that the Kubernetes API has bound to the node, in the order in which it bound them.
	BoundPods []*Pod
	Places    []Place
	Grants    []*Grant
	// SliceDevices is the devices that the node's ResourceSlices list.
	SliceDevices class.Inventory
	// DeletedAt is when the Node object was deleted. It is zero again once the object is back.
	DeletedAt time.Time
}

// Exists reports whether the sources make the node a member of the fleet.
func (s Sources) Exists() bool {
	hasUnwatchedTotals := s.NUMATotals != nil && !s.NUMATotals.Watched
	return s.Report != nil || s.NodeObject != nil || hasUnwatchedTotals
}

// IsEmpty reports whether nothing at all is known about the node.
func (s Sources) IsEmpty() bool {
	listed := len(s.BoundPods) + len(s.SliceDevices) + len(s.Places) + len(s.Grants)
	return !s.Exists() && listed == 0 && s.NUMATotals == nil && !s.Deleted()
}

// watched reports whether the Kubernetes API lists all of the node's pods.
func (s Sources) watched() bool { return s.NodeObject != nil && s.NodeObject.Watched }

// Deleted reports whether the node's Node object was deleted lately. Its exporter is then ignored.
func (s Sources) Deleted() bool { return !s.DeletedAt.IsZero() }

// SetReport replaces the report. seen is zero for a capture.
func (s *Sources) SetReport(report *Report, generation int64, seen time.Time) {
	s.Report = report
	s.Generation = generation
	s.LastSeen = seen
	s.reconcilePods()
}

// DropReport forgets what an exporter reported. A capture stays.
func (s *Sources) DropReport() {
	if s.Generation > 0 {
		s.SetReport(nil, s.Generation, time.Time{})
	}
}

// Heartbeat notes that the exporter was heard with no change to report. It reports whether that let an ended pod be dropped.
func (s *Sources) Heartbeat(seen time.Time) (droppedPod bool) {
	s.LastSeen = seen
	return slices.ContainsFunc(s.BoundPods, (*Pod).HasEnded) && s.reconcilePods()
}

// SetPod adds or replaces a bound pod, as it was at a time. A pod that has ended
// is kept for as long as the report may not account for its end.
func (s *Sources) SetPod(pod Pod, at time.Time) {
	pod.endSeenAt = at
	s.BoundPods = slices.Clone(s.BoundPods)
	i := slices.IndexFunc(s.BoundPods, func(other *Pod) bool { return other.Name == pod.Name && other.UID == pod.UID })
	switch {
	case i < 0:
		// A pod that had ended when it was first seen is in the report, or left the report long ago.
		if pod.HasEnded() && !at.IsZero() {
			pod.Reported = true
		}
		s.BoundPods = append(s.BoundPods, &pod)
	case !s.BoundPods[i].HasEnded() || !pod.HasEnded():
		pod.Reported = s.BoundPods[i].Reported
		s.BoundPods[i] = &pod
	}
	s.reconcilePods()
}

// ForgetPod drops a bound pod, and says nothing about whether it still runs.
func (s *Sources) ForgetPod(pod *Pod) {
	s.BoundPods = slices.DeleteFunc(slices.Clone(s.BoundPods), pod.Is)
}

// reconcilePods marks the bound pods that the report lists, and drops those whose end the report accounts for.
func (s *Sources) reconcilePods() (droppedPod bool) {
	if len(s.BoundPods) == 0 {
		return false
	}
	var listed []*Pod
	if s.Report != nil {
		listed = s.Report.Pods
	}
	pairs := matchPods(s.BoundPods, listed)
	kept := make([]*Pod, 0, len(s.BoundPods))
	for i, pod := range s.BoundPods {
		inReport := pairs[i] >= 0
		switch {
		case inReport && !pod.Reported:
			reported := *pod
			reported.Reported = true
			kept = append(kept, &reported)
		case inReport || !pod.HasEnded() || s.mayHaveRunBetweenReports(pod):
			kept = append(kept, pod)
		}
	}
	droppedPod = len(kept) < len(s.BoundPods)
	s.BoundPods = kept
	return droppedPod
}

// mayHaveRunBetweenReports reports whether a pod ended that no report has listed, and the next report is still due.
// The kubelet may have placed other pods around such a pod.
func (s *Sources) mayHaveRunBetweenReports(pod *Pod) bool {
	if pod.Fate != Ended || pod.Reported || s.Report == nil {
		return false
	}
	if pod.endSeenAt.IsZero() {
		return true
	}
	return !s.LastSeen.IsZero() && s.LastSeen.Sub(pod.endSeenAt) < reportLag
}

// matchPods returns, for each pod, its index among the listed pods, or -1. If a report
// has no UIDs, the earlier of two pods with one name is taken to be the listed one.
func matchPods(pods, listed []*Pod) []int {
	if len(pods) == 0 {
		return nil
	}
	byName := make(map[string][]int, len(listed))
	for i, pod := range listed {
		byName[pod.Name] = append(byName[pod.Name], i)
	}
	pairs := make([]int, len(pods))
	for i, pod := range pods {
		pairs[i] = -1
		sameName := byName[pod.Name]
		at := slices.IndexFunc(sameName, func(j int) bool { return pod.Is(listed[j]) })
		if at < 0 {
			continue
		}
		if listed[sameName[at]].UID == "" && pod.HasEnded() && isReplaced(pod, pods[i+1:]) {
			continue
		}
		pairs[i] = sameName[at]
		byName[pod.Name] = slices.Delete(sameName, at, at+1)
	}
	return pairs
}

// isReplaced reports whether a later pod with the same name has been admitted.
func isReplaced(pod *Pod, later []*Pod) bool {
	return slices.ContainsFunc(later, func(other *Pod) bool { return other.Name == pod.Name && !other.Pending })
}
