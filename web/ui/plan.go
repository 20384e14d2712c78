package ui

import (
	"context"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// planView is the page on what to buy. Plan is nil until the form has been sent.
type planView struct {
	Plan   *headroomv1.PurchasePlan
	Check  string
	Tables []figure.Table
	// Levels has the topology levels whose loss a plan can survive.
	Levels []string
}

func (s *site) planPage(ctx context.Context, v *visit) (any, error) {
	view := &planView{Levels: []string{"node"}}
	levels, err := s.levelNames(ctx)
	if err != nil {
		return view, err
	}
	view.Levels = append(view.Levels, slices.DeleteFunc(levels, func(level string) bool { return level == "node" })...)
	if err := v.readForm(); err != nil {
		return view, err
	}
	if !v.Query.Has("by") {
		return view, nil
	}
	request, err := s.purchaseRequestOf(ctx, v)
	if err != nil {
		return view, err
	}
	view.Plan, err = s.reports.PlanPurchase(ctx, request)
	if err != nil {
		return view, err
	}
	v.warn(view.Plan.GetWarnings())
	view.Check = figure.PurchaseCheck(view.Plan)
	view.Tables = figure.PurchaseTables(view.Plan)
	return view, nil
}

func (s *site) purchaseRequestOf(ctx context.Context, v *visit) (*headroomv1.PlanPurchaseRequest, error) {
	request := &headroomv1.PlanPurchaseRequest{By: v.Get("by"), Survive: v.Get("survive"), IgnorePending: v.Get("ignorePending") != ""}
	if text := strings.TrimSpace(v.Get("growth")); text != "" {
		growth, err := figure.ParseGrowth(text)
		if err != nil {
			return nil, invalidField("growth", "%v", err)
		}
		request.GrowthPerMonth = &growth
	}
	if text := v.Get("nodeTypes"); strings.TrimSpace(text) != "" {
		request.NodeTypeFiles = []*headroomv1.ManifestFile{{Name: "the node types", Content: []byte(text)}}
	}
	if text := v.Get("manifest"); strings.TrimSpace(text) != "" {
		read, err := s.advice.ReadManifests(ctx, &headroomv1.ReadManifestsRequest{Files: []*headroomv1.ManifestFile{{Name: "the planned workloads", Content: []byte(text)}}})
		if err != nil {
			return nil, blamedOn("manifest", err)
		}
		v.warn(read.GetNotes())
		request.Workload = read.GetRequest()
	}
	return request, nil
}
