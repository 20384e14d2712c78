package placement

import (
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// RefuseBesideHeldPods changes the finding of each node on which the pod would conflict with a held pod by required
// anti-affinity. The scheduler does not know of held pods, and would later refuse them their places.
func (c *ExtenderCheck) RefuseBesideHeldPods(f Fleet, names []string, findings []*Finding) {
	if f.HoldCount() == 0 {
		return
	}
	pod, err := workload.New(c.spec)
	if err != nil {
		return // The scheduler applies the rules that Headroom cannot read.
	}
	filters := rules.AntiAffinityOfHeldPods(f.cluster(), pod)
	if !filters.Counts() {
		return
	}
	repelled := &Finding{Verdict: reason.NoFit, Refusal: reason.Refusal{Cause: reason.ConflictsWithHeldPod{}, Permanent: true}}
	for i, name := range names {
		number := f.Number(name)
		if number != index.NoNumber && filters.CountedAt(number).Verdict == reason.NoFit {
			findings[i] = repelled
		}
	}
}
