package main

import (
	"context"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// service is the API that commands call. A client of a server implements it, and so does inProcess.
type service interface {
	ListNodes(context.Context, *headroomv1.ListNodesRequest) (*headroomv1.ListNodesResponse, error)
	GetNode(context.Context, *headroomv1.GetNodeRequest) (*headroomv1.Node, error)
	DeleteNode(context.Context, *headroomv1.DeleteNodeRequest) (*headroomv1.DeleteNodeResponse, error)
	Advise(context.Context, *headroomv1.PlacementRequest) (*headroomv1.Advice, error)
	CountFits(context.Context, *headroomv1.PlacementRequest) (*headroomv1.Fits, error)
	ReadManifests(context.Context, *headroomv1.ReadManifestsRequest) (*headroomv1.ReadManifestsResponse, error)

	ListClasses(context.Context, *headroomv1.ListClassesRequest) (*headroomv1.ListClassesResponse, error)
	GetClass(context.Context, *headroomv1.GetClassRequest) (*headroomv1.Class, error)
	ExportDeviceClass(context.Context, *headroomv1.ExportDeviceClassRequest) (*headroomv1.ExportDeviceClassResponse, error)

	Apply(context.Context, *headroomv1.ApplyRequest) (*headroomv1.ApplyResponse, error)
	ListObjects(context.Context, *headroomv1.ListObjectsRequest) (*headroomv1.ListObjectsResponse, error)
	GetObject(context.Context, *headroomv1.GetObjectRequest) (*headroomv1.Object, error)
	ListRevisions(context.Context, *headroomv1.ListRevisionsRequest) (*headroomv1.ListRevisionsResponse, error)
	DeleteObject(context.Context, *headroomv1.DeleteObjectRequest) (*headroomv1.Object, error)

	ListTopologies(context.Context, *headroomv1.ListTopologiesRequest) (*headroomv1.ListTopologiesResponse, error)
	GetTopology(context.Context, *headroomv1.GetTopologyRequest) (*headroomv1.Topology, error)
	CountTopologyFits(context.Context, *headroomv1.CountTopologyFitsRequest) (*headroomv1.Topology, error)
	LintTopologies(context.Context, *headroomv1.LintTopologiesRequest) (*headroomv1.LintTopologiesResponse, error)
	GetDistances(context.Context, *headroomv1.GetDistancesRequest) (*headroomv1.Distances, error)
	GetDistancesWithin(context.Context, *headroomv1.GetDistancesWithinRequest) (*headroomv1.DistancesWithin, error)

	CreateHold(context.Context, *headroomv1.CreateHoldRequest) (*headroomv1.CreateHoldResponse, error)
	ListHolds(context.Context, *headroomv1.ListHoldsRequest) (*headroomv1.ListHoldsResponse, error)
	GetHold(context.Context, *headroomv1.GetHoldRequest) (*headroomv1.Hold, error)
	RenewHold(context.Context, *headroomv1.RenewHoldRequest) (*headroomv1.Hold, error)
	ReleaseHold(context.Context, *headroomv1.ReleaseHoldRequest) (*headroomv1.Hold, error)

	Explain(context.Context, *headroomv1.ExplainRequest) (*headroomv1.ExplainResponse, error)
	ListPending(context.Context, *headroomv1.ListPendingRequest) (*headroomv1.ListPendingResponse, error)
	ListIncidents(context.Context, *headroomv1.ListIncidentsRequest) (*headroomv1.ListIncidentsResponse, error)
	GetIncident(context.Context, *headroomv1.GetIncidentRequest) (*headroomv1.Incident, error)
	Diagnose(context.Context, *headroomv1.DiagnoseRequest) (*headroomv1.DiagnoseResponse, error)

	ListAllocations(context.Context, *headroomv1.ListAllocationsRequest) (*headroomv1.ListAllocationsResponse, error)
	ListChanges(context.Context, *headroomv1.ListChangesRequest) (*headroomv1.ListChangesResponse, error)
	GetWaste(context.Context, *headroomv1.GetWasteRequest) (*headroomv1.WasteReport, error)
	PlanPurchase(context.Context, *headroomv1.PlanPurchaseRequest) (*headroomv1.PurchasePlan, error)
	GetSeries(context.Context, *headroomv1.GetSeriesRequest) (*headroomv1.GetSeriesResponse, error)
	GetReport(context.Context, *headroomv1.GetReportRequest) (*headroomv1.Report, error)
	WhatIf(context.Context, *headroomv1.Scenario) (*headroomv1.Outcome, error)
	MakeRoom(context.Context, *headroomv1.MakeRoomRequest) (*headroomv1.MovePlan, error)
	CheckDrain(context.Context, *headroomv1.DrainRequest) (*headroomv1.DrainCheck, error)
	Consolidate(context.Context, *headroomv1.ConsolidateRequest) (*headroomv1.Consolidation, error)
}

// inProcess answers from an aggregator that runs inside this process, for --from and --kubeconfig.
type inProcess struct {
	headroomv1.FleetServiceServer
	headroomv1.AdviceServiceServer
	headroomv1.ClassServiceServer
	headroomv1.ObjectServiceServer
	headroomv1.TopologyServiceServer
	headroomv1.HoldServiceServer
	headroomv1.DiagnosisServiceServer
	headroomv1.HistoryServiceServer
	headroomv1.ReportServiceServer
	headroomv1.PlanningServiceServer
}
