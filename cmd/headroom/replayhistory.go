package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// historyTrace returns a period's pods, and the nodes as they stood at its end.
func historyTrace(ctx context.Context, fleet service, since, until string) (trace aggregator.Trace, notes []string, _ error) {
	list, err := listAllocations(ctx, fleet, &headroomv1.ListAllocationsRequest{Since: since, Until: until}, 0)
	if err != nil {
		return trace, nil, err
	}
	trace.Pods = podsOf(list.GetAllocations())
	if trace.Pods == nil {
		return trace, nil, cli.BadInput(errors.New("history has no pods in that period"))
	}
	all, err := listAll(ctx, fleet, "", until)
	nodes := all.GetNodes()
	for i := 0; i < len(nodes) && err == nil; i++ {
		node := nodes[i]
		if node.GetSummary().GetNumaNodes() > 0 {
			node, err = fleet.GetNode(ctx, &headroomv1.GetNodeRequest{Name: node.GetName(), At: until})
		}
		if node.GetSnapshot() != nil {
			node.Snapshot.Labels = node.GetLabels()
		}
		trace.Nodes = append(trace.Nodes, aggregator.TraceNode{
			Snapshot:    node.GetSnapshot(),
			Name:        node.GetName(),
			Labels:      node.GetLabels(),
			Allocatable: node.GetSummary().GetAllocatable(),
		})
	}
	notes = list.GetWarnings()
	if !slices.ContainsFunc(list.GetAllocations(), (*headroomv1.Allocation).GetFromCluster) {
		notes = append(notes, "no cluster was watched, so the pods have no node selectors or tolerations")
	}
	return trace, notes, err
}

// podsOf takes allocations in order of their starts, and joins each pod's. The cluster's spec is the better one.
func podsOf(allocations []*headroomv1.Allocation) (pods []aggregator.TracePod) {
	type name struct{ node, namespace, pod string }
	places := map[name]int{}
	uids := map[name]string{}
	for _, a := range allocations {
		if a.GetNamespace() == "" || a.GetSpec() == nil {
			continue
		}
		key := name{a.GetNode(), a.GetNamespace(), a.GetPod()}
		start := a.GetStartedAt().AsTime()
		at, known := places[key]
		replaced := known && a.GetUid() != "" && uids[key] != "" && a.GetUid() != uids[key]
		if !known || replaced || !pods[at].Leaves.IsZero() && pods[at].Leaves.Before(start) {
			at = len(pods)
			pods = append(pods, aggregator.TracePod{Spec: a.GetSpec(), Arrives: start, Leaves: start})
			uids[key] = ""
		}
		pod := &pods[at]
		places[key] = at
		uids[key] = cmp.Or(a.GetUid(), uids[key])
		if a.GetFromCluster() {
			pod.Spec = a.GetSpec()
		}
		pod.Spec.Name = a.GetPod()
		if end := a.GetEndedAt(); end == nil {
			pod.Leaves = time.Time{}
		} else if !pod.Leaves.IsZero() && end.AsTime().After(pod.Leaves) {
			pod.Leaves = end.AsTime()
		}
	}
	return pods
}
