// Command headroom runs the aggregator and asks it questions.
package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/cmd/headroom/internal/load"
	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	"github.com/headroom/headroom/collector"
)

func main() { os.Exit(cli.Run(rootCommand())) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "headroom",
		Short: "See who has which CPUs, memory and devices, and where a workload would start",
		Long: `Headroom shows who has which CPUs, memory and devices on which NUMA node, and
predicts where the scheduler and the kubelets would really start a workload.

Commands ask a server (--server), read a cluster once (--kubeconfig), or read
captures and kubectl output (--from).
Every flag can also be a variable, such as HEADROOM_SERVER for --server.

Exit codes: 0 done or fits, 1 failure, 2 bad input, 3 no fit, 4 may fail.`,
		Example: `  headroom serve --sample-fleet &
  headroom nodes
  headroom advise --cpus 8 --memory 32Gi --device nvidia.com/gpu=2`,
	}
	if isPlugin() {
		describeAsPlugin(root)
	} else {
		root.AddCommand(serveCommand(), prepareClusterCommand())
	}
	root.AddCommand(
		nodesCommand(), nodeCommand(), classesCommand(), topologyCommand(), distanceCommand(),
		adviseCommand(), fitsCommand(),
		applyCommand(), getCommand(), deleteCommand(),
		holdCommand(), holdsCommand(), renewCommand(), releaseCommand(),
		whyCommand(), pendingCommand(), incidentsCommand(), doctorCommand(),
		drainCheckCommand(), consolidateCommand(),
		historyCommand(), changesCommand(), seriesCommand(),
		wasteCommand(), planCommand(),
		reportCommand(), whatIfCommand(), makeRoomCommand(), replayCommand(),
	)
	makeErrorsPrintable(root.Commands())
	return root
}

func describeAsPlugin(root *cobra.Command) {
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl headroom"}
	root.Long = `Headroom shows who has which CPUs, memory and devices on which NUMA node, and
predicts where the scheduler and the kubelets would really start a workload.

Commands ask the Headroom aggregator in the cluster of the current context, with
the role that your RBAC allows. If the cluster has no aggregator, they answer
from the Kubernetes API alone.

Exit codes: 0 done or fits, 1 failure, 2 bad input, 3 no fit, 4 may fail.`
	root.Example = `  kubectl headroom nodes
  kubectl headroom advise -f deployment.yaml
  kubectl headroom pending -A`
}

func makeErrorsPrintable(commands []*cobra.Command) {
	for _, cmd := range commands {
		run := cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error { return forTerminal(run(cmd, args)) }
		makeErrorsPrintable(cmd.Commands())
	}
}

// printableError is an error with a text that is safe for a terminal. It wraps its cause, which may carry an exit code.
type printableError struct {
	text  string
	cause error
}

func (e printableError) Error() string { return e.text }
func (e printableError) Unwrap() error { return e.cause }

// forTerminal gives an error its exit code, and a text that is safe to print
// although it quotes files and servers.
func forTerminal(err error) error {
	if err == nil {
		return nil
	}
	answer := status.Convert(err)
	printable := printableError{text: render.SafeLines(answer.Message()), cause: err}
	switch answer.Code() {
	case codes.InvalidArgument, codes.NotFound, codes.FailedPrecondition, codes.AlreadyExists:
		return cli.BadInput(printable)
	}
	isBadFile := errors.Is(err, aggregator.ErrBadInput) || errors.Is(err, collector.ErrBadInput) || errors.Is(err, load.ErrBadPath)
	if isBadFile {
		return cli.BadInput(printable)
	}
	return printable
}

// interruptible lets Ctrl-C end work that no context reaches, such as a read
// of standard input. The work is abandoned, so the program must then exit.
func interruptible(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return errors.New("interrupted")
	}
}
