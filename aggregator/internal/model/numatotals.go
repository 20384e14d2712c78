package model

import (
	"slices"
	"strings"

	"github.com/k8stopologyawareschedwg/podfingerprint"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// maxUnaccounted is how many of a node's latest pods may be missing from a fingerprint. Every subset of them is tried.
const maxUnaccounted = 6

// NUMATotals is a NodeResourceTopology. It has the amounts on each NUMA node, but not the pods that use them.
type NUMATotals struct {
	// Report is made up from those amounts, so its CPUs and devices have invented names. It has a kubelet.
	Report *Report
	// Fingerprint is zero if the object has none.
	Fingerprint PodFingerprint
	// Watched is set when the totals come from a watched cluster. There, only a Node object adds a node to the fleet.
	Watched bool
}

// PodFingerprint is a hash of the pods that a NodeResourceTopology accounts for.
type PodFingerprint struct {
	Value string
	// Method says whether the hash covers all pods, or only those with exclusive resources.
	Method string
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
func (t *NUMATotals) fill(r *Report, s Sources) []reason.Doubt {
	r.Kubelet = t.Report.Kubelet
	r.Object.Allocatable = t.Report.Object.Allocatable
	r.Pods = slices.DeleteFunc(slices.Clone(s.BoundPods), (*Pod).HasEnded)
	if len(s.BoundPods) == 0 && !s.watched() {
		return nil
	}
	if t.Fingerprint.Value == "" {
		if slices.ContainsFunc(r.Pods, func(p *Pod) bool { return p.Pending && r.Kubelet.Grants(p.Shape) }) {
			return []reason.Doubt{reason.FingerprintMissing{}}
		}
		return nil
	}
	counted := slices.Clone(r.Pods)
	if t.Fingerprint.Method == podfingerprint.MethodWithExclusiveResources {
		counted = slices.DeleteFunc(counted, func(p *Pod) bool { return !r.Kubelet.Grants(p.Shape) })
	}
	missing, found := t.podsMissingFromFingerprint(counted)
	if !found {
		return []reason.Doubt{reason.FingerprintMismatch{}}
	}
	r.Pods = slices.DeleteFunc(r.Pods, func(p *Pod) bool { return slices.Contains(missing, p) })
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
		if Fingerprint(names) == t.Fingerprint.Value {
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
