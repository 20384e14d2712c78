package ui

import (
	"context"
	"slices"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	maxDrawnNodes = 4
	maxListedPods = 200
	// maxManifestInLink is the length of the longest manifest that proxies still accept in a query string.
	maxManifestInLink = 2500
)

type adviceView struct {
	podForm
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
	form, _ := s.podForm(ctx)
	a := &adviceView{podForm: form}
	if err := v.readForm(); err != nil {
		return a, err
	}
	strategy, isStrategy := headroomv1.Strategy_value["STRATEGY_"+strings.ToUpper(v.Get("strategy"))]
	if !isStrategy && v.Get("strategy") != "" {
		return a, invalidField("strategy", "%.30q is not one of the choices", v.Get("strategy"))
	}
	options := &headroomv1.PlacementOptions{At: v.Get("at"), Strategy: headroomv1.Strategy(strategy)}
	var err error
	switch {
	case v.Query.Has("manifest"):
		manifest := v.Get("manifest")
		if len(manifest) < maxManifestInLink {
			a.Link = v.With()
		}
		a.Advice, err = s.advice.AdviseManifest(ctx, &headroomv1.ManifestRequest{Manifest: []byte(manifest), Options: options})
		err = blamedOn("manifest", err)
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

// GrantsUnknownOn reports whether a new pod on a node gets CPUs or devices that cannot be drawn.
func (a *adviceView) GrantsUnknownOn(node string) bool {
	return slices.ContainsFunc(a.GetPlacements(), func(p *headroomv1.Placement) bool { return p.GetNode() == node && p.GetGrantsUnknown() })
}
