package main

import (
	"github.com/spf13/cobra"

	"github.com/headroom/headroom/aggregator"
)

// extenderFlags say how the aggregator answers kube-scheduler.
type extenderFlags struct {
	config     aggregator.ExtenderConfig
	mode       choice
	mayFail    choice
	noExporter choice
	strategy   choice
}

func (f *extenderFlags) register(cmd *cobra.Command) {
	f.mode = choice{options: []string{"shadow", "enforce"}, value: "shadow"}
	f.mode.register(cmd, "extender-mode", "",
		"whether the scheduler extender only records the nodes that it would refuse, or refuses them, as a `mode`")
	f.mayFail = choice{options: []string{"pass", "refuse"}, value: "pass"}
	f.mayFail.register(cmd, "extender-may-fail", "", "the scheduler extender's `answer` for a node whose kubelet may reject the pod (MAY_FAIL)")
	f.noExporter = f.mayFail
	f.noExporter.register(cmd, "extender-no-exporter", "", "the scheduler extender's `answer` for a node without an exporter")
	f.strategy = choice{options: []string{"none", "pack", "spread"}, value: "none"}
	f.strategy.register(cmd, "extender-strategy", "", "placement `strategy` that the scheduler extender scores nodes by, in addition to NUMA alignment")
	flags := cmd.Flags()
	flags.StringSliceVar(&f.config.Namespaces, "extender-namespaces", nil,
		"with --extender-mode enforce, enforce only for the pods of these `namespaces`, separated by commas")
	flags.StringVar(&f.config.NodeSelector, "extender-nodes", "",
		"with --extender-mode enforce, enforce only on the nodes that match this label `selector`")
	flags.BoolVar(&f.config.Bind, "extender-bind", false, "let the scheduler extender bind pods, after it has checked the node again and taken a hold")
	flags.StringVar(&f.config.WakeObject, "extender-wake", "",
		"update the CSIStorageCapacity `NAMESPACE/NAME` when a pod that the extender refused would now fit, "+
			"so that the scheduler tries that pod again")
}

func (f *extenderFlags) chosen() aggregator.ExtenderConfig {
	config := f.config
	config.Enforce = f.mode.value == "enforce"
	config.Strategy = strategies[f.strategy.value]
	config.RefuseMayFail = f.mayFail.value == "refuse"
	config.RefuseNoExporter = f.noExporter.value == "refuse"
	return config
}
