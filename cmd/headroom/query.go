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

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/cmd/headroom/internal/load"
	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// service is a server's API, or the same code run in this process.
type service interface {
	ListNodes(context.Context, *headroomv1.ListNodesRequest) (*headroomv1.ListNodesResponse, error)
	GetNode(context.Context, *headroomv1.GetNodeRequest) (*headroomv1.Node, error)
	DeleteNode(context.Context, *headroomv1.DeleteNodeRequest) (*headroomv1.DeleteNodeResponse, error)
	Advise(context.Context, *headroomv1.PlacementRequest) (*headroomv1.Advice, error)
	CountFits(context.Context, *headroomv1.PlacementRequest) (*headroomv1.Fits, error)

	ListClasses(context.Context, *headroomv1.ListClassesRequest) (*headroomv1.ListClassesResponse, error)
	GetClass(context.Context, *headroomv1.GetClassRequest) (*headroomv1.Class, error)
	ExportDeviceClass(context.Context, *headroomv1.ExportDeviceClassRequest) (*headroomv1.ExportDeviceClassResponse, error)

	Apply(context.Context, *headroomv1.ApplyRequest) (*headroomv1.ApplyResponse, error)
	ListObjects(context.Context, *headroomv1.ListObjectsRequest) (*headroomv1.ListObjectsResponse, error)
	GetObject(context.Context, *headroomv1.GetObjectRequest) (*headroomv1.Object, error)
	ListRevisions(context.Context, *headroomv1.ListRevisionsRequest) (*headroomv1.ListRevisionsResponse, error)
	DeleteObject(context.Context, *headroomv1.DeleteObjectRequest) (*headroomv1.Object, error)

	ListTopologies(context.Context, *headroomv1.ListTopologiesRequest) (*headroomv1.ListTopologiesResponse, error)
	GetTopology(context.Context, *headroomv1.GetTopologyRequest) (*headroomv1.Topology, error)
	CountTopologyFits(context.Context, *headroomv1.CountTopologyFitsRequest) (*headroomv1.Topology, error)
	LintTopologies(context.Context, *headroomv1.LintTopologiesRequest) (*headroomv1.LintTopologiesResponse, error)
	GetDistances(context.Context, *headroomv1.GetDistancesRequest) (*headroomv1.Distances, error)
	GetDistancesWithin(context.Context, *headroomv1.GetDistancesWithinRequest) (*headroomv1.DistancesWithin, error)

	CreateHold(context.Context, *headroomv1.CreateHoldRequest) (*headroomv1.CreateHoldResponse, error)
	ListHolds(context.Context, *headroomv1.ListHoldsRequest) (*headroomv1.ListHoldsResponse, error)
	GetHold(context.Context, *headroomv1.GetHoldRequest) (*headroomv1.Hold, error)
	RenewHold(context.Context, *headroomv1.RenewHoldRequest) (*headroomv1.Hold, error)
	ReleaseHold(context.Context, *headroomv1.ReleaseHoldRequest) (*headroomv1.Hold, error)

	Explain(context.Context, *headroomv1.ExplainRequest) (*headroomv1.ExplainResponse, error)
	ListIncidents(context.Context, *headroomv1.ListIncidentsRequest) (*headroomv1.ListIncidentsResponse, error)
	GetIncident(context.Context, *headroomv1.GetIncidentRequest) (*headroomv1.Incident, error)
	Diagnose(context.Context, *headroomv1.DiagnoseRequest) (*headroomv1.DiagnoseResponse, error)

	ListAllocations(context.Context, *headroomv1.ListAllocationsRequest) (*headroomv1.ListAllocationsResponse, error)
	ListChanges(context.Context, *headroomv1.ListChangesRequest) (*headroomv1.ListChangesResponse, error)
	GetSeries(context.Context, *headroomv1.GetSeriesRequest) (*headroomv1.GetSeriesResponse, error)
	GetReport(context.Context, *headroomv1.GetReportRequest) (*headroomv1.Report, error)
	WhatIf(context.Context, *headroomv1.Scenario) (*headroomv1.Outcome, error)
	MakeRoom(context.Context, *headroomv1.MakeRoomRequest) (*headroomv1.MovePlan, error)
}

type inProcess struct {
	headroomv1.FleetServiceServer
	headroomv1.AdviceServiceServer
	headroomv1.ClassServiceServer
	headroomv1.ObjectServiceServer
	headroomv1.TopologyServiceServer
	headroomv1.HoldServiceServer
	headroomv1.DiagnosisServiceServer
	headroomv1.HistoryServiceServer
	headroomv1.ReportServiceServer
	headroomv1.PlanningServiceServer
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
	return load.Paths(cmd.Context(), f.paths, load.Options{
		Fleet:    fleet,
		Stdin:    cmd.InOrStdin(),
		NodeName: f.nodeName,
		Note:     note,
	})
}

// query is what the commands that ask a question share: whom to ask, and how to print the answer.
type query struct {
	server     serverFlags
	files      fileFlags
	kubeconfig string
	format     *choice
	// at is empty for now.
	at string
}

// newQuery adds the shared flags to cmd, and makes ask its work.
func newQuery(cmd *cobra.Command, ask func(q *query, args []string) error, moreFormats ...string) *query {
	q := newServerQuery(cmd, ask, moreFormats...)
	q.files.register(cmd, "answer from this capture, object file or folder at `path` and ask no server; repeatable, - for standard input")
	cmd.Flags().StringVar(&q.kubeconfig, "kubeconfig", "", "read the cluster in this `file` once, and ask no server")
	return q
}

// newServerQuery is newQuery for what only a server can answer.
func newServerQuery(cmd *cobra.Command, ask func(q *query, args []string) error, moreFormats ...string) *query {
	q := &query{format: &choice{options: append([]string{"table", "json", "yaml"}, moreFormats...), value: "table"}}
	q.server.register(cmd.Flags())
	q.format.register(cmd, "output", "o", "`format` of the answer")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return interruptible(cmd.Context(), func() error { return ask(q, args) })
	}
	return q
}

func (q *query) open(cmd *cobra.Command) (service, error) {
	// The variable may be meant for a server that runs beside this command.
	if q.kubeconfig == os.Getenv("HEADROOM_KUBECONFIG") && (cmd.Flags().Changed("server") || len(q.files.paths) > 0) {
		q.kubeconfig = ""
	}
	switch {
	case len(q.files.paths) > 0:
	case q.files.nodeName != "":
		return nil, cli.BadInput(errors.New("--node-name names the node in a capture, so it needs --from"))
	case q.kubeconfig == "":
		server, err := q.server.client()
		if err != nil {
			return nil, cli.BadInput(err)
		}
		return server, nil
	}
	fleet := aggregator.New(aggregator.Options{Log: slog.New(slog.DiscardHandler)})
	note := func(note string) { cmd.PrintErrln("note:", render.Safe(note)) }
	if err := q.files.load(cmd, fleet, note); err != nil {
		return nil, err
	}
	if q.kubeconfig != "" {
		notes, err := fleet.AddCluster(cmd.Context(), q.kubeconfig)
		if err != nil {
			return nil, err
		}
		for _, text := range notes {
			note(text)
		}
	}
	return inProcess{
		fleet.Fleet(), fleet.Advice(), fleet.Classes(), fleet.Objects(), fleet.Topologies(), fleet.Holds(), fleet.Diagnosis(),
		fleet.History(), fleet.Reports(), fleet.Planning(),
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
			at, _ := time.Parse(time.RFC3339, q.at) // The flag wrote it.
			cmd.PrintErrln("As of", at.Local().Format("Mon 2006-01-02 15:04:05 MST")+":")
		}
	}
	if err == nil {
		_, err = cmd.OutOrStdout().Write(text)
	}
	return err
}

// ask makes one call, and prints its answer.
func ask[Request any, Answer proto.Message](
	cmd *cobra.Command, q *query, call func(service, context.Context, Request) (Answer, error), request Request, table func(render.Style, Answer) string,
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

// completion offers nothing rather than keep the shell waiting.
func (q *query) completion(names func(context.Context, service) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		// Completion runs before flags are filled from their variables.
		if cli.BindEnvironment(cmd.Flags()) != nil || len(args) > 0 || slices.Contains(q.files.paths, "-") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		fleet, err := q.open(cmd)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		unfit := func(name string) bool { return !strings.HasPrefix(name, prefix) || render.Safe(name) != name }
		return slices.DeleteFunc(names(ctx, fleet), unfit), cobra.ShellCompDirectiveNoFileComp
	}
}
