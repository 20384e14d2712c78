package model

import (
	"errors"
	"slices"
	"strings"

	"github.com/k8stopologyawareschedwg/podfingerprint"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxUnaccounted is how many of a node's latest pods a fingerprint is tried without.
const maxUnaccounted = 6

// NUMATotals is a NodeResourceTopology: amounts on each NUMA node, without their owners.
type NUMATotals struct {
	// report is of a made-up snapshot with those amounts.
	report      *Report
	fingerprint *headroomv1.PodFingerprint
	// Watched is set when it comes from the cluster, whose Nodes alone make the fleet.
	Watched bool
}

// NewNUMATotals takes a snapshot whose CPUs and devices have made-up names.
func NewNUMATotals(s *headroomv1.NodeSnapshot, fingerprint *headroomv1.PodFingerprint) (*NUMATotals, error) {
	report, err := NewReport(s)
	if err == nil && report.kubelet == nil {
		err = errors.New("it describes no kubelet")
	}
	return &NUMATotals{report: report, fingerprint: fingerprint}, err
}

// Fingerprint returns that of some pods, named as NAMESPACE/NAME.
func Fingerprint(pods []string) string {
	sum := podfingerprint.NewFingerprint(len(pods))
	for _, pod := range pods {
		namespace, name, _ := strings.Cut(pod, "/")
		_ = sum.Add(namespace, name) // It never fails.
	}
	return sum.Sign()
}

// fill gives a report the model, and the bound pods that the amounts account for.
func (t *NUMATotals) fill(r *Report, s Sources) []kubelet.Doubt {
	r.kubelet = t.report.kubelet
	r.object.Allocatable = t.report.object.Allocatable
	r.pods = slices.DeleteFunc(slices.Clone(s.BoundPods), (*Pod).HasEnded)
	counts := func(p *Pod) bool {
		return t.fingerprint.GetMethod() != podfingerprint.MethodWithExclusiveResources || r.kubelet.Grants(p.Shape)
	}
	switch {
	case len(s.BoundPods) == 0 && (s.NodeObject == nil || !s.NodeObject.Watched):
		return nil
	case t.fingerprint.GetValue() == "":
		if slices.ContainsFunc(r.pods, func(p *Pod) bool { return p.Pending && r.kubelet.Grants(p.Shape) }) {
			return []kubelet.Doubt{kubelet.Unknown("a pod is starting, and the NodeResourceTopology has no fingerprint to tell if it counts that")}
		}
		return nil
	}
	counted := slices.DeleteFunc(slices.Clone(r.pods), func(p *Pod) bool { return !counts(p) })
	// The likeliest to be missing come last.
	slices.SortStableFunc(counted, func(a, b *Pod) int { return rankOf(a.Pending) - rankOf(b.Pending) })
	open := min(len(counted), maxUnaccounted)
	for without := range 1 << open {
		var names []string
		var missing []*Pod
		for i, pod := range counted {
			if fromEnd := len(counted) - 1 - i; fromEnd < open && without>>fromEnd&1 == 1 {
				missing = append(missing, pod)
			} else {
				names = append(names, pod.Name)
			}
		}
		if Fingerprint(names) == t.fingerprint.GetValue() {
			r.pods = slices.DeleteFunc(r.pods, func(p *Pod) bool { return slices.Contains(missing, p) })
			return nil
		}
	}
	return []kubelet.Doubt{kubelet.Unknown("the fingerprint of the NodeResourceTopology is not that of the node's pods")}
}

func rankOf(set bool) int {
	if set {
		return 1
	}
	return 0
}
