package main

import (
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
	flags.BoolVar(&f.wanted, "gang", false, "place all of the pods near each other, or none; the other flags for gangs imply it")
	flags.StringVar(&f.overrides.Topology, "topology", "", "`name` of the topology to place the gang in (default the first that has its levels)")
	flags.StringVar(&f.overrides.RequiredLevel, "require-level", "", "keep the gang within one unit of this `level`, such as block")
	flags.StringVar(&f.overrides.PreferredLevel, "prefer-level", "", "keep the gang within as few units of this `level` as can be")
	flags.StringVar(&f.overrides.MaxLatency, "max-latency", "", "longest `time` between any two of the gang's nodes, such as 10us")
	flags.StringVar(&f.overrides.MinBandwidth, "min-bandwidth", "", "least `rate` between any two of the gang's nodes, such as 100Gbps")
	flags.StringSliceVar(&f.running, "running", nil, "a member of the gang that runs already, as `RANK=NODE`; repeatable")
}

func (f *gangFlags) apply(request *headroomv1.PlacementRequest) error {
	anyFlagSet := f.wanted || len(f.running) > 0 || proto.Size(&f.overrides) > 0
	if !anyFlagSet {
		return nil
	}
	if len(request.Gangs) == 0 {
		switch {
		case len(request.Pods) != 1:
			return fmt.Errorf("a gang is made of one workload, and the files hold %d; describe several in a PlacementRequest's gangs", len(request.Pods))
		case request.Pods[0].EveryNode:
			return errors.New("a pod for every node makes no gang; give its size with --count")
		}
		request.Gangs = []*headroomv1.Gang{{Workers: request.Pods[0]}}
		request.Pods = nil
	}
	for _, gang := range request.Gangs {
		proto.Merge(gang, &f.overrides)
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

// resize sets the number of a gang's workers.
func resize(gang *headroomv1.Gang, count int32) {
	if gang.Workers != nil && max(1, gang.Workers.Count) != count {
		// The member names belonged to the ranks of the old size.
		gang.MemberNames = nil
		gang.Workers.Count = count
	}
}
