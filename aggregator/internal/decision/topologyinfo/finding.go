package topologyinfo

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// Finding is one fault of a topology, with the nodes that it concerns.
type Finding struct {
	Cause Cause
	Nodes []string
}

// FindingGroup is what one check found in one topology. It has at least one finding, and all have the same type of cause.
type FindingGroup struct {
	// Topology is nil for findings about the nodes' annotations, which belong to no one topology.
	Topology *network.Topology
	Findings []Finding
}

// Cause says what is wrong. Only the types in this file implement it.
type Cause interface{ isCause() }

// UnreadableAnnotation is a network.SwitchesAnnotation that cannot be parsed.
type UnreadableAnnotation struct {
	// ParseError is the text of the parser's error.
	ParseError string
}

// Tier is a level or a switch on the path from a node to the top of its topology.
type Tier struct {
	// Level is empty for the whole cluster. Switch is empty for a level.
	Level, Switch string
	Latency       time.Duration
}

// LevelLatencyFalls is a level whose latency is less than that of a level below it.
type LevelLatencyFalls struct{ Lower, Upper Tier }

// SwitchLatencyFalls is a switch to which a node's annotation gives less latency than to a switch below it.
type SwitchLatencyFalls struct{ Lower, Upper Tier }

// SeveralParents is a unit's name that appears under more than one parent.
type SeveralParents struct {
	Level, Unit string
	// Parents has the parents' paths, beginning with the parent under which the unit has the fewest nodes.
	Parents []string
}

// ImportNote is a note that was stored with a topology when it was imported.
type ImportNote struct{ Note string }

// MissingLabel is the label of a level that some nodes lack.
type MissingLabel struct{ Level, Label string }

// NotInFleet is about the nodes that a topology lists and the fleet lacks.
type NotInFleet struct{}

// NotInTree is about the nodes of the fleet that a topology does not list.
type NotInTree struct{}

func (UnreadableAnnotation) isCause() {}
func (LevelLatencyFalls) isCause()    {}
func (SwitchLatencyFalls) isCause()   {}
func (SeveralParents) isCause()       {}
func (ImportNote) isCause()           {}
func (MissingLabel) isCause()         {}
func (NotInFleet) isCause()           {}
func (NotInTree) isCause()            {}
