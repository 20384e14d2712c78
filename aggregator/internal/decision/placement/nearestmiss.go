package placement

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// These constants bound the search for a nearest miss. The verdict does not depend on that search, so it must stay cheap.
const (
	missNodes     = 5
	missResidents = 48
	missCuts      = 4
	// A try counts once for each of the pod's containers.
	missTries = 4000
	// Up to linearSteps sizes are tried one by one, since a smaller one can fail
	// where a larger fits, as an odd number of CPUs does under full-pcpus-only.
	linearSteps = 256
)

// closeness ranks a node that refused the pod by the share that it has of the amount that the pod lacks there.
func closeness(o *evaluation) float64 {
	r := o.Refusals[0]
	share := 1.0 // Every amount is there, only not in the right shape.
	if r.Resource != "" {
		share = float64(r.Have) / float64(r.Need)
	}
	switch {
	case !r.Permanent:
		return share
	case r.Resource != "":
		return share - 1
	}
	return -2
}

// nearestMiss looks on the closest nodes for a change after which the pod was seen to fit.
func (p *planner) nearestMiss(ctx context.Context, pod *podInfo, all *refusals) (*headroomv1.NearestMiss, error) {
	if _, missing := missingResource(p.fleet, pod); missing {
		return nil, nil // No node comes close.
	}
	var closest []*evaluation
	for _, name := range all.closest() {
		if node := p.fleet.Get(name); node != nil {
			if o := p.evaluate(name, node, pod); o.Verdict == noFit {
				closest = append(closest, o)
			}
		}
	}
	slices.SortFunc(closest, func(a, b *evaluation) int {
		return cmp.Or(cmp.Compare(closeness(b), closeness(a)), cmp.Compare(a.Name, b.Name))
	})
	var fallback *headroomv1.NearestMiss
	for _, o := range closest[:min(len(closest), missNodes)] {
		search := &missSearch{planner: p, ctx: ctx, refused: o, pod: pod}
		miss := &headroomv1.NearestMiss{Node: o.Name, Smaller: search.smaller(), PodsToFree: search.podsToFree()}
		miss.Message = describeMiss(o.Refusals[0], miss, len(p.allPods) > 1 || pod.Count > 1 || pod.Spec.GetEveryNode())
		if len(miss.GetSmaller())+len(miss.GetPodsToFree()) > 0 {
			if search.ignoredUnevaluated || len(pod.unevaluated) > 0 {
				miss.Message += ", if what was not evaluated allows it"
			}
			return miss, nil
		}
		fallback = cmp.Or(fallback, miss)
	}
	return fallback, ctx.Err()
}

func describeMiss(refusal kubelet.Refusal, miss *headroomv1.NearestMiss, severalPods bool) string {
	var cuts, ways []string
	for _, s := range miss.GetSmaller() {
		cuts = append(cuts, fmt.Sprintf("%s at %s, not %s, in container %s", s.GetResource(), s.GetFits(), s.GetAsked(), s.GetContainer()))
	}
	if len(cuts) > 0 {
		ways = append(ways, "with "+strings.Join(cuts, " and "))
	}
	if pods := miss.GetPodsToFree(); len(pods) > 0 {
		ways = append(ways, "without "+strings.Join(pods, " and "))
	}
	if len(ways) == 0 {
		return refusal.Message(miss.GetNode())
	}
	subject := "It"
	if severalPods {
		subject = "One more pod"
	}
	return refusal.Message(miss.GetNode()) + ". " + subject + " would fit " + strings.Join(ways, ", or ")
}

// missSearch tries changes on one node.
type missSearch struct {
	*planner
	ctx     context.Context
	refused *evaluation
	pod     *podInfo
	tries   int
	// ignoredUnevaluated is set once a change was taken to fit although a rule or a workload was not evaluated.
	ignoredUnevaluated bool
}

func (m *missSearch) spent() bool { return m.tries >= missTries || m.ctx.Err() != nil }

// try answers MAY_FAIL once the search has run out.
func (m *missSearch) try(s *candidateNode, pod *podInfo) nodefit.Decision {
	m.tries += len(pod.Containers)
	if m.spent() {
		return nodefit.Decision{Decision: kubelet.Decision{Verdict: mayFail}}
	}
	d := s.filter(pod, m.clusterResources, kubelet.Options{})
	if slices.ContainsFunc(d.Doubts, func(d kubelet.Doubt) bool { return d.Cause == headroomv1.DoubtCause_DOUBT_CAUSE_SEARCH_BUDGET }) {
		m.tries = missTries
	}
	if d.Verdict == mayFail && !slices.ContainsFunc(d.Doubts, isAboutRoom) {
		d.Verdict = fits
		m.ignoredUnevaluated = true
	}
	return d
}

// isAboutRoom reports whether a doubt could change with what the pod requests.
func isAboutRoom(doubt kubelet.Doubt) bool {
	return !workload.IsUnevaluated(doubt.Cause)
}

// smaller cuts one request after another until the pod fits, or returns nil.
func (m *missSearch) smaller() []*headroomv1.SmallerRequest {
	pod := m.pod
	d := m.refused.Decision
	for range missCuts {
		pod = m.cut(pod, d.Refusals[0].Resource)
		if pod == nil {
			return nil
		}
		d = m.try(m.refused.candidateNode, pod)
		if d.Verdict != noFit {
			break
		}
	}
	if d.Verdict != fits {
		return nil
	}
	var cuts []*headroomv1.SmallerRequest
	for i, c := range pod.Containers {
		for _, name := range pod.Resources() {
			if pod.Requested(i, name) != m.pod.Requested(i, name) {
				cuts = append(cuts, &headroomv1.SmallerRequest{
					Container: c.Name,
					Resource:  name,
					Asked:     amount.Format(name, m.pod.Requested(i, name)),
					Fits:      amount.Format(name, pod.Requested(i, name)),
				})
			}
		}
	}
	return cuts
}

// cut lowers one container's request for the short resource, or for any when
// none is named, just until the pod fits or lacks something else.
func (m *missSearch) cut(pod *podInfo, short string) *podInfo {
	for _, name := range pod.Resources() {
		if short != "" && name != short {
			continue
		}
		for i := range pod.Containers {
			asked := pod.Requested(i, name)
			step := stepOf(name, asked)
			clears := func(steps int) bool {
				if m.spent() {
					return false
				}
				d := m.try(m.refused.candidateNode, pod.withRequest(i, name, int64(steps)*step))
				return d.Verdict == fits || short != "" && d.Verdict == noFit && !slices.Contains([]string{"", short}, d.Refusals[0].Resource)
			}
			if steps := largest(int((asked-1)/step), clears); steps > 0 {
				return pod.withRequest(i, name, int64(steps)*step)
			}
		}
	}
	return nil
}

// largest returns the largest of 1 to most that passes, or 0.
func largest(most int, passes func(int) bool) int {
	if most > linearSteps {
		most = min(most, sort.Search(most, func(i int) bool { return !passes(i + 1) })+1)
	}
	for n := most; n > max(0, most-linearSteps); n-- {
		if passes(n) {
			return n
		}
	}
	return 0
}

// stepOf returns the step by which a request is lowered, so that whole CPUs and whole huge pages stay whole.
func stepOf(name string, asked int64) int64 {
	size, isPages := strings.CutPrefix(name, "hugepages-")
	switch {
	case isPages:
		if page, err := amount.Parse(map[string]string{name: size}); err == nil && page[name] > 0 {
			return page[name]
		}
	case (name == amount.CPU || amount.IsClass(name)) && asked%amount.PerCPU == 0:
		return amount.PerCPU
	case name == amount.Memory || name == amount.Storage:
		return 1 << 20
	}
	return 1
}

// podsToFree returns one pod without which the pod fits, or else a few.
func (m *missSearch) podsToFree() []string {
	o := m.refused
	refusal := m.refused.Refusals[0]
	if refusal.Permanent || len(o.Assumed) > 0 {
		return nil
	}
	without := o.Node.WithoutPods()
	m.tries = 0
	frees := func(gone ...*model.Pod) bool {
		return m.try(m.newCandidate(o.Name, without(gone)), m.pod).Verdict == fits
	}

	// The heaviest pods have the most of the resource that is short, and then of the other resources that the new pod requests.
	weight := func(p *model.Pod) (w float64) {
		for _, held := range p.Requests {
			for _, ask := range m.pod.Shape.Requests() {
				if share := float64(held.Amount) / float64(ask.Amount); held.Resource == ask.Resource && ask.Resource == refusal.Resource {
					w += 1000 * share
				} else if held.Resource == ask.Resource {
					w += share
				}
			}
		}
		return w
	}
	residents := slices.SortedFunc(slices.Values(o.Node.Pods), func(a, b *model.Pod) int {
		return cmp.Or(cmp.Compare(weight(b), weight(a)), cmp.Compare(a.Name, b.Name))
	})
	residents = slices.DeleteFunc(residents, func(p *model.Pod) bool { return p.Held })
	residents = residents[:min(len(residents), missResidents)]
	for _, one := range slices.Backward(residents) {
		if frees(one) {
			return []string{one.Name}
		}
	}
	for n := 2; n <= len(residents); n++ {
		if gone := residents[:n]; frees(gone...) {
			for i := n - 2; i >= 0; i-- {
				if fewer := slices.Delete(slices.Clone(gone), i, i+1); frees(fewer...) {
					gone = fewer
				}
			}
			names := make([]string, len(gone))
			for i, p := range gone {
				names[i] = p.Name
			}
			return names
		}
	}
	return nil
}
