package extender

import (
	"context"
	"encoding/json"
	"math"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/scheduling"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A sure fit scores from leastFitScore up, and so ranks before the rest.
const (
	mayFailScore    = 1
	noExporterScore = 2
	leastFitScore   = 4
)

// prioritize gives every node the same score where it does not enforce, which changes no choice.
func (e *Extender) prioritize(ctx context.Context, body []byte) ([]byte, error) {
	o, err := decodeOffer(body)
	if err != nil {
		return nil, err
	}
	scores := make(extenderv1.HostPriorityList, len(o.names))
	for i, name := range o.names {
		scores[i].Host = name
	}
	screening, err := e.screen(o.pod)
	if err != nil || !e.enforcesOn(o.pod) {
		return json.Marshal(scores)
	}
	findings, err := screening.Judge(ctx, o.names)
	var outside []int
	best := extenderv1.MinExtenderPriority
	for i, found := range findings {
		if !e.enforcesAt(screening, o.names[i], o.labelsOf(i)) {
			outside = append(outside, i)
			continue
		}
		scores[i].Score = e.score(screening, o.names[i], found)
		best = max(best, scores[i].Score)
	}
	// A low score would drive pods from the nodes that were to be left alone.
	for _, i := range outside {
		scores[i].Score = max(best, leastFitScore)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(scores)
}

func (e *Extender) score(s *scheduling.Screening, node string, found *placement.Finding) int64 {
	switch {
	case found.Verdict == noFit || found.Stale:
		return extenderv1.MinExtenderPriority
	case found.Verdict == mayFail:
		return mayFailScore
	case found.Verdict != fits:
		return noExporterScore
	}
	merit := found.Alignment
	if e.Strategy != headroomv1.Strategy_STRATEGY_UNSPECIFIED {
		merit = (merit + s.Strategy(s.Fleet, node, e.Strategy)) / 2
	}
	return leastFitScore + int64(math.Round(merit/placement.FullScore*float64(extenderv1.MaxExtenderPriority-leastFitScore)))
}

func (e *Extender) preempt(_ context.Context, body []byte) ([]byte, error) {
	var call struct {
		Pod               json.RawMessage
		NodeNameToVictims map[string]struct {
			Pods             []struct{ Metadata extenderv1.MetaPod }
			NumPDBViolations int64
		}
		NodeNameToMetaVictims map[string]struct {
			Pods             []extenderv1.MetaPod
			NumPDBViolations int64
		}
	}
	if err := json.Unmarshal(body, &call); err != nil {
		return nil, err
	}
	pod, err := decodePod(call.Pod)
	if err != nil {
		return nil, err
	}
	candidates := map[string]*extenderv1.MetaVictims{}
	for node, victims := range call.NodeNameToVictims {
		candidates[node] = &extenderv1.MetaVictims{NumPDBViolations: victims.NumPDBViolations}
		for _, victim := range victims.Pods {
			candidates[node].Pods = append(candidates[node].Pods, &victim.Metadata)
		}
	}
	for node, victims := range call.NodeNameToMetaVictims {
		candidates[node] = &extenderv1.MetaVictims{NumPDBViolations: victims.NumPDBViolations}
		for _, victim := range victims.Pods {
			candidates[node].Pods = append(candidates[node].Pods, &victim)
		}
	}
	// The reply has no way to tell of an error, so without a judgment all stay.
	if screening, err := e.screen(pod); err == nil {
		e.dropUselessCandidates(screening, pod, candidates)
	}
	return json.Marshal(extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: candidates})
}

// dropUselessCandidates removes the nodes on which the pod would still be refused once the victims had ended.
func (e *Extender) dropUselessCandidates(s *scheduling.Screening, pod *cluster.Pod, candidates map[string]*extenderv1.MetaVictims) {
	enforced := 0
	shadow := 0
	for node, victims := range candidates {
		var uids []string
		for _, victim := range victims.Pods {
			uids = append(uids, victim.UID)
		}
		switch {
		case !e.refuses(s.JudgeWithout(node, uids)):
		case e.enforcesOn(pod) && e.enforcesAt(s, node, nil):
			delete(candidates, node)
			enforced++
		default:
			shadow++
		}
	}
	e.countRefusals("preempt", enforced, shadow)
}
