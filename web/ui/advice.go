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
	drawnNodes, listedPods = 4, 200
	// longestLink is of a manifest that proxies would still pass in a query.
	longestLink = 2500
)

type adviceView struct {
	Classes []*headroomv1.Class
	*headroomv1.Advice
	Drawn []drawnNode
	// Link is to this answer, where it came by POST and is short enough for one.
	Link string
}

type drawnNode struct {
	Name    string
	Machine *machine
}

func (s *site) advicePage(ctx context.Context, v *visit) (any, error) {
	classes, _ := s.classes.ListClasses(ctx, &headroomv1.ListClassesRequest{}) // The question itself fails alike.
	a := &adviceView{Classes: classes.GetClasses()}
	if err := v.request.ParseForm(); err != nil {
		if status.Code(err) == codes.ResourceExhausted {
			return a, err
		}
		return a, status.Errorf(codes.InvalidArgument, "the form cannot be read, or its manifest is past the limit of 8 MiB: %v", err)
	}
	v.Query = v.request.Form
	options := &headroomv1.PlacementOptions{At: v.Get("at"), Strategy: headroomv1.Strategy(headroomv1.Strategy_value["STRATEGY_"+strings.ToUpper(v.Get("strategy"))])}
	var err error
	switch manifest := v.Get("manifest"); {
	case v.Query.Has("manifest"):
		if len(manifest) < longestLink {
			a.Link = v.With()
		}
		a.Advice, err = s.advice.AdviseManifest(ctx, &headroomv1.ManifestRequest{Manifest: []byte(manifest), Options: options})
	case v.Query.Has("cpus"):
		var request *headroomv1.PlacementRequest
		request, err = requestOf(v, options)
		if err == nil {
			a.Advice, err = s.advice.Advise(ctx, request)
		}
	}
	if err != nil {
		return a, err
	}
	return a, s.drawPlacements(ctx, a, v.Get("at"))
}

// requestOf takes the short form, which is for one container whose requests equal its limits.
func requestOf(v *visit, options *headroomv1.PlacementOptions) (*headroomv1.PlacementRequest, error) {
	limits := map[string]string{}
	for resource, field := range map[string]string{"cpu": "cpus", "memory": "memory", "class.headroom.dev/" + v.Get("class"): "devices"} {
		if text := strings.TrimSpace(v.Get(field)); text != "" && text != "0" && (field != "devices" || v.Get("class") != "") {
			limits[resource] = text
		}
	}
	// A raw resource is asked for as a manifest would.
	if amount, asked := limits["class.headroom.dev/"+v.Get("class")]; asked && strings.Contains(v.Get("class"), "/") {
		delete(limits, "class.headroom.dev/"+v.Get("class"))
		limits[v.Get("class")] = amount
	}
	if memory := limits["memory"]; memory != "" && quantity(memory) > 0 && quantity(memory) < 1<<20 {
		return nil, status.Errorf(codes.InvalidArgument, "memory: %s is too few bytes to start a container; give a unit, as in 32Gi", memory)
	}
	copies, err := strconv.ParseInt(strings.TrimSpace(v.Get("count")), 10, 32)
	if v.Get("count") != "" && (err != nil || copies < 1) {
		return nil, status.Errorf(codes.InvalidArgument, "pods: %.20q is not a number from 1 up", v.Get("count"))
	}
	pod := &headroomv1.PodSpec{Name: "pod", Count: int32(copies), Containers: []*headroomv1.ContainerSpec{{Name: "app", Limits: limits}}}
	if v.Get("gang") != "" {
		return &headroomv1.PlacementRequest{Gangs: []*headroomv1.Gang{{Workers: pod}}, Options: options}, nil
	}
	return &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{pod}, Options: options}, nil
}

// drawPlacements draws the first nodes that are used or, if none is, the one that comes closest.
func (s *site) drawPlacements(ctx context.Context, a *adviceView, at string) error {
	var names []string
	for _, p := range a.GetPlacements() {
		if len(names) < drawnNodes && !slices.Contains(names, p.GetNode()) {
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
		if own := slices.DeleteFunc(slices.Clone(a.GetPlacements()), func(p *headroomv1.Placement) bool { return p.GetNode() != name }); node.GetSnapshot() != nil {
			a.Drawn = append(a.Drawn, drawnNode{name, machineOf(node.GetSnapshot(), own)})
		}
	}
	return nil
}

// firstPlacements keeps a table to what a page can show.
func firstPlacements(placements []*headroomv1.Placement) []*headroomv1.Placement {
	return placements[:min(len(placements), listedPods)]
}
