package exporter

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/exporter-toolkit/web"

	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/exporter/internal/metrics"
)

const (
	leastSpoolBytes   = 4 << 10
	defaultSpoolBytes = 64 << 20
)

// Options govern the metrics. The zero value logs nothing, and names the owners
// of exclusive CPUs or devices, in at most 2,000 series.
type Options struct {
	// OmitOwners leaves out the series that name pods and containers.
	OmitOwners bool
	// AllOwners gives every container series of its own, however many. OmitOwners overrides it.
	AllOwners bool
	// Version is shown in headroom_exporter_build_info.
	Version string
	Log     *slog.Logger
}

// ServeConfig says where to serve and push.
type ServeConfig struct {
	Options
	// ListenAddress is HOST:PORT. Port 0 picks a free one, which is logged.
	ListenAddress string
	// WebConfigFile sets up TLS and basic auth, in exporter-toolkit's format.
	WebConfigFile string
	// Pprof serves Go's profiles under /debug/pprof/. WebConfigFile protects them like every other route.
	Pprof bool
	// Aggregator is a gRPC address, HOST:PORT. When it is empty nothing is pushed.
	Aggregator  string
	Credentials Credentials
	// StateDir keeps the order of reports, and those not yet acknowledged, across restarts. It must be set in order to
	// push. While the folder cannot be written, pushing goes on without a spool.
	StateDir string
	// SpoolBytes bounds the file of reports that are not yet acknowledged. It is 64 MiB when zero.
	SpoolBytes int64
}

func (o Options) logger() *slog.Logger {
	if o.Log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return o.Log
}

func (o Options) input(reading collector.Reading, usage collector.Usage) metrics.Input {
	in := metrics.Input{Reading: reading, Usage: usage, Version: o.Version}
	if o.OmitOwners {
		in.Owners = metrics.NoOwners
	} else if o.AllOwners {
		in.Owners = metrics.AllOwners
	}
	return in
}

func (c ServeConfig) validate() error {
	if _, ok := portOf(c.ListenAddress); !ok {
		return badInput("listen address %q is not HOST:PORT, such as 127.0.0.1:19410", c.ListenAddress)
	}
	if err := web.Validate(c.WebConfigFile); err != nil {
		return badInput("web config file %s: %s", c.WebConfigFile, withoutValues(err.Error()))
	}
	if c.Aggregator == "" {
		return nil
	}
	// The address is not repeated, since a URL may hold a password.
	if port, ok := portOf(c.Aggregator); !ok || port == 0 {
		return badInput("the aggregator's gRPC address must be HOST:PORT with no scheme, such as 127.0.0.1:19412")
	}
	if c.StateDir == "" {
		return badInput("pushing to an aggregator needs a state folder")
	}
	if info, err := os.Stat(c.StateDir); err == nil && !info.IsDir() {
		return badInput("state folder: %s is not a folder", c.StateDir)
	}
	if c.SpoolBytes != 0 && c.SpoolBytes < leastSpoolBytes {
		return badInput("the spool must have at least %d bytes", leastSpoolBytes)
	}
	if _, _, err := c.Credentials.read(); err != nil {
		return badInput("credentials for the aggregator: %w", err)
	}
	return nil
}

func portOf(address string) (port uint64, ok bool) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsAny(host, "/@?# ") {
		return 0, false
	}
	port, err = strconv.ParseUint(digits, 10, 16)
	return port, err == nil
}

// inputError is a collector.ErrBadInput that adds no words to its message.
type inputError struct{ error }

func (e inputError) Unwrap() []error { return []error{e.error, collector.ErrBadInput} }

func badInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }
