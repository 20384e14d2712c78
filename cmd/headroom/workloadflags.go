package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// workloadFlags describe the new workloads of a scenario or a plan.
type workloadFlags struct {
	// counted has the values of --workload.
	counted []string
	request requestFlags
}

func (f *workloadFlags) register(cmd *cobra.Command, q *query) {
	cmd.Flags().StringArrayVar(&f.counted, "workload", nil, "add COUNT copies of the pods or gangs in FILE, as `FILE=COUNT`; repeatable")
	f.request.register(cmd, q)
	f.request.registerRanking(cmd, q)
}

// build merges -f, the pod flags and each --workload into one request, which is nil if none of them was given.
// It overwrites the files and the pod in f.request, so it can be called only once.
func (f *workloadFlags) build(cmd *cobra.Command, q *query) (request *headroomv1.PlacementRequest, notes []string, err error) {
	if len(f.request.manifests.paths) > 0 || f.request.pod.isSet() {
		request, notes, err = f.request.build(cmd, q)
		if err != nil {
			return nil, nil, err
		}
	}
	for _, text := range f.counted {
		path, count, err := splitCount("workload", text)
		if err != nil {
			return nil, nil, err
		}
		f.request.manifests.paths = []string{path}
		f.request.pod = podFlags{}
		part, more, err := f.request.build(cmd, q)
		if err != nil {
			return nil, nil, err
		}
		if strings.Contains(text, "=") {
			multiply(part, count)
		}
		notes = append(notes, more...)
		if request == nil {
			request = part
			continue
		}
		part.Options = nil
		proto.Merge(request, part)
	}
	return request, notes, nil
}

// multiply makes the request ask for count copies of each pod and of each gang.
func multiply(request *headroomv1.PlacementRequest, count int32) {
	for _, pod := range request.GetPods() {
		pod.Count = count
		pod.EveryNode = false
	}
	// The copies come on top of any pods that the workload runs already, so they update none.
	for pod := range podSpecsOf(request) {
		pod.Update = nil
	}
	for _, gang := range request.GetGangs() {
		for i := int32(2); i <= count; i++ {
			another := proto.CloneOf(gang)
			another.Name = fmt.Sprint(gang.GetName(), "-", i)
			another.MemberNames = nil
			another.Running = nil
			request.Gangs = append(request.Gangs, another)
		}
	}
}
