package reason

// This file has the reasons that only a gang has.

// LevelIgnored means that only some nodes have a level's label, so units of one name below that level were taken to be the
// same.
type LevelIgnored struct {
	stateUnknown
	Label string
}

// UnitUnknown means that a node lacks a label, so it may share its unit of a level with another node.
type UnitUnknown struct {
	stateUnknown
	Node  string
	Level string
}

// PathUnknown means that the path between two nodes is not known to keep the gang's limits on latency and bandwidth.
type PathUnknown struct {
	stateUnknown
	From string
	To   string
}

// GangLimit is one thing that can keep a gang from having a place.
type GangLimit struct {
	Kind GangLimitKind
	// Level is the topology level that the limit is about. Parent is the level above it, or is empty for the top level.
	Level, Parent string
	Count         int
	// Bound is a latency or a bandwidth, as the request wrote it.
	Bound string
}

// GangLimitKind says which of a GangLimit's fields are set, and what they mean.
type GangLimitKind int

const (
	// AllInOneUnit keeps all pods in one unit of Level.
	AllInOneUnit GangLimitKind = iota + 1
	// NoLinkBetweenUnits does the same, because no link joins two units of the top Level.
	NoLinkBetweenUnits
	// OneUnitPerParent allows one unit of Level in each unit of Parent.
	OneUnitPerParent
	// UnitsPerParent demands exactly Count units of Level in each unit of Parent.
	UnitsPerParent
	// OnePodPerUnit allows one pod in each unit of Level.
	OnePodPerUnit
	// MinPodsPerUnit demands at least Count pods in each unit of Level that is used.
	MinPodsPerUnit
	// MaxPodsPerUnit allows at most Count pods in each unit of Level.
	MaxPodsPerUnit
	// MultiplePerUnit demands a multiple of Count pods in each unit of Level.
	MultiplePerUnit
	// SlicePerUnit keeps each run of Count ranks in one unit of Level.
	SlicePerUnit
	// MaxLatency allows a latency of at most Bound between any two nodes.
	MaxLatency
	// MinBandwidth demands a bandwidth of at least Bound between any two nodes.
	MinBandwidth
	// LeaderFitsNowhere means that no node takes the gang's leader.
	LeaderFitsNowhere
	// LeaderTakesWorkersRoom means that the workers fit only without the leader.
	LeaderTakesWorkersRoom
	// SharedDevices means that the devices or claims that the pods share run out.
	SharedDevices
	// PodRules is the pods' affinity, anti-affinity, spread constraints and volumes.
	PodRules
)

// StagesNotAllTried warns that only some of the sets of pods that can run at once were placed.
type StagesNotAllTried struct{ warning }

// StageFitsOnlyAlone warns that a stage has no room beside the places that pods have from another stage.
type StageFitsOnlyAlone struct{ warning }
