package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/cmd/headroom/internal/client"
	"github.com/headroom/headroom/cmd/headroom/internal/load"
	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// service is a server's API, or the same code run in this process.
type service interface {
	ListNodes(context.Context, *headroomv1.ListNodesRequest) (*headroomv1.ListNodesResponse, error)
	GetNode(context.Context, *headroomv1.GetNodeRequest) (*headroomv1.Node, error)
	Advise(context.Context, *headroomv1.PlacementRequest) (*headroomv1.Advice, error)
	CountFits(context.Context, *headroomv1.PlacementRequest) (*headroomv1.Fits, error)
}

type inProcess struct {
	headroomv1.FleetServiceServer
	headroomv1.AdviceServiceServer
}

type fileFlags struct {
	paths    []string
	nodeName string
}

func (f *fileFlags) register(cmd *cobra.Command, usage string) {
	cmd.Flags().StringArrayVar(&f.paths, "from", nil, usage)
	cmd.Flags().StringVar(&f.nodeName, "node-name", "", "`name` for the node in the one capture that --from gives")
}

func (f *fileFlags) load(cmd *cobra.Command, fleet *aggregator.Aggregator, note func(string)) error {
	return load.Paths(cmd.Context(), f.paths, load.Options{Fleet: fleet, Stdin: cmd.InOrStdin(), NodeName: f.nodeName, Note: note})
}

// query is what the commands that ask a question share: whom to ask, and how to print the answer.
type query struct {
	server string
	files  fileFlags
	format *choice
}

// newQuery adds the shared flags to cmd, and makes ask its work.
func newQuery(cmd *cobra.Command, ask func(q *query, args []string) error) *query {
	q := &query{format: &choice{options: []string{"table", "json", "yaml"}, value: "table"}}
	cmd.Flags().StringVar(&q.server, "server", defaultHTTPAddress, "REST `address` or URL of the aggregator to ask")
	q.files.register(cmd, "answer from this capture, object file or folder at `path` and ask no server; repeatable, - for standard input")
	q.format.register(cmd, "output", "o", "`format` of the answer")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return interruptible(cmd.Context(), func() error { return ask(q, args) })
	}
	return q
}

func (q *query) open(cmd *cobra.Command) (service, error) {
	if len(q.files.paths) == 0 {
		if q.files.nodeName != "" {
			return nil, cli.BadInput(errors.New("--node-name names the node in a capture, so it needs --from"))
		}
		server, err := client.New(q.server)
		if err != nil {
			return nil, cli.BadInput(fmt.Errorf("--server: %w", err))
		}
		return server, nil
	}
	fleet := aggregator.New(aggregator.Options{Log: slog.New(slog.DiscardHandler)})
	err := q.files.load(cmd, fleet, func(note string) { cmd.PrintErrln("note:", render.Safe(note)) })
	return inProcess{fleet.Fleet(), fleet.Advice()}, err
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
	}
	if err == nil {
		_, err = cmd.OutOrStdout().Write(text)
	}
	return err
}
