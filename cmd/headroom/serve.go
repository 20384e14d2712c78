package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/cmd/internal/cli"
	"github.com/headroom/headroom/web/ui"
)

const defaultHTTPAddress = "127.0.0.1:19411"

type serveFlags struct {
	config      aggregator.ServeConfig
	files       fileFlags
	samples     bool
	staleAfter  time.Duration
	forgetAfter time.Duration
	extender    extenderFlags
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the aggregator, which is Headroom's server",
		Long: `Run the aggregator: take exporters' reports over gRPC, keep them in Postgres,
and answer over REST and gRPC. Without --database-url, the aggregator runs its own
Postgres, with the data in --data-dir.`,
		Example: `  # Try it with made-up nodes
  headroom serve --sample-fleet

  # Follow a cluster, and take reports from other hosts
  headroom serve --kubeconfig ~/.kube/config --grpc-address :19412 \
    --token-file tokens.yaml --tls-cert-file tls.crt --tls-key-file tls.key

  # Use your own Postgres; a variable keeps the URL out of the process list
  HEADROOM_DATABASE_URL=postgres://headroom@db.example.com/headroom headroom serve`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				// Not quoted, since it may be part of a database URL.
				return errors.New("serve takes only flags; is a flag's name or a pair of quotes missing?")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.config.DataDir, "data-dir", defaultDataDir(),
		"`folder` for the data of the Postgres that the aggregator runs when there is no --database-url")
	flags.StringVar(&f.config.DatabaseURL, "database-url", "",
		"`URL` of the Postgres to use (default: the aggregator runs its own Postgres in --data-dir)")
	flags.DurationVar(&f.config.DatabaseWait, "database-wait", 0, "how long to keep trying to connect to --database-url at startup")
	flags.StringVar(&f.config.HTTPAddress, "http-address", defaultHTTPAddress, "`address` to serve REST and the web pages on")
	flags.StringVar(&f.config.GRPCAddress, "grpc-address", "127.0.0.1:19412", "`address` to serve gRPC on, for exporters and clients")
	flags.StringVar(&f.config.Kubeconfig, "kubeconfig", "", "watch the cluster of this kubeconfig `file`")
	flags.BoolVar(&f.config.InCluster, "in-cluster", true,
		"when the aggregator runs in a pod, watch that pod's cluster; --in-cluster=false turns this off")
	flags.StringVar(&f.config.ConfigDir, "config-dir", "",
		"apply the definitions, such as classes and pools, in this `folder`, and apply them again when the files change")
	flags.BoolVar(&f.samples, "samples", false, "add a few made-up nodes, marked as samples")
	sampleFleet := flags.Bool("sample-fleet", false, "serve 200 made-up nodes with four weeks of history, from a temporary database")
	sampleSeed := flags.Uint64("sample-seed", 1, "`number` that seeds the random data of --sample-fleet")
	flags.DurationVar(&f.staleAfter, "stale-after", time.Minute, "mark a node as stale when its exporter has not reported for this long")
	flags.Var(spanFlag{&f.forgetAfter}, "forget-after",
		"remove a node from the fleet when its exporter has not reported for this time `span` (default 24h)")
	f.files.register(cmd, "also serve the node capture, file of Kubernetes objects or folder at this `path`; repeatable, - for standard input")
	flags.BoolVar(&f.config.PublishNodeResourceTopology, "publish-node-resource-topology", false,
		"publish a NodeResourceTopology object in the cluster for each node that has an exporter")
	flags.Var(spanFlag{&f.config.History.KeepDetail}, "keep-detail",
		"time `span` for which allocations and changes are kept (default: the stored setting, or 30d in a new database)")
	flags.Var(spanFlag{&f.config.History.KeepRollups}, "keep-rollups",
		"time `span` for which hourly rollups are kept (default: the stored setting, or 2y in a new database)")
	flags.StringSliceVar(&f.config.History.GroupLabels, "group-label", nil,
		"node `labels` that history can be grouped by; repeatable (default: the stored setting, or in a new database "+
			strings.Join(aggregator.DefaultGroupLabels(), ",")+")")
	shapes := flags.StringArray("shape", nil, "export metrics on how many more copies of each pod in this workload `file` would fit; repeatable")
	flags.BoolVar(&f.config.Pprof, "pprof", false, "serve Go's profiles under /debug/pprof/, to callers with the role admin")
	registerAccess(flags, &f.config.Access)
	f.extender.register(cmd)
	newLogger := cli.LogFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		log, err := newLogger()
		if err != nil {
			return err
		}
		if err := f.check(); err != nil {
			return cli.BadInput(err)
		}
		f.config.Shapes, err = readShapes(*shapes, log)
		if err != nil {
			return err
		}
		// Reading files leaves much garbage while the heap is still small.
		cli.PreferGCPercent(150)
		fleet := aggregator.New(aggregator.Options{StaleAfter: f.staleAfter, ForgetAfter: f.forgetAfter, Log: log})
		if f.samples {
			fleet.AddSamples()
		}
		err = interruptible(cmd.Context(), func() error {
			return f.files.load(cmd, fleet, func(note string) { log.Warn("reading files", "note", note) })
		})
		// The fleet is most of the heap, and twice its size is more than a steady server needs.
		cli.PreferGCPercent(60)
		if err != nil {
			return err
		}
		f.config.Pages = ui.Pages
		if *sampleFleet {
			f.config.SampleFleet = sampleSeed
		}
		f.config.InCluster = f.config.InCluster && f.config.Kubeconfig == "" && !*sampleFleet && runsInPod()
		f.config.Extender = f.extender.chosen()
		f.config.Ready = func(httpAddress, grpcAddress string) { log.Info("serving", "http", httpAddress, "grpc", grpcAddress) }
		return fleet.Serve(cmd.Context(), f.config)
	}
	return cmd
}

func (f *serveFlags) check() error {
	if f.staleAfter <= 0 {
		return fmt.Errorf("--stale-after: %v is not above zero", f.staleAfter)
	}
	if f.config.DataDir == "" && f.config.DatabaseURL == "" {
		return errors.New("there is no folder for the data: pass --data-dir or --database-url")
	}
	return nil
}

// defaultDataDir is empty for a user without a home folder.
func defaultDataDir() string {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "headroom")
	}
	home, err := os.UserHomeDir()
	switch {
	case err != nil:
		return ""
	case runtime.GOOS == "darwin":
		return filepath.Join(home, "Library", "Application Support", "headroom")
	}
	return filepath.Join(home, ".local", "state", "headroom")
}

// runsInPod needs the token too: every pod has the variable, even one that may not use the API.
func runsInPod() bool {
	if os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return false
	}
	_, err := os.Stat("/var/run/secrets/kubernetes.io/serviceaccount/token")
	return err == nil
}
