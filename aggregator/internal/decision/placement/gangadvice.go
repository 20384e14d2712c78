package placement

import "github.com/headroom/headroom/aggregator/internal/model/reason"

// GangAdvice says how one gang lies in its topology, or why it has no place. Exactly one of Place and Refusal is set.
type GangAdvice struct {
	Name     string
	Topology string
	// Size counts the workers and the leader.
	Size    int
	Verdict reason.Verdict
	Place   *GangPlace
	Refusal *GangRefusal
	// Group is empty unless the gang is one pod set of a larger gang.
	Group string
	// position is the gang's index in the request.
	position int
}

// GangPlace is where a gang's pods go.
type GangPlace struct {
	// Nodes has every member's node by rank, including those of the running members.
	Nodes []string
	// Unit is the smallest unit that contains all of those nodes.
	Unit Unit
	// Levels is from the top down. Preferred is the entry of the gang's preferred level, or is zero.
	Levels    []LevelUse
	Preferred LevelUse
	// Optimal is set when no valid place is better.
	Optimal bool
	// Doubts is what is unknown of the network there.
	Doubts []reason.Doubt
}

// Unit is one unit of a topology. The zero value is the whole topology.
type Unit struct{ Level, Path string }

// LevelUse is how many units of one level a gang uses.
type LevelUse struct {
	Level string
	Units int
}

// GangRefusal says how far a gang is from having a place.
type GangRefusal struct {
	Cause GangCause
	// Fits is the most of the gang's pods that fit under its constraints, and Unit is the smallest unit that holds those.
	// FitsUnproved is set when more may fit.
	Fits         int
	Unit         Unit
	FitsUnproved bool
	// Unconstrained is how many of the pods the nodes take in all, under no constraint.
	Unconstrained int
	// Blocking has each limit without which the gang would fit, or all of them if no single one is to blame.
	// It is empty if the nodes take too few pods even without any.
	Blocking []reason.GangLimit
	// ByAPIServer is set only for NotAdmitted.
	ByAPIServer reason.Refusal
	// GroupLevel is set only for GroupInNoOneUnit.
	GroupLevel string
	// Workers is set only for TooFewSharedDevices.
	Workers int
	// UnlabelledNodes counts the nodes that would take a pod, but lack a label of the topology.
	// NodesOutside counts the nodes that the topology leaves out. Both are set only for NoPlace.
	UnlabelledNodes, NodesOutside int
}

// GangCause is why a gang has no place.
type GangCause int

const (
	// NoPlace means that every place was ruled out.
	NoPlace GangCause = iota
	// SearchIncomplete means that no place was found, and not every one could be tried.
	SearchIncomplete
	// OnlyInOtherOrder means that the gang has no place beside the gangs before it, but has one alone.
	OnlyInOtherOrder
	// TooFewSharedDevices means that the devices or claims that the pods share run out.
	TooFewSharedDevices
	// SharedDevicesOutOfReach means that those do not reach over the gang's best place, and no other place was tried.
	SharedDevicesOutOfReach
	// NotAdmitted means that some of the pods could not be created, or lack an object that they need.
	NotAdmitted
	// NoPlaceBesideOthers means that the gang has a place alone, but the request's pods have none together.
	NoPlaceBesideOthers
	// OtherSetRefused means that another pod set of the gang's group has no place.
	OtherSetRefused
	// GroupInNoOneUnit means that the pod sets of the gang's group have places, but none was found in one unit of its required level.
	GroupInNoOneUnit
)
