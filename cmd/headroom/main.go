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

A command asks Headroom's server, the aggregator (--server), reads a cluster once
(--kubeconfig), or reads files (--from). The files are kubectl's output, or captures
of nodes that 'headroom-exporter capture' has saved.

Every flag can also be set by an environment variable, such as HEADROOM_SERVER for
--server.

Exit codes: 0 done or fits, 1 failure, 2 bad input, 3 no fit, 4 may fail.`,
		Example: `  headroom serve --sample-fleet &
  headroom nodes
  headroom advise --cpus 8 --memory 32Gi --device nvidia.com/gpu=2`,
	}
	if isPlugin() {
		describeAsPlugin(root)
	}
	addGroup(root, "Find out where a workload would start, or why it has not:",
		adviseCommand(), fitsCommand(), whyCommand(), pendingCommand(), incidentsCommand())
	addGroup(root, "Look at nodes and devices:",
		nodesCommand(), nodeCommand(), classesCommand(), topologyCommand(), distanceCommand())
	addGroup(root, "Plan drains, moves and purchases:",
		drainCheckCommand(), makeRoomCommand(), consolidateCommand(), whatIfCommand(), planCommand(), replayCommand())
	addGroup(root, "Look at history, waste and cost:",
		historyCommand(), changesCommand(), seriesCommand(), wasteCommand(), reportCommand())
	addGroup(root, "Reserve resources:",
		holdCommand(), holdsCommand(), renewCommand(), releaseCommand())
	management := []*cobra.Command{applyCommand(), getCommand(), deleteCommand(), doctorCommand()}
	if !isPlugin() {
		management = append(management, serveCommand(), prepareClusterCommand())
	}
	addGroup(root, "Manage Headroom:", management...)
	makeErrorsPrintable(root.Commands())
	return root
}

// addGroup adds commands to root, and lists them under a title in root's help.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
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
