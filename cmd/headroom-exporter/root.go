package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/cmd/internal/cli"
	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/exporter"
)

func rootCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "headroom-exporter",
		Short: "Report who has which CPUs, memory and devices on this node",
		Long: `Serve Prometheus metrics on who has which CPUs, memory and devices on this
node, and push each change to Headroom's aggregator. The exporter changes nothing
that it reads. It needs root to read the kubelet's socket and state files.

Every flag can also be set by an environment variable, such as
HEADROOM_WEB_LISTEN_ADDRESS for --web.listen-address.`,
		Example: `  # Print this host's metrics
  headroom-exporter --once

  # Serve metrics to the network, and push to an aggregator
  headroom-exporter --web.listen-address :19410 --aggregator headroom.example:19412

  # Declare what cannot be discovered
  headroom-exporter --resources 'bandwidth:2.5;fpga:{a,b}' --label rack=r7

  # Look at a capture of another node
  headroom-exporter --from node.tar.gz --once`,
	}
	openNode := nodeFlags(cmd)
	newLogger := cli.LogFlags(cmd)
	var cfg exporter.ServeConfig
	flags := cmd.Flags()
	once := flags.Bool("once", false, "print the metrics and exit, without serving or pushing")
	flags.Var(ownersFlag{&cfg.Options}, "owner-metrics",
		"`which` containers get their own metric series: =exclusive (containers with exclusive CPUs or devices), =all or =none")
	flags.Lookup("owner-metrics").NoOptDefVal = "all"
	flags.StringVar(&cfg.ListenAddress, "web.listen-address", "127.0.0.1:19410", "serve metrics on this `host:port`")
	flags.StringVar(&cfg.WebConfigFile, "web.config.file", "", "`file` that sets up TLS and basic auth, in exporter-toolkit's format")
	flags.BoolVar(&cfg.Pprof, "pprof", false, "serve Go's profiles under /debug/pprof/, with the TLS and authentication of --web.config.file")
	flags.StringVar(&cfg.Aggregator, "aggregator", "", "push to the aggregator's gRPC service at this `host:port`")
	flags.StringVar(&cfg.StateDir, "state-dir", defaultStateDir(),
		"`folder` that keeps unsent reports, and the counter that orders reports, across restarts")
	spoolSize := flags.String("spool-size", "64Mi", "largest `size` on disk of the spool, which keeps reports while the aggregator cannot be reached")
	flags.BoolVar(&cfg.Credentials.TLS, "aggregator-tls", false,
		"connect to the aggregator over TLS; the other --aggregator flags for certificates imply this flag")
	flags.StringVar(&cfg.Credentials.CAFile, "aggregator-ca-file", "",
		"verify the aggregator's certificate with the CAs in this `file`, in place of the system's CAs")
	flags.StringVar(&cfg.Credentials.ServerName, "aggregator-server-name", "",
		"`name` that the aggregator's certificate must have (default the host of --aggregator)")
	flags.StringVar(&cfg.Credentials.CertFile, "aggregator-cert-file", "", "authenticate to the aggregator with the client certificate in this `file`")
	flags.StringVar(&cfg.Credentials.KeyFile, "aggregator-key-file", "", "`file` with the private key of --aggregator-cert-file")
	flags.StringVar(&cfg.Credentials.TokenFile, "aggregator-token-file", "", "authenticate to the aggregator with the bearer token in this `file`")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if !cfg.Pprof {
			runtime.MemProfileRate = 0 // Sampling the heap costs memory, and only --pprof serves the samples.
		}
		cfg.Log, err = newLogger()
		if err != nil {
			return err
		}
		cfg.Version = cli.Version()
		size, err := resource.ParseQuantity(*spoolSize)
		cfg.SpoolBytes = size.Value()
		if err != nil || cfg.SpoolBytes <= 0 {
			return cli.BadInput(fmt.Errorf("--spool-size: %q is not a size such as 64Mi", *spoolSize))
		}
		node, err := openNode()
		if err != nil {
			return markBadInput(err)
		}
		defer node.Close()
		if !*once {
			return markBadInput(exporter.Serve(cmd.Context(), node, cfg))
		}
		if cfg.Aggregator != "" {
			cfg.Log.Warn("--once pushes nothing to --aggregator")
		}
		return exporter.WriteMetrics(cmd.Context(), cmd.OutOrStdout(), node, cfg.Options)
	}
	cmd.AddCommand(captureCommand(), maskCommand())
	return cmd
}

func defaultStateDir() string {
	home, err := os.UserHomeDir()
	if os.Geteuid() == 0 || err != nil {
		return "/var/lib/headroom-exporter"
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "headroom-exporter")
}

func markBadInput(err error) error {
	if errors.Is(err, collector.ErrBadInput) {
		return cli.BadInput(err)
	}
	return err
}
