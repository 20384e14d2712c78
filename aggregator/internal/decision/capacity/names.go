package capacity

import (
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// CurrentResources returns the resources for which the fleet, as it is now, can have a series.
func CurrentResources(fleet cache.Snapshot) map[string]bool {
	resources := map[string]bool{amount.CPU: true, amount.Memory: true, amount.Pods: true, Nodes: true}
	for _, c := range fleet.Classes() {
		resources[ResourceOf(c)] = true
	}
	for node := range fleet.From("") {
		for _, total := range node.Setting.Totals {
			if amount.IsNative(total.Resource) {
				resources[total.Resource] = true
			}
		}
	}
	return resources
}

// CurrentGroups returns the groups that a scope has, as the fleet is now. labels are the server's group labels.
func CurrentGroups(fleet cache.Snapshot, scope string, labels []string) map[string]bool {
	groups := map[string]bool{}
	if scope == ScopeNamespace {
		for node := range fleet.From("") {
			for _, pod := range node.Pods {
				if !pod.Held {
					groups[namespaceOf(pod.Name)] = true
				}
			}
		}
		return groups
	}
	groupsOf := (&Rollup{Labels: labels}).groupFinder(fleet)
	for node := range fleet.From("") {
		for _, g := range groupsOf(network.Member{Name: node.Name, Labels: node.Labels, Switches: node.Switches}) {
			if g.scope == scope {
				groups[g.name] = true
			}
		}
	}
	return groups
}
