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
	"github.com/headroom/headroom/collector/internal/deviceuse"
	"github.com/headroom/headroom/collector/internal/gather"
	"github.com/headroom/headroom/collector/internal/kubeletconfig"
	"github.com/headroom/headroom/collector/internal/tree"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Options say how to read a node. The zero value is a good start.
type Options struct {
	// NodeName overrides every other source of the node's name.
	NodeName string
	// Labels are added to the labels of the Node object, and win over them.
	Labels map[string]string
	// Resources declare what cannot be discovered, in Mesos or Swarmkit syntax.
	Resources []string
	// ResourcesFile declares more resources, in that syntax or in YAML. The file is read again when it changes.
	ResourcesFile string

	// The rest is for live hosts only.

	// Root is where the host's files are. It is "/" when empty.
	Root string
	// KubeletDir is the kubelet's folder as the host sees it. When empty it is
	// found from the kubelet's flags, or else from the usual places.
	KubeletDir string
	// KubeletURL is asked for /configz and /pods.
	KubeletURL string
	// OnlyConfigz leaves out /pods, which needs more rights.
	OnlyConfigz bool
	// APIServerURL is asked for this node's Node object.
	APIServerURL string
	// TokenFile holds a bearer token for the kubelet and the API server. CAFile holds the authorities to trust.
	TokenFile, CAFile string
	// InsecureKubeletTLS accepts any certificate from the kubelet.
	InsecureKubeletTLS bool
	// DCGMURL is that of this node's dcgm-exporter, which is asked how busy the GPUs are.
	DCGMURL string
}

var (
	// ErrBadInput is wrapped by every error that the caller's input causes.
	ErrBadInput = errors.New("bad input")
	// ErrNotCapture says that a path or stream holds no capture at all. It wraps ErrBadInput.
	ErrNotCapture error = inputError{errors.New("not a capture")}
)

// inputError wraps ErrBadInput, but adds no words to the message of its cause.
type inputError struct{ cause error }

func (e inputError) Error() string   { return e.cause.Error() }
func (e inputError) Unwrap() []error { return []error{e.cause, ErrBadInput} }

func badInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

// Reading is one reading of a node.
type Reading struct {
	// Snapshot is never modified afterwards, and the caller must not modify it. Readings of an unchanged node
	// share one snapshot.
	Snapshot *headroomv1.NodeSnapshot
	// Sources has an entry for each source in the snapshot.
	Sources []SourceTiming
}

// SourceTiming holds the times of a source. They change with every reading, so they are not in the snapshot.
type SourceTiming struct {
	Name string
	// Duration is how long the source took to read.
	Duration time.Duration
	// LastSuccess is zero if the source has never been read successfully.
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
	// deviceSources is nil for a capture.
	deviceSources *deviceuse.Sources
	release       func() error
	// leastFollowUp puts off the readings that follow a change. Only tests set it.
	leastFollowUp time.Duration

	// mu lets one reading run at a time.
	mu          sync.Mutex
	gatherer    *gather.Gatherer
	reconciler  account.Reconciler
	lastSuccess map[string]time.Time
	// firstReading is the reading that validated a capture. The first call of Read returns it.
	firstReading *watchedReading
}

// watchedReading is a reading, with what Watch needs in order to time the next one.
type watchedReading struct {
	Reading
	folders       []string
	expectsChange bool
	filesHidden   bool
	recheckAt     time.Time
}

// Read reads every source. It never fails as a whole.
func (c *Collector) Read(ctx context.Context) Reading { return c.read(ctx).Reading }

func (c *Collector) read(ctx context.Context) watchedReading {
	c.mu.Lock()
	defer c.mu.Unlock()
	if first := c.firstReading; first != nil {
		c.firstReading = nil
		return *first
	}
	return c.account(c.gather(ctx, c.gatherer))
}

func (c *Collector) gather(ctx context.Context, gatherer *gather.Gatherer) gather.Outcome {
	outcome := gatherer.Gather(ctx)
	outcome.Facts.Labels = c.labels
	config := outcome.Facts.Config
	if c.configFromFlags && config != nil && config.Source == kubeletconfig.FromFile {
		config.Source = kubeletconfig.FromFlags
	}
	return outcome
}

func (c *Collector) account(outcome gather.Outcome) watchedReading {
	result := c.reconciler.Reconcile(outcome.Facts)
	c.meter.setOwners(result.Owners)
	reading := Reading{Snapshot: result.Snapshot}
	now := time.Now()
	for _, source := range result.Snapshot.Sources {
		if source.State == headroomv1.SourceState_SOURCE_STATE_OK {
			c.lastSuccess[source.Name] = now
		}
		reading.Sources = append(reading.Sources, SourceTiming{
			Name:        source.Name,
			Duration:    outcome.Durations[source.Name],
			LastSuccess: c.lastSuccess[source.Name],
		})
	}
	return watchedReading{
		Reading:       reading,
		folders:       outcome.Folders,
		expectsChange: outcome.ExpectsChange,
		filesHidden:   outcome.FilesHidden,
		recheckAt:     result.RecheckAt,
	}
}

// Close releases the files and connections that the collector holds.
func (c *Collector) Close() error {
	c.meter.close()
	return c.release()
}
