package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/cmd/headroom/internal/load"
	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

type replayFlags struct {
	nodes      string
	pods       string
	since      string
	until      string
	strategies []string
}

func replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Compare placement strategies by replaying a trace of pods",
		Long: `Place a trace's pods one by one on nodes that start empty, once for each strategy,
and compare the results. A pod that fits on no node is skipped. If the trace has
creation and deletion times, each pod leaves at its deletion time. Nothing in the
cluster is changed.

With one strategy, -o json also gives every placement.`,
		Example: `  headroom replay --nodes nodes.csv --pods pods.csv
  headroom replay --nodes nodes.csv --pods pods.csv --strategy least-fragmentation -o json
  headroom replay --since "7d ago"`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	names := slices.Sorted(maps.Keys(strategies))
	flags.StringVar(&f.nodes, "nodes", "",
		"CSV `file` of the trace's nodes, with the columns sn, cpu_milli, memory_mib, gpu and model; - for standard input")
	flags.StringVar(&f.pods, "pods", "", "CSV `file` of the trace's pods, with the columns name, cpu_milli, memory_mib, num_gpu and gpu_milli, "+
		"and optionally gpu_spec, creation_time and deletion_time; - for standard input")
	flags.StringSliceVar(&f.strategies, "strategy", nil, "`strategy` to replay: "+oneOf(names)+"; repeatable (default all)")
	completeFlag(cmd, "strategy", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
	timeVar(cmd, &f.since, "since", "replay the aggregator's own history from this `time`, in place of --nodes and --pods")
	timeVar(cmd, &f.until, "until", "with --since, the `time` at which the replayed history ends (default now)")
	newServerQuery(cmd, func(q *query, _ []string) error { return f.run(cmd, q) })
	return cmd
}

func (f *replayFlags) run(cmd *cobra.Command, q *query) error {
	chosen, err := f.chosen()
	if err != nil {
		return cli.BadInput(err)
	}
	trace, notes, err := f.trace(cmd, q)
	if err != nil {
		return err
	}
	// A replay has a small heap and makes much garbage. Collecting less often costs some memory and saves a fifth of the time.
	cli.PreferGCPercent(300)
	answer, err := trace.Replay(cmd.Context(), chosen, progressBar(cmd.ErrOrStderr()))
	if err != nil {
		return err
	}
	answer.Warnings = slices.Concat(notes, answer.GetWarnings())
	return q.print(cmd, answer, func(s render.Style) string { return s.Replay(answer) })
}

func (f *replayFlags) chosen() (chosen []headroomv1.Strategy, _ error) {
	if len(f.strategies) == 0 {
		return slices.Sorted(maps.Values(strategies)), nil
	}
	for _, name := range f.strategies {
		strategy, known := strategies[name]
		if !known {
			return nil, fmt.Errorf("--strategy: %q is not %s", name, oneOf(slices.Sorted(maps.Keys(strategies))))
		}
		if !slices.Contains(chosen, strategy) {
			chosen = append(chosen, strategy)
		}
	}
	return chosen, nil
}

func (f *replayFlags) trace(cmd *cobra.Command, q *query) (trace aggregator.Trace, notes []string, err error) {
	switch {
	case f.since == "" && f.until == "":
		trace, err = f.read(cmd.InOrStdin())
		return trace, nil, cli.BadInput(err)
	case f.nodes != "" || f.pods != "":
		return trace, nil, cli.BadInput(errors.New("give either --nodes and --pods, or --since"))
	}
	fleet, err := q.open(cmd)
	if err != nil {
		return trace, nil, err
	}
	return historyTrace(cmd.Context(), fleet, f.since, f.until)
}

func (f *replayFlags) read(stdin io.Reader) (aggregator.Trace, error) {
	switch {
	case f.nodes == "" || f.pods == "":
		return aggregator.Trace{}, errors.New("give a trace: --nodes FILE and --pods FILE, or --since TIME")
	case f.nodes == "-" && f.pods == "-":
		return aggregator.Trace{}, errors.New("standard input can be read only once; put the nodes or the pods in a file")
	}
	inputs := []io.Reader{stdin, stdin}
	for i, path := range []string{f.nodes, f.pods} {
		if path == "-" {
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			return aggregator.Trace{}, err
		}
		defer file.Close()
		inputs[i] = file
	}
	return aggregator.ReadTrace(inputs[0], load.Name(f.nodes), inputs[1], load.Name(f.pods))
}

// progressBar returns nil unless standard error is a terminal. The bar erases itself when it is full.
func progressBar(w io.Writer) func(done, total int) {
	if !term.IsTerminal(int(os.Stderr.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	shown := -1
	return func(done, total int) {
		if percent := 100 * done / total; percent != shown {
			shown = percent
			fmt.Fprint(w, render.Progress(percent))
		}
	}
}
