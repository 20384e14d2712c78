package rules

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// InterPodAffinity doubts the nodes from which a running pod's required anti-affinity may keep the pod.
type InterPodAffinity struct{}

// PreFilter applies to a pod that the scheduler places, if any running pod's anti-affinity may select it.
func (InterPodAffinity) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	if namesNode(pod) {
		return nil
	}
	filter := &antiAffinityFilter{}
	for node, running := range cluster.PodsWithAntiAffinity() {
		for i := range running.AntiAffinity {
			term := &running.AntiAffinity[i]
			where, inDomain := domainOf(node.Labels, term.TopologyKey)
			if inDomain && term.MaySelect(pod.Spec) {
				filter.add(where, running.Name)
			}
		}
	}
	if filter.podByDomain == nil {
		return nil
	}
	return filter
}

// domain is the nodes that have one value of a label. The zero value is all nodes.
type domain struct{ key, value string }

// domainOf returns a node's domain for a topology key. A node that lacks the label is in none.
func domainOf(nodeLabels map[string]string, key string) (_ domain, found bool) {
	value, labelled := nodeLabels[key]
	return domain{key: key, value: value}, labelled || key == ""
}

type antiAffinityFilter struct {
	// podByDomain names, for each domain, one running pod whose anti-affinity may select the new pod.
	podByDomain map[domain]string
	// topologyKeys has the key of each of those domains once.
	topologyKeys []string
}

func (f *antiAffinityFilter) add(where domain, pod string) {
	if f.podByDomain == nil {
		f.podByDomain = map[domain]string{}
	}
	if f.podByDomain[where] == "" {
		f.podByDomain[where] = pod
	}
	if !slices.Contains(f.topologyKeys, where.key) {
		f.topologyKeys = append(f.topologyKeys, where.key)
	}
}

func (f *antiAffinityFilter) Filter(info NodeInfo) Result {
	var result Result
	for _, key := range f.topologyKeys {
		where, inDomain := domainOf(info.Node.Labels, key)
		running := f.podByDomain[where]
		if inDomain && running != "" {
			result.Doubts = append(result.Doubts, reason.AntiAffinityOf{Pod: running})
		}
	}
	return result
}

func (f *antiAffinityFilter) Suspects(nodes *index.Index) *index.NodeSet {
	suspects := nodes.EmptySet()
	for _, key := range f.topologyKeys {
		suspects.InPlaceUnion(nodes.WithLabel(key, func(value string, _ bool) bool {
			return f.podByDomain[domain{key: key, value: value}] != ""
		}))
	}
	return suspects
}
