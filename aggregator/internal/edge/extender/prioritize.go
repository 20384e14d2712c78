package extender

import (
	"context"
	"encoding/json"
	"math"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/scheduling"
)

// A node on which the pod surely fits scores at least leastFitScore, and so ranks before all other nodes.
const (
	mayFailScore    = 1
	noExporterScore = 2
	leastFitScore   = 4
)

// prioritize answers the verb of that name. For a pod that it does not enforce for, it gives every node the same score,
// which leaves the scheduler's choice unchanged.
func (e *Extender) prioritize(ctx context.Context, body []byte) ([]byte, error) {
	args, err := decodeArgs(body)
	if err != nil {
		return nil, err
	}
	scores := make(extenderv1.HostPriorityList, len(args.names))
	for i, name := range args.names {
		scores[i].Host = name
	}
	screening, err := e.newScreening(args.pod)
	if err != nil || !e.enforcesForPod(args.pod) {
		return json.Marshal(scores)
	}
	findings, err := screening.Judge(ctx, args.names, placement.WithAlignment)
	if err != nil {
		return nil, err
	}
	var notEnforced []int
	best := extenderv1.MinExtenderPriority
	for i, found := range findings {
		if !e.enforcesOnNode(screening, args.names[i], args.labelsOf(i)) {
			notEnforced = append(notEnforced, i)
			continue
		}
		scores[i].Score = e.score(screening, args.names[i], found)
		best = max(best, scores[i].Score)
	}
	// A low score would drive pods from the nodes on which the extender does not enforce.
	for _, i := range notEnforced {
		scores[i].Score = max(best, leastFitScore)
	}
	return json.Marshal(scores)
}

// score turns a finding into a score within the range that the scheduler allows.
func (e *Extender) score(s *scheduling.Screening, node string, found *placement.Finding) int64 {
	switch {
	case found.Verdict == reason.NoFit || found.Stale():
		return extenderv1.MinExtenderPriority
	case found.Verdict == reason.MayFail:
		return mayFailScore
	case found.Verdict != reason.Fits:
		return noExporterScore
	}
	nodeScore := found.Alignment
	if e.Strategy != nil {
		nodeScore = (nodeScore + s.Strategy(s.Fleet, node, *e.Strategy)) / 2
	}
	const fitRange = float64(extenderv1.MaxExtenderPriority - leastFitScore)
	return leastFitScore + int64(math.Round(nodeScore/placement.FullScore*fitRange))
}
