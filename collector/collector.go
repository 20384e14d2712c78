// Package collector reads one Linux node, live or captured, into a
// NodeSnapshot: who has which CPUs, memory and devices, on which NUMA node.
//
// It only reads. A source that fails is reported in the snapshot, and what it
// would have told is unknown there.
package collector

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/headroom/headroom/collector/internal/account"
	"github.com/headroom/headroom/collector/internal/gather"
	"github.com/headroom/headroom/collector/internal/kubeletconfig"
	"github.com/headroom/headroom/collector/internal/tree"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Options say how to read a node. The zero value is a good start.
type Options struct {
	// NodeName overrides every other source of the node's name.
	NodeName string
	// Labels are added to the Node object's, and win over them.
	Labels map[string]string
	// Resources declare what cannot be discovered, in Mesos or Swarmkit syntax.
	Resources []string
	// ResourcesFile declares more, in that syntax or YAML. It is read again when it changes.
	ResourcesFile string

	// The rest is for live hosts only.

	// Root is where the host's files are. It is "/" when empty.
	Root string
	// KubeletDir is the kubelet's folder as the host sees it. When empty it is
	// found from the kubelet's flags, or else is /var/lib/kubelet.
	KubeletDir string
	// KubeletURL is asked for /configz and /pods.
	KubeletURL string
	// APIServerURL is asked for this node's Node object.
	APIServerURL string
	// TokenFile holds a bearer token for both, and CAFile the authorities to trust.
	TokenFile, CAFile string
	// InsecureKubeletTLS accepts any certificate from the kubelet.
	InsecureKubeletTLS bool
}

var (
	// ErrBadInput is wrapped by every error that the caller's input causes.
	ErrBadInput = errors.New("bad input")
	// ErrNotCapture says that a path or stream holds no capture at all. It wraps ErrBadInput.
	ErrNotCapture error = inputError{errors.New("not a capture")}
)

// inputError wraps ErrBadInput without saying so.
type inputError struct{ cause error }

func (e inputError) Error() string   { return e.cause.Error() }
func (e inputError) Unwrap() []error { return []error{e.cause, ErrBadInput} }

func badInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

// Reading is one reading of a node.
type Reading struct {
	// Snapshot is never modified afterwards, and the caller must not modify it.
	Snapshot *headroomv1.NodeSnapshot
	// Sources has an entry for each of the snapshot's.
	Sources []SourceTiming
}

// SourceTiming is what moves with time about a source, and so is not in a snapshot.
type SourceTiming struct {
	Name string
	// Duration is how long it took to read.
	Duration time.Duration
	// LastSuccess is zero when there has been none.
	LastSuccess time.Time
}

// Collector reads one node. It is safe for concurrent use.
type Collector struct {
	labels        map[string]string
	resourcesFile string
	// host is empty for a capture.
	host            tree.Host
	configFromFlags bool
	meter           *meter
	release         func() error
	// followUp replaces afterChange in tests.
	followUp time.Duration

	// mu lets one reading run at a time.
	mu          sync.Mutex
	gatherer    *gather.Gatherer
	history     account.History
	lastSuccess map[string]time.Time
	// unread is the reading that checked a capture, kept for the first caller.
	unread *watched
}

// watched is a reading, and what to wait for before the next.
type watched struct {
	Reading
	folders   []string
	settling  bool
	blind     bool
	recheckAt time.Time
}

// Read reads every source. It never fails as a whole.
func (c *Collector) Read(ctx context.Context) Reading { return c.read(ctx).Reading }

func (c *Collector) read(ctx context.Context) watched {
	c.mu.Lock()
	defer c.mu.Unlock()
	if first := c.unread; first != nil {
		c.unread = nil
		return *first
	}
	return c.account(c.gather(ctx, c.gatherer))
}

func (c *Collector) gather(ctx context.Context, gatherer *gather.Gatherer) gather.Outcome {
	outcome := gatherer.Gather(ctx)
	outcome.Facts.Labels = c.labels
	if config := outcome.Facts.Config; c.configFromFlags && config != nil && config.Source == kubeletconfig.FromFile {
		config.Source = kubeletconfig.FromFlags
	}
	return outcome
}

func (c *Collector) account(outcome gather.Outcome) watched {
	result := account.Reconcile(outcome.Facts, c.history)
	c.history = result.History
	c.meter.follow(result.Owners)
	reading := Reading{Snapshot: result.Snapshot}
	now := time.Now()
	for _, source := range result.Snapshot.Sources {
		if source.State == headroomv1.SourceState_SOURCE_STATE_OK {
			c.lastSuccess[source.Name] = now
		}
		reading.Sources = append(reading.Sources, SourceTiming{source.Name, outcome.Durations[source.Name], c.lastSuccess[source.Name]})
	}
	return watched{reading, outcome.Folders, outcome.Settling, outcome.Blind, result.RecheckAt}
}

// Close releases the files and connections that the collector holds.
func (c *Collector) Close() error {
	c.meter.close()
	return c.release()
}
