package extender

import (
	"context"
	"encoding/json"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/scheduling"
)

// preempt answers the verb of that name. It keeps only the candidate nodes on which ending the victims would let the pod pass.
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
	// The scheduler sends whole Pods, or only their UIDs if it has nodeCacheCapable set.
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
	// The reply has no field for an error, so every candidate stays if the pod cannot be judged.
	screening, err := e.newScreening(pod)
	if err == nil {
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
		if !e.refuses(s.JudgeWithout(node, uids)) {
			continue
		}
		if e.enforcesForPod(pod) && e.enforcesOnNode(s, node, nil) {
			delete(candidates, node)
			enforced++
		} else {
			shadow++
		}
	}
	e.metrics.countRefusals("preempt", enforced, shadow)
}
