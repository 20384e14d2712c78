package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var availabilityFigures = []figure[*headroomv1.Availability]{
	{"total", (*headroomv1.Availability).GetTotal},
	{"exclusive", (*headroomv1.Availability).GetExclusive},
	{"shared", (*headroomv1.Availability).GetShared},
	{"held", (*headroomv1.Availability).GetHeld},
	{"unhealthy", (*headroomv1.Availability).GetUnhealthy},
	{"unknown", (*headroomv1.Availability).GetUnknown},
	{"blocked", (*headroomv1.Availability).GetBlocked},
	{"free", (*headroomv1.Availability).GetFree},
	{"usable", (*headroomv1.Availability).GetUsable},
	{"spare", (*headroomv1.Availability).GetSpare},
	{"largestOnNode", (*headroomv1.Availability).GetLargestOnNode},
	{"largestOnNumaNode", (*headroomv1.Availability).GetLargestOnNumaNode},
}

func availability(ctx context.Context, c *client, q query) (answer, error) {
	counts, err := newCountTable(q, availabilityFigures, "usable", "class", "kind")
	if err != nil {
		return answer{}, err
	}
	params := url.Values{"companion.cpu": {q.CompanionCPU}, "companion.memory": {q.CompanionMemory}}
	var list headroomv1.ListClassesResponse
	if err := c.get(ctx, "/v1/classes", params, &list); err != nil {
		return answer{}, err
	}
	classes, err := selectClasses(list.GetClasses(), q)
	if err != nil {
		return answer{}, err
	}
	for _, class := range classes {
		if !counts.byNode {
			counts.add(class.GetAvailability(), class.GetName(), class.GetKind())
			continue
		}
		var detail headroomv1.Class
		params.Set("kind", class.GetKind())
		// The route takes the slashes of a resource's name as they are.
		path := "/v1/classes/" + strings.ReplaceAll(url.PathEscape(class.GetName()), "%2F", "/")
		if err := c.get(ctx, path, params, &detail); err != nil {
			return answer{}, err
		}
		for _, node := range detail.GetNodes() {
			counts.add(node.GetAvailability(), class.GetName(), class.GetKind(), node.GetNode())
		}
	}
	return answer{counts.frames(), slices.ContainsFunc(classes, (*headroomv1.Class).GetSample), list.GetWarnings()}, nil
}

// selectClasses returns the classes that the query names. A name that matches no class is an error,
// because an alert with a misspelt name would otherwise never fire.
func selectClasses(all []*headroomv1.Class, q query) ([]*headroomv1.Class, error) {
	if q.Kind != "" {
		if _, err := choose("kind", q.Kind, map[string]struct{}{"ResourceClass": {}, "DeviceClass": {}, "Resource": {}}); err != nil {
			return nil, err
		}
	}
	var selected []*headroomv1.Class
	found := map[string]bool{}
	for _, class := range all {
		matchesKind := q.Kind == "" || class.GetKind() == q.Kind
		matchesName := len(q.Classes) == 0 || slices.Contains(q.Classes, class.GetName())
		if matchesKind && matchesName {
			selected = append(selected, class)
			found[class.GetName()] = true
		}
	}
	for _, name := range q.Classes {
		if !found[name] {
			return nil, fmt.Errorf("classes: there is no %s named %.253q", cmp.Or(q.Kind, "class"), name)
		}
	}
	return selected, nil
}
