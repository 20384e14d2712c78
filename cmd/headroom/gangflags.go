package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// gangFlags make a gang of a request's one workload, or change the gangs that it has.
type gangFlags struct {
	wanted  bool
	running []string
	// overrides holds the fields that flags set. They replace the same fields of each gang in the request.
	overrides headroomv1.Gang
}

func (f *gangFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.wanted, "gang", false,
		"treat the pods as a gang: place all of them near each other, or place none; any other flag for gangs implies --gang")
	flags.StringVar(&f.overrides.Topology, "topology", "",
		"`name` of the topology to place the gang in (default the first topology that has the levels asked for)")
	flags.StringVar(&f.overrides.RequiredLevel, "require-level", "", "keep the gang within one unit of this topology `level`, such as block")
	flags.StringVar(&f.overrides.PreferredLevel, "prefer-level", "", "keep the gang within as few units of this topology `level` as possible")
	flags.StringVar(&f.overrides.MaxLatency, "max-latency", "", "highest latency between any two of the gang's nodes, as a `time` such as 10us")
	flags.StringVar(&f.overrides.MinBandwidth, "min-bandwidth", "", "lowest bandwidth between any two of the gang's nodes, as a `rate` such as 100Gbps")
	flags.StringSliceVar(&f.running, "running", nil, "a pod of the gang that is already running, as `RANK=NODE`; repeatable")
}

func (f *gangFlags) apply(request *headroomv1.PlacementRequest) error {
	anyFlagSet := f.wanted || len(f.running) > 0 || proto.Size(&f.overrides) > 0
	if !anyFlagSet {
		return nil
	}
	if len(request.Gangs) == 0 {
		if err := makeGang(request); err != nil {
			return err
		}
	}
	for _, gang := range request.Gangs {
		if err := f.override(gang); err != nil {
			return err
		}
	}
	if len(f.running) == 0 {
		return nil
	}
	if len(request.Gangs) > 1 {
		return fmt.Errorf("--running: the files hold %d gangs, and it can be about only one", len(request.Gangs))
	}
	gang := request.Gangs[0]
	gang.Running = nil
	for _, member := range f.running {
		text, node, _ := strings.Cut(member, "=")
		rank, err := strconv.ParseUint(text, 10, 31)
		if err != nil || node == "" {
			return fmt.Errorf("--running: %q is not RANK=NODE, such as 0=worker-1", member)
		}
		gang.Running = append(gang.Running, &headroomv1.RunningMember{Rank: int32(rank), Node: node})
	}
	return nil
}

// makeGang turns the pods of the request's one workload into a gang, or into a group of gangs if it has several sorts of pod.
func makeGang(request *headroomv1.PlacementRequest) error {
	workloads := byWorkload(request.Pods)
	switch {
	case len(workloads) != 1:
		return fmt.Errorf("a gang is made of one workload, and the files hold %d; describe several in a PlacementRequest's gangs", len(workloads))
	case request.Pods[0].EveryNode:
		return errors.New("a pod for every node makes no gang; give its size with --count")
	}
	for _, pod := range request.Pods {
		gang := &headroomv1.Gang{Workers: pod}
		if len(request.Pods) > 1 {
			gang.Group = &headroomv1.GangGroup{Name: pod.GetUpdate().GetWorkload()}
		}
		request.Gangs = append(request.Gangs, gang)
	}
	request.Pods = nil
	return nil
}

// override applies the flags to a gang. For one pod set of a group, the levels apply to the whole group.
func (f *gangFlags) override(gang *headroomv1.Gang) error {
	if gang.Group == nil {
		proto.Merge(gang, &f.overrides)
		return nil
	}
	if f.overrides.MaxLatency != "" || f.overrides.MinBandwidth != "" {
		return fmt.Errorf("--max-latency and --min-bandwidth are for pods that are alike, and those of %s differ; use --require-level", gang.Group.Name)
	}
	gang.Topology = cmp.Or(f.overrides.Topology, gang.Topology)
	gang.Group.RequiredLevel = cmp.Or(f.overrides.RequiredLevel, gang.Group.RequiredLevel)
	gang.Group.PreferredLevel = cmp.Or(f.overrides.PreferredLevel, gang.Group.PreferredLevel)
	return nil
}
