package cluster

import (
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
)

// BudgetsKind is the Kind of the watch that brings disruption budgets.
const BudgetsKind = "PodDisruptionBudgets"

// budgets has the disruption budgets by namespace and name.
type budgets struct {
	mu     sync.Mutex
	byName map[string]map[string]*whatif.Budget
}

// SetBudget sets or, with nil, removes a disruption budget.
func (c *Cluster) SetBudget(namespace, name string, budget *whatif.Budget) {
	b := &c.budgets
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byName[namespace] == nil {
		b.byName[namespace] = map[string]*whatif.Budget{}
	}
	b.byName[namespace][name] = budget
	if budget == nil {
		delete(b.byName[namespace], name)
	}
	if len(b.byName[namespace]) == 0 {
		delete(b.byName, namespace)
	}
}

// Budgets returns a function that finds the disruption budgets of a pod as they stand now, and whether there are any.
func (c *Cluster) Budgets() (func(pod string) []*whatif.Budget, bool) {
	all := map[string][]*whatif.Budget{}
	c.budgets.mu.Lock()
	defer c.budgets.mu.Unlock()
	for namespace, own := range c.budgets.byName {
		for _, budget := range own {
			all[namespace] = append(all[namespace], budget)
		}
	}
	return func(name string) (covering []*whatif.Budget) {
		namespace, _, _ := strings.Cut(name, "/")
		for _, budget := range all[namespace] {
			pod := c.Pod(name)
			if pod == nil || budget.Selector.Matches(labels.Set(pod.Labels)) {
				covering = append(covering, budget)
			}
		}
		return covering
	}, len(all) > 0
}
