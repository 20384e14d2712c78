package workload

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// AntiAffinityDomains says on which nodes the required anti-affinity of running pods may keep a pod from starting.
type AntiAffinityDomains struct {
	// byDomain names one such running pod for each topology domain.
	byDomain map[domain]string
	// topologyKeys has the key of each domain once.
	topologyKeys []string
}

// domain is the nodes that have one value of a label. The zero value is all nodes.
type domain struct{ key, value string }

// antiAffinityDomainsFor finds the running pods whose anti-affinity may select a pod.
func antiAffinityDomainsFor(view fleet.View, spec *headroomv1.PodSpec) AntiAffinityDomains {
	var r AntiAffinityDomains
	for node, running := range view.PodsWithAntiAffinity() {
		for i := range running.AntiAffinity {
			term := &running.AntiAffinity[i]
			value, labelled := node.Labels[term.TopologyKey]
			if (labelled || term.TopologyKey == "") && term.MaySelect(spec) {
				r.add(domain{term.TopologyKey, value}, running.Name)
			}
		}
	}
	return r
}

func (r *AntiAffinityDomains) add(where domain, pod string) {
	if r.byDomain == nil {
		r.byDomain = map[domain]string{}
	}
	if r.byDomain[where] == "" {
		r.byDomain[where] = pod
	}
	if !slices.Contains(r.topologyKeys, where.key) {
		r.topologyKeys = append(r.topologyKeys, where.key)
	}
}

// Any reports whether a running pod's anti-affinity may keep the pod off any node.
func (r AntiAffinityDomains) Any() bool { return len(r.byDomain) > 0 }

// Doubts returns a doubt for each of a node's topology domains that has such a running pod.
func (r AntiAffinityDomains) Doubts(nodeLabels map[string]string) []admission.Doubt {
	var doubts []admission.Doubt
	for _, key := range r.topologyKeys {
		value, labelled := nodeLabels[key]
		running := r.byDomain[domain{key, value}]
		if running != "" && (labelled || key == "") {
			doubts = append(doubts, antiAffinityDoubt(running))
		}
	}
	return doubts
}

func antiAffinityDoubt(other string) admission.Doubt {
	return NotEvaluated("the required anti-affinity of " + other + ", which may select this pod")
}
