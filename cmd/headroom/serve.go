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
		Short: "Run the aggregator",
		Long: `Run the aggregator: take exporters' reports over gRPC, keep them in Postgres,
and answer over REST and gRPC. Without --database-url it runs a Postgres of its
own, with the data in --data-dir.`,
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
	flags.StringVar(&f.config.DataDir, "data-dir", defaultDataDir(), "`folder` for the private Postgres")
	flags.StringVar(&f.config.DatabaseURL, "database-url", "", "`URL` of a Postgres to use in place of the private one")
	flags.DurationVar(&f.config.DatabaseWait, "database-wait", 0, "how long to keep trying that Postgres at the start")
	flags.StringVar(&f.config.HTTPAddress, "http-address", defaultHTTPAddress, "`address` to serve REST and the web pages on")
	flags.StringVar(&f.config.GRPCAddress, "grpc-address", "127.0.0.1:19412", "`address` to serve gRPC on, for exporters and clients")
	flags.StringVar(&f.config.Kubeconfig, "kubeconfig", "", "watch the cluster in this `file`")
	flags.BoolVar(&f.config.InCluster, "in-cluster", true, "when running in a pod, watch its cluster; --in-cluster=false turns that off")
	flags.StringVar(&f.config.ConfigDir, "config-dir", "", "keep the classes and pools in this `folder` applied")
	flags.BoolVar(&f.samples, "samples", false, "add a few made-up nodes, marked as samples")
	sampleFleet := flags.Bool("sample-fleet", false, "serve 200 made-up nodes with four weeks of history, from a temporary database")
	sampleSeed := flags.Uint64("sample-seed", 1, "`number` that the sample fleet is made from")
	flags.DurationVar(&f.staleAfter, "stale-after", time.Minute, "how long an exporter may be silent before its node is stale")
	flags.Var(spanFlag{&f.forgetAfter}, "forget-after", "`span` for which an exporter may be silent before its node leaves the fleet (default 24h)")
	f.files.register(cmd, "also serve this capture, object file or folder at `path`; repeatable, - for standard input")
	flags.BoolVar(&f.config.PublishNodeResourceTopology, "publish-node-resource-topology", false, "keep such an object in the cluster for each node that has an exporter")
	flags.Var(spanFlag{&f.config.History.KeepDetail}, "keep-detail", "`span` for which allocations and changes are kept (default: as stored, at first 30d)")
	flags.Var(spanFlag{&f.config.History.KeepRollups}, "keep-rollups", "`span` for which hourly figures are kept (default: as stored, at first 2y)")
	flags.StringSliceVar(&f.config.History.GroupLabels, "group-label", nil,
		"node `labels` to keep history by; repeatable (default: as stored, at first "+strings.Join(aggregator.DefaultGroupLabels(), ",")+")")
	shapes := flags.StringArray("shape", nil, "export how many more of each pod in this workload `file` fit; repeatable")
	flags.BoolVar(&f.config.Pprof, "pprof", false, "serve Go's profiles under /debug/pprof/, to the role admin")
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
