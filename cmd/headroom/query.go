package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/protobuf/proto"
	"k8s.io/client-go/rest"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/cmd/headroom/internal/load"
	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
)

// fileFlags name the captures and object files that a fleet is read from.
type fileFlags struct {
	paths    []string
	nodeName string
}

func (f *fileFlags) register(cmd *cobra.Command, usage string) {
	cmd.Flags().StringArrayVar(&f.paths, "from", nil, usage)
	cmd.Flags().StringVar(&f.nodeName, "node-name", "", "`name` for the node in the one capture that --from gives")
}

func (f *fileFlags) load(cmd *cobra.Command, fleet *aggregator.Aggregator, note func(string)) error {
	return load.Paths(cmd.Context(), f.paths, load.Options{
		Fleet:    fleet,
		Stdin:    cmd.InOrStdin(),
		NodeName: f.nodeName,
		Note:     note,
	})
}

// query is what the commands that ask a question share: whom to ask, and how to print the answer.
type query struct {
	server  serverFlags
	files   fileFlags
	cluster clusterFlags
	format  *choice
	// at is the time of --at, in RFC 3339. It is empty when the question is about the present.
	at string
	// fleet is what open has returned, since standard input and a cluster are read only once.
	fleet service
}

// newQuery adds the shared flags to cmd, and makes cmd call run.
func newQuery(cmd *cobra.Command, run func(q *query, args []string) error, moreFormats ...string) *query {
	q := newServerQuery(cmd, run, moreFormats...)
	q.files.register(cmd, "answer from the node capture, file of Kubernetes objects or folder at this `path`, in place of asking an aggregator; "+
		"repeatable, - for standard input")
	if !isPlugin() {
		q.cluster.register(cmd.Flags())
	}
	return q
}

// newServerQuery is like newQuery, but adds neither --from nor --kubeconfig. It is for questions that only a server can answer.
func newServerQuery(cmd *cobra.Command, run func(q *query, args []string) error, moreFormats ...string) *query {
	q := &query{format: &choice{options: append([]string{"table", "json", "yaml"}, moreFormats...), value: "table"}}
	q.server.register(cmd.Flags())
	if isPlugin() {
		q.cluster.registerForPlugin(cmd.Flags())
	}
	q.format.register(cmd, "output", "o", "`format` of the answer")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := q.settleSource(cmd.Flags()); err != nil {
			return err
		}
		if err := q.settleNamespace(cmd.Flags()); err != nil {
			return err
		}
		return interruptible(cmd.Context(), func() error { return run(q, args) })
	}
	return q
}

// open returns the service that the flags choose: a server, or an aggregator in this process.
func (q *query) open(cmd *cobra.Command) (service, error) {
	var err error
	if q.fleet == nil {
		q.fleet, err = q.connect(cmd)
	}
	return q.fleet, err
}

func (q *query) connect(cmd *cobra.Command) (service, error) {
	hasFiles := len(q.files.paths) > 0
	if q.files.nodeName != "" && !hasFiles {
		return nil, cli.BadInput(errors.New("--node-name names the node in a capture, so it needs --from"))
	}
	switch {
	case q.asksInstalledAggregator(cmd.Flags()):
		return q.openInstalled(cmd)
	case q.cluster.isSet():
		config, _, err := q.cluster.load()
		if err != nil {
			return nil, err
		}
		return q.openInProcess(cmd, config)
	case hasFiles:
		return q.openInProcess(cmd, nil)
	}
	server, err := q.server.client()
	if err != nil {
		return nil, cli.BadInput(err)
	}
	return server, nil
}

// openInProcess reads the files of --from into a new aggregator, and also a cluster unless that is nil.
func (q *query) openInProcess(cmd *cobra.Command, cluster *rest.Config) (service, error) {
	fleet := aggregator.New(aggregator.Options{Log: slog.New(slog.DiscardHandler)})
	note := func(note string) { cmd.PrintErrln("note:", render.Safe(note)) }
	if err := q.files.load(cmd, fleet, note); err != nil {
		return nil, err
	}
	if cluster != nil {
		notes, err := fleet.AddCluster(cmd.Context(), cluster)
		if err != nil {
			return nil, err
		}
		for _, text := range notes {
			note(text)
		}
	}
	return inProcess{
		FleetServiceServer:     fleet.Fleet(),
		AdviceServiceServer:    fleet.Advice(),
		ClassServiceServer:     fleet.Classes(),
		ObjectServiceServer:    fleet.Objects(),
		TopologyServiceServer:  fleet.Topologies(),
		HoldServiceServer:      fleet.Holds(),
		DiagnosisServiceServer: fleet.Diagnosis(),
		HistoryServiceServer:   fleet.History(),
		ReportServiceServer:    fleet.Reports(),
		PlanningServiceServer:  fleet.Planning(),
	}, nil
}

func (q *query) print(cmd *cobra.Command, answer proto.Message, table func(render.Style) string) (err error) {
	var text []byte
	switch q.format.value {
	case "json":
		text, err = render.JSON(answer)
	case "yaml":
		text, err = render.YAML(answer)
	default:
		colour := term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		text = []byte(table(render.Style{Colour: colour}))
		if q.at != "" {
			at, _ := time.Parse(time.RFC3339, q.at) // timeFlag wrote q.at in this format.
			cmd.PrintErrln("As of", at.Local().Format("Mon 2006-01-02 15:04:05 MST")+":")
		}
	}
	if err != nil {
		return err
	}
	_, err = cmd.OutOrStdout().Write(text)
	return err
}

// callAndPrint opens the service, makes one call, and prints the answer.
func callAndPrint[Request any, Answer proto.Message](
	cmd *cobra.Command,
	q *query,
	call func(service, context.Context, Request) (Answer, error),
	request Request,
	table func(render.Style, Answer) string,
) error {
	fleet, err := q.open(cmd)
	if err != nil {
		return err
	}
	answer, err := call(fleet, cmd.Context(), request)
	if err != nil {
		return err
	}
	return q.print(cmd, answer, func(style render.Style) string { return table(style, answer) })
}

// completion makes a shell completion from a function that lists names.
// If the service fails or is slow, the completion offers nothing, so that the shell is not kept waiting.
func (q *query) completion(names func(context.Context, service) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		// Completion runs before flags are filled from their variables.
		if cli.BindEnvironment(cmd.Flags()) != nil || q.settleSource(cmd.Flags()) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		readsStdin := slices.Contains(q.files.paths, "-")
		if len(args) > 0 || readsStdin {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		fleet, err := q.open(cmd)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		skip := func(name string) bool { return !strings.HasPrefix(name, prefix) || render.Safe(name) != name }
		return slices.DeleteFunc(names(ctx, fleet), skip), cobra.ShellCompDirectiveNoFileComp
	}
}
