package model

import (
	"errors"
	"slices"
	"strings"

	"github.com/k8stopologyawareschedwg/podfingerprint"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxUnaccounted is how many of a node's latest pods may be missing from a fingerprint. Every subset of them is tried.
const maxUnaccounted = 6

// NUMATotals is a NodeResourceTopology. It has the amounts on each NUMA node, but not the pods that use them.
type NUMATotals struct {
	// report is built from a synthetic snapshot with those amounts.
	report      *Report
	fingerprint *headroomv1.PodFingerprint
	// Watched is set when the totals come from a watched cluster. There, only a Node object adds a node to the fleet.
	Watched bool
}

// NewNUMATotals builds the totals from a synthetic snapshot, whose CPUs and devices have invented names.
func NewNUMATotals(s *headroomv1.NodeSnapshot, fingerprint *headroomv1.PodFingerprint) (*NUMATotals, error) {
	report, err := NewReport(s)
	if err == nil && report.kubelet == nil {
		err = errors.New("it describes no kubelet")
	}
	return &NUMATotals{report: report, fingerprint: fingerprint}, err
}

// Fingerprint returns the fingerprint of a set of pods, which are named as NAMESPACE/NAME.
func Fingerprint(pods []string) string {
	sum := podfingerprint.NewFingerprint(len(pods))
	for _, pod := range pods {
		namespace, name, _ := strings.Cut(pod, "/")
		_ = sum.Add(namespace, name) // It never fails.
	}
	return sum.Sign()
}

// fill sets a report's kubelet model, and lists in the report the bound pods that the totals account for.
// It returns a doubt if those pods cannot be determined.
func (t *NUMATotals) fill(r *Report, s Sources) []kubelet.Doubt {
	r.kubelet = t.report.kubelet
	r.object.Allocatable = t.report.object.Allocatable
	r.pods = slices.DeleteFunc(slices.Clone(s.BoundPods), (*Pod).HasEnded)
	if len(s.BoundPods) == 0 && !s.watched() {
		return nil
	}
	if t.fingerprint.GetValue() == "" {
		if slices.ContainsFunc(r.pods, func(p *Pod) bool { return p.Pending && r.kubelet.Grants(p.Shape) }) {
			return []kubelet.Doubt{kubelet.Unknown("a pod is starting, and the NodeResourceTopology has no fingerprint to tell if it counts that")}
		}
		return nil
	}
	counted := slices.Clone(r.pods)
	if t.fingerprint.GetMethod() == podfingerprint.MethodWithExclusiveResources {
		counted = slices.DeleteFunc(counted, func(p *Pod) bool { return !r.kubelet.Grants(p.Shape) })
	}
	missing, found := t.podsMissingFromFingerprint(counted)
	if !found {
		return []kubelet.Doubt{kubelet.Unknown("the fingerprint of the NodeResourceTopology is not that of the node's pods")}
	}
	r.pods = slices.DeleteFunc(r.pods, func(p *Pod) bool { return slices.Contains(missing, p) })
	return nil
}

// podsMissingFromFingerprint searches for the pods without which the others have the fingerprint. It reorders pods.
func (t *NUMATotals) podsMissingFromFingerprint(pods []*Pod) (_ []*Pod, found bool) {
	// Pending pods are the likeliest to be missing, so they come last.
	slices.SortStableFunc(pods, pendingLast)
	candidates := min(len(pods), maxUnaccounted)
	// Each bit of subset leaves out one pod, counting from the end.
	for subset := range 1 << candidates {
		var names []string
		var missing []*Pod
		for i, pod := range pods {
			fromEnd := len(pods) - 1 - i
			if fromEnd < candidates && subset&(1<<fromEnd) != 0 {
				missing = append(missing, pod)
			} else {
				names = append(names, pod.Name)
			}
		}
		if Fingerprint(names) == t.fingerprint.GetValue() {
			return missing, true
		}
	}
	return nil, false
}

func pendingLast(a, b *Pod) int {
	switch {
	case a.Pending == b.Pending:
		return 0
	case a.Pending:
		return 1
	default:
		return -1
	}
}
