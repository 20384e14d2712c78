package ui

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	maxDrawnNodes = 4
	maxListedPods = 200
	// maxManifestInLink is the length of the longest manifest that proxies still accept in a query string.
	maxManifestInLink = 2500
)

type adviceView struct {
	Classes []*headroomv1.Class
	*headroomv1.Advice
	Drawn []drawnNode
	// Link leads to the same answer by GET. It is set for a manifest that is short enough for a query string.
	Link string
}

type drawnNode struct {
	Name    string
	Machine *machine
}

func (s *site) advicePage(ctx context.Context, v *visit) (any, error) {
	// If this call fails, the call for advice fails in the same way and reports the error.
	classes, _ := s.classes.ListClasses(ctx, &headroomv1.ListClassesRequest{})
	a := &adviceView{Classes: classes.GetClasses()}
	if err := v.readForm(); err != nil {
		return a, err
	}
	strategy := headroomv1.Strategy_value["STRATEGY_"+strings.ToUpper(v.Get("strategy"))]
	options := &headroomv1.PlacementOptions{At: v.Get("at"), Strategy: headroomv1.Strategy(strategy)}
	var err error
	switch {
	case v.Query.Has("manifest"):
		manifest := v.Get("manifest")
		if len(manifest) < maxManifestInLink {
			a.Link = v.With()
		}
		a.Advice, err = s.advice.AdviseManifest(ctx, &headroomv1.ManifestRequest{Manifest: []byte(manifest), Options: options})
	case v.Query.Has("cpus"):
		var request *headroomv1.PlacementRequest
		request, err = requestOf(v, options)
		if err != nil {
			return a, err
		}
		a.Advice, err = s.advice.Advise(ctx, request)
	}
	if err != nil {
		return a, err
	}
	return a, s.drawPlacements(ctx, a, v.Get("at"))
}

// requestOf makes a request from the short form, which describes one container whose requests equal its limits.
func requestOf(v *visit, options *headroomv1.PlacementOptions) (*headroomv1.PlacementRequest, error) {
	limits := limitsOf(v)
	if bytes := quantity(limits["memory"]); bytes > 0 && bytes < 1<<20 {
		return nil, status.Errorf(codes.InvalidArgument,
			"memory: %s is too few bytes to start a container; give a unit, as in 32Gi", limits["memory"])
	}
	copies, err := strconv.ParseInt(strings.TrimSpace(v.Get("count")), 10, 32)
	isValidCount := err == nil && copies >= 1
	if v.Get("count") != "" && !isValidCount {
		return nil, status.Errorf(codes.InvalidArgument, "pods: %.20q is not a number from 1 up", v.Get("count"))
	}
	pod := &headroomv1.PodSpec{
		Name:       "pod",
		Count:      int32(copies),
		Containers: []*headroomv1.ContainerSpec{{Name: "app", Limits: limits}},
	}
	if v.Get("gang") != "" {
		return &headroomv1.PlacementRequest{Gangs: []*headroomv1.Gang{{Workers: pod}}, Options: options}, nil
	}
	return &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{pod}, Options: options}, nil
}

// limitsOf returns the container's limits from the short form. It leaves out fields that are empty or 0.
func limitsOf(v *visit) map[string]string {
	limits := map[string]string{}
	add := func(resource, field string) {
		amount := strings.TrimSpace(v.Get(field))
		if amount != "" && amount != "0" {
			limits[resource] = amount
		}
	}
	add("cpu", "cpus")
	add("memory", "memory")
	class := v.Get("class")
	if strings.Contains(class, "/") {
		// A raw resource, such as nvidia.com/gpu, is requested by its own name, as in a manifest.
		add(class, "devices")
	} else if class != "" {
		add("class.headroom.dev/"+class, "devices")
	}
	return limits
}

// drawPlacements draws the first nodes that are used or, if none is, the one that comes closest.
func (s *site) drawPlacements(ctx context.Context, a *adviceView, at string) error {
	var names []string
	for _, p := range a.GetPlacements() {
		if len(names) < maxDrawnNodes && !slices.Contains(names, p.GetNode()) {
			names = append(names, p.GetNode())
		}
	}
	if miss := a.GetNearestMiss(); names == nil && miss != nil {
		names = []string{miss.GetNode()}
	}
	for _, name := range names {
		node, err := s.nodes.GetNode(ctx, &headroomv1.GetNodeRequest{Name: name, At: at})
		if err != nil {
			return err
		}
		if node.GetSnapshot() == nil {
			continue
		}
		var onNode []*headroomv1.Placement
		for _, p := range a.GetPlacements() {
			if p.GetNode() == name {
				onNode = append(onNode, p)
			}
		}
		a.Drawn = append(a.Drawn, drawnNode{name, machineOf(node, onNode)})
	}
	return nil
}

// firstPlacements returns as many placements as the table on a page can show.
func firstPlacements(placements []*headroomv1.Placement) []*headroomv1.Placement {
	return placements[:min(len(placements), maxListedPods)]
}
