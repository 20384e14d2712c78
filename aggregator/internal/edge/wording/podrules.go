package wording

import (
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file has the sentences of the rules about other pods.

func podRuleCause(c reason.Cause) string {
	switch c := c.(type) {
	case rules.AntiAffinityConflict:
		domain := c.TopologyKey + "=" + c.Domain
		if c.OwnTerm {
			return fmt.Sprintf("its anti-affinity keeps it from pods such as %s, at %s", c.Pod, domain)
		}
		return fmt.Sprintf("the anti-affinity of pods such as %s, at %s, keeps it away", c.Pod, domain)
	case reason.ConflictsWithHeldPod:
		return "anti-affinity keeps it away from a pod that a hold keeps room for"
	case rules.AffinityNotMet:
		if c.NoneAnywhere {
			return fmt.Sprintf("its affinity needs a pod that matches %q on a node with the label %s, and there is none", c.Selector, c.TopologyKey)
		}
		return fmt.Sprintf("its affinity needs a pod that matches %q in the same %s", c.Selector, c.TopologyKey)
	case rules.NoTopologyKey:
		return "the node lacks the label " + c.Key + ", by which the pod is spread"
	case rules.SkewTooLarge:
		text := fmt.Sprintf("its spread constraint allows a skew of %d, and %s=%s has %s", c.MaxSkew, c.TopologyKey, c.Domain, counted(int(c.Pods), "selected pod"))
		if c.MinDomains > 0 {
			return fmt.Sprintf("%s while there are fewer than minDomains, %d", text, c.MinDomains)
		}
		return fmt.Sprintf("%s where the emptiest domain has %d", text, c.Lowest)
	}
	return ""
}

func podRuleDoubt(d reason.Doubt) string {
	switch d := d.(type) {
	case rules.DependsOnUncertainPod:
		return d.Rule + " depends on " + podThatMayCount(d)
	case rules.FirstReplicaDecides:
		return "its affinity keeps all replicas in the first one's " + d.TopologyKey + ", and the scheduler may choose one without room for all"
	case rules.KeptForNominee:
		return "the scheduler keeps room there for the nominated pod " + d.Pod
	}
	return ""
}

func podThatMayCount(d rules.DependsOnUncertainPod) string {
	switch {
	case d.Pod == "":
		return "pods that are nominated, or on labels that are not known"
	case d.Terminating:
		return d.Pod + ", which is terminating"
	case d.NotStarted:
		return d.Pod + ", which has yet to start"
	}
	return d.Pod + ", and on labels of pods or namespaces that are not known"
}
