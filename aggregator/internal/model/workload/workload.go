package workload

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// Workload is the pods that one request asks about.
type Workload struct {
	// Gangs are placed first and then Pods, each in order.
	Gangs []*Gang
	Pods  []*model.PodSpec
	// Claims has the ResourceClaims and templates that came with the request. In a workload without pods, each stands for a pod.
	Claims []*model.ClaimSpec
	// Objects has the quotas, classes, volumes and other objects that are applied together with the pods.
	Objects []kubeobject.Object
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
	// Exclusive is zero unless the gang has a topology domain to itself.
	Exclusive ExclusiveTopology
	// Group is zero unless the gang is one pod set of a larger gang.
	Group GangGroup
}

// GangGroup joins the gangs that have the same group name. They are placed together or not at all.
type GangGroup struct {
	Name string
	// The pods of all sets must lie in one unit of RequiredLevel, and should lie in one of PreferredLevel.
	RequiredLevel, PreferredLevel string
	// MinPods is the fewest pods of all sets together with which the group starts, if its sets are elastic.
	MinPods int
}

// ExclusiveTopology keeps a gang's pods within one value of a node label, and keeps other exclusive gangs out of it.
type ExclusiveTopology struct {
	TopologyKey string
	// GroupLabel is the pod label whose value tells one such gang from another.
	GroupLabel string
	// AllNamespaces is set when the gangs of other namespaces are kept out too.
	AllNamespaces bool
}

// Apply returns the spec of a gang's pod with the label and the terms that its controller's webhook adds.
func (e ExclusiveTopology) Apply(spec model.PodSpec, group string) *model.PodSpec {
	if e.TopologyKey == "" {
		return &spec
	}
	spec.Labels = labels.Merge(spec.Labels, labels.Set{e.GroupLabel: group})
	spec.UnknownLabels = slices.DeleteFunc(slices.Clone(spec.UnknownLabels), func(key string) bool { return key == e.GroupLabel })
	term := model.PodAffinityTerm{LabelSelector: new(e.GroupLabel), TopologyKey: e.TopologyKey}
	if e.AllNamespaces {
		term.NamespaceSelector = new("")
	}
	sameGroup := term
	sameGroup.MatchLabelKeys = []string{e.GroupLabel}
	spec.Affinity = append(slices.Clip(spec.Affinity), sameGroup)
	otherGroups := term
	otherGroups.MismatchLabelKeys = []string{e.GroupLabel}
	spec.AntiAffinity = append(slices.Clip(spec.AntiAffinity), otherGroups)
	return &spec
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
