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

// historyTrace returns the pods of a period, and the nodes as they were at the end of the period.
func historyTrace(ctx context.Context, fleet service, since, until string) (aggregator.Trace, []string, error) {
	list, err := listAllocations(ctx, fleet, &headroomv1.ListAllocationsRequest{Since: since, Until: until}, 0)
	if err != nil {
		return aggregator.Trace{}, nil, err
	}
	pods := tracePods(list.GetAllocations())
	if len(pods) == 0 {
		return aggregator.Trace{}, nil, cli.BadInput(errors.New("history has no pods in that period"))
	}
	nodes, err := traceNodes(ctx, fleet, until)
	if err != nil {
		return aggregator.Trace{}, nil, err
	}
	notes := list.GetWarnings()
	if !slices.ContainsFunc(list.GetAllocations(), (*headroomv1.Allocation).GetFromCluster) {
		notes = append(notes, "no cluster was watched, so the pods have no node selectors or tolerations")
	}
	return aggregator.Trace{Nodes: nodes, Pods: pods}, notes, nil
}

// traceNodes returns the nodes as they were at a time.
func traceNodes(ctx context.Context, fleet service, at string) ([]aggregator.TraceNode, error) {
	list, err := listNodes(ctx, fleet, "", at)
	if err != nil {
		return nil, err
	}
	var nodes []aggregator.TraceNode
	for _, node := range list.GetNodes() {
		// The list has no snapshots, so a node whose NUMA nodes are known needs a call of its own.
		if node.GetSummary().GetNumaNodes() > 0 {
			node, err = fleet.GetNode(ctx, &headroomv1.GetNodeRequest{Name: node.GetName(), At: at})
			if err != nil {
				return nil, err
			}
		}
		if node.GetSnapshot() != nil {
			node.Snapshot.Labels = node.GetLabels()
		}
		nodes = append(nodes, aggregator.TraceNode{
			Snapshot:    node.GetSnapshot(),
			Name:        node.GetName(),
			Labels:      node.GetLabels(),
			Allocatable: node.GetSummary().GetAllocatable(),
		})
	}
	return nodes, nil
}

// tracePods merges the allocations of each pod into one TracePod. The allocations must be sorted by start time.
// A spec that came from the cluster is preferred, since it is more complete than one from an exporter.
func tracePods(allocations []*headroomv1.Allocation) []aggregator.TracePod {
	type podKey struct{ node, namespace, name string }
	var pods []aggregator.TracePod
	indexes := map[podKey]int{}
	uids := map[podKey]string{}
	for _, a := range allocations {
		if a.GetNamespace() == "" || a.GetSpec() == nil {
			continue
		}
		key := podKey{a.GetNode(), a.GetNamespace(), a.GetPod()}
		start := a.GetStartedAt().AsTime()
		index, known := indexes[key]
		hasOtherUID := a.GetUid() != "" && uids[key] != "" && a.GetUid() != uids[key]
		hadLeft := known && !pods[index].Leaves.IsZero() && pods[index].Leaves.Before(start)
		isNewPod := !known || hasOtherUID || hadLeft
		if isNewPod {
			index = len(pods)
			indexes[key] = index
			uids[key] = ""
			pods = append(pods, aggregator.TracePod{Spec: a.GetSpec(), Arrives: start, Leaves: start})
		}
		uids[key] = cmp.Or(a.GetUid(), uids[key])
		pod := &pods[index]
		if a.GetFromCluster() {
			pod.Spec = a.GetSpec()
		}
		pod.Spec.Name = a.GetPod()
		// A zero time in Leaves means that the pod is still running.
		end := a.GetEndedAt()
		if end == nil {
			pod.Leaves = time.Time{}
		} else if !pod.Leaves.IsZero() && end.AsTime().After(pod.Leaves) {
			pod.Leaves = end.AsTime()
		}
	}
	return pods
}
