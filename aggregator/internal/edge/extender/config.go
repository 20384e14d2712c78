package extender

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/kube"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/scheduling"
)

// Config is the operator's choices. The zero value is shadow mode, in which the extender only records what it would refuse.
type Config struct {
	Enforce bool
	// Namespaces and Nodes narrow Enforce, unless they are nil.
	Namespaces []string
	Nodes      labels.Selector

	RefuseMayFail    bool
	RefuseNoExporter bool
	// Strategy is nil if only alignment counts in a score.
	Strategy *placement.Strategy
	// Binder is nil unless binding is on.
	Binder *kube.Cluster
	// Wake makes the schedulers try refused pods again. It may be nil.
	Wake func(context.Context) error
}

func (c *Config) enforcesForPod(pod *cluster.Pod) bool {
	inScope := c.Namespaces == nil || slices.Contains(c.Namespaces, pod.Namespace)
	return c.Enforce && inScope
}

// enforcesOnNode matches the labels that the call gives for a node. If those are nil, it matches the fleet's labels.
func (c *Config) enforcesOnNode(s *scheduling.Screening, name string, nodeLabels map[string]string) bool {
	if c.Nodes == nil {
		return true
	}
	node := s.Get(name)
	if nodeLabels == nil && node != nil {
		nodeLabels = node.Labels
	}
	return c.Nodes.Matches(labels.Set(nodeLabels))
}

// refuses reports whether a finding makes the extender refuse a node on which it enforces.
func (c *Config) refuses(found *placement.Finding) bool {
	switch found.Verdict {
	case reason.Fits:
		return false
	case reason.MayFail:
		return c.RefuseMayFail
	case reason.NoFit:
		return true
	default:
		return c.RefuseNoExporter
	}
}
