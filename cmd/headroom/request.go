package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/cmd/headroom/internal/load"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var (
	strategies = map[string]headroomv1.Strategy{
		"pack":                headroomv1.Strategy_STRATEGY_PACK,
		"spread":              headroomv1.Strategy_STRATEGY_SPREAD,
		"least-fragmentation": headroomv1.Strategy_STRATEGY_LEAST_FRAGMENTATION,
		"least-numa":          headroomv1.Strategy_STRATEGY_LEAST_NUMA,
	}
	alignments = map[string]headroomv1.Alignment{
		"single-numa": headroomv1.Alignment_ALIGNMENT_SINGLE_NUMA,
		"pcie-root":   headroomv1.Alignment_ALIGNMENT_PCIE_ROOT,
	}
)

// requestFlags describe a PlacementRequest. A flag overrides what a file says.
type requestFlags struct {
	manifests  manifestFlags
	pod        podFlags
	rules      ruleFlags
	candidates []string
	alignment  []string

	count        int32
	alternatives int32
	strategy     choice
	explain      string
	gang         gangFlags
}

func (f *requestFlags) register(cmd *cobra.Command, q *query) {
	flags := cmd.Flags()
	f.manifests.register(flags, "with the workload")
	f.pod.register(flags)
	f.rules.register(flags)
	flags.StringSliceVar(&f.candidates, "candidates", nil, "consider only these `nodes`, separated by commas")
	completeFlag(cmd, "candidates", q.completion(nodeNames))
	names := slices.Sorted(maps.Keys(alignments))
	flags.StringSliceVar(&f.alignment, "align", nil, "accept only nodes whose kubelet would give the pod this `alignment`: "+oneOf(names)+"; repeatable")
	completeFlag(cmd, "align", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

// registerRanking adds the flags that affect which nodes are chosen. A command that only counts pods does not need them.
func (f *requestFlags) registerRanking(cmd *cobra.Command, q *query) {
	flags := cmd.Flags()
	flags.Int32Var(&f.count, "count", 0,
		"place this `number` of copies of each pod, or of a gang's or a job's workers (default 1, or the number in the file)")
	flags.Int32Var(&f.alternatives, "alternatives", 4, "`number` of alternative nodes to show")
	f.strategy.options = slices.Sorted(maps.Keys(strategies))
	f.strategy.register(cmd, "strategy", "", "`strategy` for choosing among nodes with equally good NUMA alignment (default pack)")
	flags.StringVar(&f.explain, "explain", "", "explain the decision for this `node` step by step")
	completeFlag(cmd, "explain", q.completion(nodeNames))
	f.gang.register(flags)
	completeFlag(cmd, "topology", q.completion(topologyNames))
}

func onlyFlags(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; a workload's file goes after -f, and each capture after a --from of its own", args[0])
	}
	return nil
}

// build makes the request from the files or the pod flags. It also returns notes on what it assumed or skipped.
func (f *requestFlags) build(cmd *cobra.Command, q *query) (*headroomv1.PlacementRequest, []string, error) {
	request := &headroomv1.PlacementRequest{Options: &headroomv1.PlacementOptions{}}
	var notes []string
	var err error
	switch {
	case len(f.manifests.paths) > 0 && f.pod.isSet():
		err = errors.New("give the workload either with -f or with --cpus, --memory, --hugepages, --device and --class, not both")
	case len(f.manifests.paths) > 0:
		notes, err = f.readWorkloads(cmd, q, request)
		if err != nil {
			return nil, nil, err
		}
	case f.pod.isSet():
		request.Pods = []*headroomv1.PodSpec{{Name: "pod"}}
		notes, err = f.pod.fill(request.Pods[0])
	default:
		err = errors.New("give a workload: -f FILE, or flags such as --cpus 8 --memory 32Gi")
	}
	if err != nil {
		return nil, nil, cli.BadInput(err)
	}
	request.Options.At = cmp.Or(q.at, request.Options.GetAt())
	if err := f.override(request, cmd.Flags().Changed); err != nil {
		return nil, nil, cli.BadInput(err)
	}
	return request, notes, nil
}

// readWorkloads reads the files of -f into the request. If they name a kind or a runtime that they do not define, it has the fleet read them.
func (f *requestFlags) readWorkloads(cmd *cobra.Command, q *query, request *headroomv1.PlacementRequest) ([]string, error) {
	files, err := f.readFiles(cmd.InOrStdin(), slices.Contains(q.files.paths, "-"))
	if err != nil {
		return nil, cli.BadInput(err)
	}
	reading, ownErr := aggregator.ParseRequestFiles(files, f.rules.namespace)
	answer, err := readInFleet(cmd, q, reading.ForFleet, f.rules.namespace)
	switch {
	case answer != nil:
		proto.Merge(request, answer.GetRequest())
		return answer.GetNotes(), nil
	case ownErr != nil && status.Code(err) != codes.InvalidArgument:
		return nil, cli.BadInput(ownErr)
	case err != nil:
		return nil, err
	}
	proto.Merge(request, reading.Request)
	return reading.Notes, nil
}

// readInFleet has the fleet read files. It returns no answer if there are no files, or if the fleet cannot take them.
// The files' own reading then stands, with a doubt for each thing that it lacks.
func readInFleet(cmd *cobra.Command, q *query, files []aggregator.File, namespace string) (*headroomv1.ReadManifestsResponse, error) {
	// A server takes 8 MiB, and the files grow by a third in JSON.
	const maxBytes = 6<<20 - 64<<10
	question := &headroomv1.ReadManifestsRequest{Namespace: namespace, At: q.at}
	for _, file := range files {
		question.Files = append(question.Files, &headroomv1.ManifestFile{Name: file.Name, Content: file.Content})
	}
	if len(files) == 0 || proto.Size(question) > maxBytes {
		return nil, nil
	}
	fleet, err := q.open(cmd)
	if err != nil {
		return nil, err
	}
	return fleet.ReadManifests(cmd.Context(), question)
}

func (f *requestFlags) readFiles(stdin io.Reader, stdinTaken bool) ([]aggregator.File, error) {
	paths, err := f.manifests.files()
	if err != nil {
		return nil, err
	}

	var files []aggregator.File
	for _, path := range paths {
		if path == "-" && stdinTaken {
			return nil, errors.New("-f: standard input can be read only once; put one of the inputs in a file")
		}
		stdinTaken = stdinTaken || path == "-"
		data, err := readRequest(path, stdin)
		if err != nil {
			return nil, fmt.Errorf("-f: %w", err)
		}
		files = append(files, aggregator.File{Name: load.Name(path), Content: data})
	}
	return files, nil
}

// readRequest reads a file, or standard input for "-". It stops one byte past the parser's size limit,
// so that the parser refuses an endless input.
func readRequest(path string, stdin io.Reader) ([]byte, error) {
	const maxBytes = 8<<20 + 1
	if path == "-" {
		return io.ReadAll(io.LimitReader(stdin, maxBytes))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxBytes))
}

func (f *requestFlags) override(request *headroomv1.PlacementRequest, isSet func(flag string) bool) error {
	options := request.Options
	if isSet("count") {
		if f.count < 1 {
			return fmt.Errorf("--count: %d is less than 1", f.count)
		}
		if len(request.Pods)+len(request.Gangs) == 0 {
			return errors.New("--count: the files hold claims but no pod")
		}
		setCount(request, f.count)
	}
	if isSet("alternatives") {
		if f.alternatives < 0 {
			return fmt.Errorf("--alternatives: %d is negative", f.alternatives)
		}
		options.MaxAlternatives = &f.alternatives
	}
	if isSet("candidates") {
		// The API reads an empty list as the whole fleet. A script that has run out of nodes does not mean that.
		options.Candidates = slices.DeleteFunc(f.candidates, func(name string) bool { return name == "" })
		if len(options.Candidates) == 0 {
			return errors.New("--candidates: the list is empty")
		}
	}
	if isSet("align") {
		options.Alignment = nil
		for _, name := range f.alignment {
			alignment, known := alignments[name]
			if !known {
				return fmt.Errorf("--align: %q is not %s", name, oneOf(slices.Sorted(maps.Keys(alignments))))
			}
			options.Alignment = append(options.Alignment, alignment)
		}
	}
	if isSet("strategy") {
		options.Strategy = strategies[f.strategy.value]
	}
	if isSet("explain") {
		options.Explain = f.explain
	}
	if err := f.rules.apply(request); err != nil {
		return err
	}
	return f.gang.apply(request)
}
