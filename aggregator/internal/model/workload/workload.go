package workload

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// Workload is the pods that one request asks about.
type Workload struct {
	// Gangs are placed first and then Pods, each in order.
	Gangs []*Gang
	Pods  []*model.PodSpec
	// Claims has the ResourceClaims and templates that came with the request. In a workload without pods, each stands for a pod.
	Claims []*model.ClaimSpec
	// Skipped names the objects of the request's files that may start pods and could not be read.
	Skipped []string
}

// Gang is pods that are placed together or not at all. It names a topology level by its name or its node label.
type Gang struct {
	// Name is empty if the gang goes by its workers' name.
	Name string
	// Workers has a Count that includes the workers that are running.
	Workers *model.PodSpec
	// Leader is one more pod, which has rank 0. It may be nil.
	Leader *model.PodSpec
	// Topology is empty for the fleet's first topology that has every level that the gang names.
	Topology string
	// All pods must lie in one unit of RequiredLevel, and should lie in as few units of PreferredLevel as they can.
	RequiredLevel, PreferredLevel string
	Constraints                   []LevelConstraint
	Slices                        []Slice
	// MaxLatency and MinBandwidth hold between any two of the gang's nodes. They are as written, such as "10us" and "100Gbps".
	MaxLatency, MinBandwidth string
	Running                  []RunningMember
	// MemberNames has the pods' names by rank, if the pods have their own.
	MemberNames []string
}

// LevelConstraint governs how each parent's pods are split among its units of one level. A number that is 0 sets no limit.
type LevelConstraint struct {
	Level string
	// Spread evens out the units' shares. Otherwise the pods are packed into the fewest units.
	Spread bool
	// Hard allows only one unit or, with Spread, only one pod in each unit.
	Hard bool
	// Partitions is the exact number of units.
	Partitions int
	// Min, Max and Factor hold for the pods in each unit that is used.
	Min, Max, Factor int
}

// Slice keeps each run of so many workers' ranks within one unit of a level.
type Slice struct {
	Level string
	Size  int
}

// RunningMember is a pod of a gang that has its node already.
type RunningMember struct {
	Rank int
	Node string
}

// Specs returns the workload's pods, and then the workers and leaders of its gangs.
func (w Workload) Specs() []*model.PodSpec {
	specs := slices.Clone(w.Pods)
	for _, gang := range w.Gangs {
		specs = append(specs, gang.Workers)
		if gang.Leader != nil {
			specs = append(specs, gang.Leader)
		}
	}
	return specs
}
