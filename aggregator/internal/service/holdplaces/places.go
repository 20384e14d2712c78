// Package holdplaces matches pods with the places that holds keep for them. Its functions only read a snapshot.
package holdplaces

import (
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// BindPrefix begins the id of each hold that the extender takes to bind a pod.
const BindPrefix = "bind-"

// IsBindHold reports whether the extender took a hold to bind a pod.
func IsBindHold(h *model.Hold) bool { return strings.HasPrefix(h.ID, BindPrefix) }

// HoldsNamed returns the ids of the holds that a workload's pods name, each id once.
func HoldsNamed(w workload.Workload) (ids []string) {
	for _, spec := range w.Specs() {
		if spec.Hold != "" {
			ids = append(ids, spec.Hold)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Open returns the places of a pod's hold that the pod could take up, and that no other pod has. If some of these
// places ask for the same resources as the pod, it returns only those.
func Open(snapshot cache.Snapshot, pod *model.Pod) (open []model.Place) {
	h := snapshot.HoldFor(pod)
	if h == nil || IsBindHold(h) {
		return nil
	}
	alreadyDone := slices.Contains(slices.Collect(maps.Values(h.Done)), pod.Identity())
	if alreadyDone {
		return nil
	}
	for i := range h.Members {
		if h.Done[i] != "" || !h.MayBeMember(i, pod) {
			continue
		}
		place := model.Place{Plan: h.Plan, Index: i}
		taker := snapshot.Taker(place)
		if taker == nil || taker.Is(pod) {
			open = append(open, place)
		}
	}
	if pod.Shape == nil {
		return open // Only a report tells of the pod.
	}
	like := slices.DeleteFunc(slices.Clone(open), func(p model.Place) bool { return !p.Member().Pod.Shape.Like(pod.Shape) })
	if len(like) > 0 {
		return like
	}
	return open
}

// FreeHolds returns the snapshot in which the room of some holds is free.
func FreeHolds(snapshot cache.Snapshot, ids ...string) cache.Snapshot {
	for _, id := range ids {
		h := snapshot.Hold(id)
		if h != nil {
			var nodes []string
			for _, m := range h.Members {
				nodes = append(nodes, m.Node)
			}
			snapshot = snapshot.WithoutPlaces(nodes, func(p model.Place) bool { return p.Plan == h.Plan })
		}
	}
	return snapshot
}

// FreeFirst returns the snapshot in which the room of places[0] is free. With no places, it returns the snapshot
// unchanged.
func FreeFirst(snapshot cache.Snapshot, places []model.Place) cache.Snapshot {
	if len(places) == 0 {
		return snapshot
	}
	return snapshot.WithoutPlaces([]string{places[0].Member().Node}, func(p model.Place) bool { return p == places[0] })
}
