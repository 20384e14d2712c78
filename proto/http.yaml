type: google.api.Service
config_version: 3
http:
  rules:
    - selector: headroom.v1.AccessService.GetCaller
      get: /v1/caller
    - selector: headroom.v1.FleetService.ListNodes
      get: /v1/nodes
    - selector: headroom.v1.FleetService.GetNode
      get: /v1/nodes/{name}
    - selector: headroom.v1.FleetService.DeleteNode
      delete: /v1/nodes/{name}
    - selector: headroom.v1.AdviceService.Advise
      post: /v1/advice
      body: "*"
    - selector: headroom.v1.AdviceService.AdviseManifest
      post: /v1/advice/manifest
      body: manifest
    - selector: headroom.v1.AdviceService.CountFits
      post: /v1/fits
      body: "*"
    - selector: headroom.v1.AdviceService.CountManifestFits
      post: /v1/fits/manifest
      body: manifest
    - selector: headroom.v1.AdviceService.ReadManifests
      post: /v1/manifests/read
      body: "*"
    - selector: headroom.v1.ClassService.ListClasses
      get: /v1/classes
    - selector: headroom.v1.ClassService.GetClass
      get: /v1/classes/{name=**}
    - selector: headroom.v1.ClassService.ExportDeviceClass
      get: /v1/deviceclasses/{name}
    - selector: headroom.v1.ObjectService.Apply
      post: /v1/objects
      body: manifest
    - selector: headroom.v1.ObjectService.ListObjects
      get: /v1/objects
    - selector: headroom.v1.ObjectService.GetObject
      get: /v1/objects/{kind}/{name}
    - selector: headroom.v1.ObjectService.ListRevisions
      get: /v1/objects/{kind}/{name}/revisions
    - selector: headroom.v1.ObjectService.DeleteObject
      delete: /v1/objects/{kind}/{name}
    - selector: headroom.v1.TopologyService.ListTopologies
      get: /v1/topologies
    - selector: headroom.v1.TopologyService.GetTopology
      get: /v1/topologies/{name}
    - selector: headroom.v1.TopologyService.CountTopologyFits
      post: /v1/topologies/{name}/fits
      body: workload
    - selector: headroom.v1.TopologyService.LintTopologies
      get: /v1/topology-findings
    - selector: headroom.v1.TopologyService.GetDistances
      get: /v1/distances
    - selector: headroom.v1.TopologyService.GetDistancesWithin
      get: /v1/nodes/{name}/distances
    - selector: headroom.v1.HoldService.CreateHold
      post: /v1/holds
      body: "*"
    - selector: headroom.v1.HoldService.CreateManifestHold
      post: /v1/holds/manifest
      body: manifest
    - selector: headroom.v1.HoldService.ListHolds
      get: /v1/holds
    - selector: headroom.v1.HoldService.GetHold
      get: /v1/holds/{id}
    - selector: headroom.v1.HoldService.RenewHold
      post: /v1/holds/{id}/renew
      body: "*"
    - selector: headroom.v1.HoldService.ReleaseHold
      delete: /v1/holds/{id}
    - selector: headroom.v1.DiagnosisService.Explain
      get: /v1/explanation
    - selector: headroom.v1.DiagnosisService.ListPending
      get: /v1/pending
    - selector: headroom.v1.DiagnosisService.ListIncidents
      get: /v1/incidents
    - selector: headroom.v1.DiagnosisService.GetIncident
      get: /v1/incidents/{id}
    - selector: headroom.v1.DiagnosisService.Diagnose
      get: /v1/problems
    - selector: headroom.v1.HistoryService.ListAllocations
      get: /v1/allocations
    - selector: headroom.v1.HistoryService.ListChanges
      get: /v1/changes
    - selector: headroom.v1.HistoryService.GetSeries
      get: /v1/series
    - selector: headroom.v1.ReportService.GetReport
      get: /v1/report
    - selector: headroom.v1.ReportService.GetWaste
      get: /v1/waste
    - selector: headroom.v1.ReportService.PlanPurchase
      post: /v1/plan
      body: "*"
    - selector: headroom.v1.PlanningService.WhatIf
      post: /v1/what-if
      body: "*"
    - selector: headroom.v1.PlanningService.MakeRoom
      post: /v1/make-room
      body: "*"
    - selector: headroom.v1.PlanningService.CheckDrain
      post: /v1/drain-check
      body: "*"
    - selector: headroom.v1.PlanningService.Consolidate
      post: /v1/consolidate
      body: "*"
