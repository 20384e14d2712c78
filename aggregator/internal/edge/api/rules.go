package api

import (
	"github.com/headroom/headroom/aggregator/internal/edge/access"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// anyRole lets in every caller that is known.
const anyRole = headroomv1.Role_ROLE_UNSPECIFIED

type rule struct {
	role headroomv1.Role
	// slow is set for an RPC that reads history or searches at length.
	slow bool
}

var (
	reading  = rule{role: access.Reader}
	studying = rule{role: access.Reader, slow: true}
	holding  = rule{role: access.Scheduler}
	defining = rule{role: access.Admin}
)

// rules has the rule of every RPC. An RPC without a rule is refused to everyone.
var rules = map[string]rule{
	headroomv1.AccessService_GetCaller_FullMethodName: {role: anyRole},
	headroomv1.IngestService_Report_FullMethodName:    {role: access.Node},

	headroomv1.FleetService_ListNodes_FullMethodName:             reading,
	headroomv1.FleetService_GetNode_FullMethodName:               reading,
	headroomv1.AdviceService_Advise_FullMethodName:               reading,
	headroomv1.AdviceService_AdviseManifest_FullMethodName:       reading,
	headroomv1.AdviceService_CountFits_FullMethodName:            reading,
	headroomv1.AdviceService_CountManifestFits_FullMethodName:    reading,
	headroomv1.AdviceService_ReadManifests_FullMethodName:        reading,
	headroomv1.ClassService_ListClasses_FullMethodName:           reading,
	headroomv1.ClassService_GetClass_FullMethodName:              reading,
	headroomv1.ClassService_ExportDeviceClass_FullMethodName:     reading,
	headroomv1.TopologyService_ListTopologies_FullMethodName:     reading,
	headroomv1.TopologyService_GetTopology_FullMethodName:        reading,
	headroomv1.TopologyService_CountTopologyFits_FullMethodName:  reading,
	headroomv1.TopologyService_LintTopologies_FullMethodName:     reading,
	headroomv1.TopologyService_GetDistances_FullMethodName:       reading,
	headroomv1.TopologyService_GetDistancesWithin_FullMethodName: reading,
	headroomv1.DiagnosisService_Explain_FullMethodName:           reading,
	headroomv1.DiagnosisService_ListIncidents_FullMethodName:     reading,
	headroomv1.DiagnosisService_GetIncident_FullMethodName:       reading,
	headroomv1.DiagnosisService_Diagnose_FullMethodName:          reading,
	headroomv1.ObjectService_ListObjects_FullMethodName:          reading,
	headroomv1.ObjectService_GetObject_FullMethodName:            reading,
	headroomv1.ObjectService_ListRevisions_FullMethodName:        reading,
	headroomv1.HoldService_ListHolds_FullMethodName:              reading,
	headroomv1.HoldService_GetHold_FullMethodName:                reading,

	headroomv1.HistoryService_ListAllocations_FullMethodName: studying,
	headroomv1.HistoryService_ListChanges_FullMethodName:     studying,
	headroomv1.HistoryService_GetSeries_FullMethodName:       studying,
	headroomv1.DiagnosisService_ListPending_FullMethodName:   studying,
	headroomv1.ReportService_GetWaste_FullMethodName:         studying,
	headroomv1.ReportService_PlanPurchase_FullMethodName:     studying,
	headroomv1.ReportService_GetReport_FullMethodName:        studying,
	headroomv1.PlanningService_WhatIf_FullMethodName:         studying,
	headroomv1.PlanningService_MakeRoom_FullMethodName:       studying,
	headroomv1.PlanningService_CheckDrain_FullMethodName:     studying,
	headroomv1.PlanningService_Consolidate_FullMethodName:    studying,

	headroomv1.HoldService_CreateHold_FullMethodName:         holding,
	headroomv1.HoldService_CreateManifestHold_FullMethodName: holding,
	headroomv1.HoldService_RenewHold_FullMethodName:          holding,
	headroomv1.HoldService_ReleaseHold_FullMethodName:        holding,

	headroomv1.ObjectService_Apply_FullMethodName:        defining,
	headroomv1.ObjectService_DeleteObject_FullMethodName: defining,
	headroomv1.FleetService_DeleteNode_FullMethodName:    defining,

	"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo":      {role: anyRole},
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": {role: anyRole},
}
