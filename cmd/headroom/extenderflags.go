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
	f.mode.register(cmd, "extender-mode", "", "whether the scheduler extender only records its refusals; `mode`")
	f.mayFail = choice{options: []string{"pass", "refuse"}, value: "pass"}
	f.mayFail.register(cmd, "extender-may-fail", "", "the extender's `answer` for a node whose verdict is MAY_FAIL")
	f.noExporter = f.mayFail
	f.noExporter.register(cmd, "extender-no-exporter", "", "the extender's `answer` for a node without an exporter")
	f.strategy = choice{options: []string{"none", "pack", "spread"}, value: "none"}
	f.strategy.register(cmd, "extender-strategy", "", "`strategy` that counts in the extender's scores beside alignment")
	flags := cmd.Flags()
	flags.StringSliceVar(&f.config.Namespaces, "extender-namespaces", nil, "enforce only in these `namespaces`, separated by commas")
	flags.StringVar(&f.config.NodeSelector, "extender-nodes", "", "enforce only on the nodes that match this label `selector`")
	flags.BoolVar(&f.config.Bind, "extender-bind", false, "bind pods for the scheduler, after checking again and taking a hold")
	flags.StringVar(&f.config.WakeObject, "extender-wake", "",
		"change the CSIStorageCapacity `NAMESPACE/NAME` when a refused pod would pass, so that the scheduler tries that pod again")
}

func (f *extenderFlags) chosen() aggregator.ExtenderConfig {
	config := f.config
	config.Enforce = f.mode.value == "enforce"
	config.Strategy = strategies[f.strategy.value]
	config.RefuseMayFail = f.mayFail.value == "refuse"
	config.RefuseNoExporter = f.noExporter.value == "refuse"
	return config
}
