package reports

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/model/spelling"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// maxListedNames is how many of the existing names an error lists.
const maxListedNames = 30

// withFullNames replaces a name such as "CPU" or "gpu" with that of the one resource of the fleet that it can mean.
// It keeps a name that a resource has, or had at any time.
func (s *Service) withFullNames(ctx context.Context, names []string, snapshot cache.Snapshot) ([]string, error) {
	if len(names) == 0 || len(names) > maxFilters {
		return names, nil
	}
	current := capacity.CurrentResources(snapshot)
	full := slices.Clone(names)
	for i, name := range names {
		spellings := capacity.Spellings(name)
		meant := resourcesLike(name, current)
		if len(meant) != 1 || slices.Contains(spellings, meant[0]) {
			continue
		}
		past, err := s.store.RollupResources(ctx)
		if err != nil {
			return nil, service.Mark(service.ErrUnavailable, err)
		}
		if !slices.ContainsFunc(past, func(resource string) bool { return slices.Contains(spellings, resource) }) {
			full[i] = meant[0]
		}
	}
	return full, nil
}

// resourcesLike returns the resources that equal a name, apart from case and their domain.
func resourcesLike(name string, resources map[string]bool) (like []string) {
	for resource := range resources {
		if strings.EqualFold(name, resource) || strings.EqualFold(name, path.Base(resource)) {
			like = append(like, resource)
		}
	}
	return like
}

// checkSeriesNames fails on a resource or group that is neither in the fleet now nor anywhere in history.
// rows are the request's answer. A name that has a row needs no look-up.
func (s *Service) checkSeriesNames(
	ctx context.Context, request SeriesRequest, scope string, rows []capacity.Row, snapshot cache.Snapshot,
) error {
	resources := map[string]bool{}
	groups := map[string]bool{}
	for i := range rows {
		resources[rows[i].Resource] = true
		groups[rows[i].Name] = true
	}
	err := s.checkSeriesResources(ctx, request.Resources, resources, snapshot)
	if err != nil {
		return err
	}
	return s.checkSeriesGroups(ctx, request.Groups, groups, scope, snapshot)
}

func (s *Service) checkSeriesResources(ctx context.Context, asked []string, known map[string]bool, snapshot cache.Snapshot) error {
	isUnknown := func(name string) bool {
		return !slices.ContainsFunc(capacity.Spellings(name), func(resource string) bool { return known[resource] })
	}
	if !slices.ContainsFunc(asked, isUnknown) {
		return nil
	}
	past, err := s.store.RollupResources(ctx)
	if err != nil {
		return service.Mark(service.ErrUnavailable, err)
	}
	for _, resource := range past {
		known[resource] = true
	}
	maps.Copy(known, capacity.CurrentResources(snapshot))
	at := slices.IndexFunc(asked, isUnknown)
	if at < 0 {
		return nil
	}
	return unknownSeriesName("resources", asked[at], known)
}

func (s *Service) checkSeriesGroups(
	ctx context.Context, asked []string, known map[string]bool, scope string, snapshot cache.Snapshot,
) error {
	isUnknown := func(name string) bool { return !known[name] }
	if !slices.ContainsFunc(asked, isUnknown) {
		return nil
	}
	// The fleet comes first, because a scope can have millions of rollups to search.
	maps.Copy(known, capacity.CurrentGroups(snapshot, scope, s.retention.GroupLabels()))
	if !slices.ContainsFunc(asked, isUnknown) {
		return nil
	}
	past, err := s.store.RollupGroups(ctx, scope)
	if err != nil {
		return service.Mark(service.ErrUnavailable, err)
	}
	for _, group := range past {
		known[group] = true
	}
	at := slices.IndexFunc(asked, isUnknown)
	if at < 0 {
		return nil
	}
	return unknownSeriesName("groups", asked[at], known)
}

// unknownSeriesName lists the known names, with the one that is most like the unknown name first.
func unknownSeriesName(field, name string, known map[string]bool) error {
	// Nodes that lack a label are in a group without a name.
	delete(known, "")
	problem := fmt.Sprintf("%s: %.253q is neither in the fleet nor in its history", field, name)
	if len(known) == 0 {
		return service.Mark(service.ErrInvalid, fmt.Errorf("%s, which have no such groups yet", problem))
	}
	nearest := spelling.Nearest(name, slices.Collect(maps.Keys(known)))
	delete(known, nearest)
	names := append([]string{nearest}, slices.Sorted(maps.Keys(known))...)
	if len(names) > maxListedNames {
		names = append(names[:maxListedNames], fmt.Sprintf("and %d more", len(names)-maxListedNames))
	}
	return service.Mark(service.ErrInvalid, fmt.Errorf("%s, which have: %s", problem, strings.Join(names, ", ")))
}
