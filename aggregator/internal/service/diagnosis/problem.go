package diagnosis

import (
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// Problem is one fault, and every node that has it.
type Problem struct {
	Cause Cause
	// Nodes is in order of name. It is empty for a fault of the aggregator.
	Nodes []string
}

// Cause is one of the types in this file. Nodes with equal causes share one Problem.
type Cause interface{ isCause() }

// WatchFault means that a kind of object cannot be read from the Kubernetes API, or written to it.
type WatchFault struct{ Watch cluster.WatchState }

// DatabaseFault means that the aggregator cannot read the changes that Postgres has committed.
type DatabaseFault struct{ Err error }

// DatabaseWriteFault means that Postgres answers, but does not take writes.
type DatabaseWriteFault struct{ Err error }

// LostPlace means that a hold has places on nodes that can no longer take its pods.
type LostPlace struct {
	Hold  string
	Cause reason.Cause
}

// DefinitionClash means that the config folder or a custom resource defines a name that has another owner.
type DefinitionClash struct{ model.DefinitionClash }

// NoExporter means that no exporter reports the node.
type NoExporter struct {
	// HasNUMATotals is set when a NodeResourceTopology describes the node.
	HasNUMATotals bool
}

// StaleReport means that the node's exporter has been silent for too long.
type StaleReport struct{}

// NameClash means that more than one exporter reports under the node's name.
type NameClash struct{}

// UnknownNode means that an exporter reports a node that the watched cluster lacks.
type UnknownNode struct{}

// FailedSource means that the exporter cannot read one of its sources. Message is the exporter's error.
type FailedSource struct{ Source, Message string }

// KubeletNotSeen means that the node has a kubelet, and its exporter sees none.
type KubeletNotSeen struct{}

// UnreadablePolicy means that the exporter cannot tell how the kubelet is configured.
type UnreadablePolicy struct{ Doubt reason.Doubt }

// NotModelled means that the kubelet uses a feature for which Headroom has no model.
type NotModelled struct{ Doubt reason.Doubt }

func (WatchFault) isCause()         {}
func (DatabaseFault) isCause()      {}
func (DatabaseWriteFault) isCause() {}
func (LostPlace) isCause()          {}
func (DefinitionClash) isCause()    {}
func (NoExporter) isCause()         {}
func (StaleReport) isCause()        {}
func (NameClash) isCause()          {}
func (UnknownNode) isCause()        {}
func (FailedSource) isCause()       {}
func (KubeletNotSeen) isCause()     {}
func (UnreadablePolicy) isCause()   {}
func (NotModelled) isCause()        {}
