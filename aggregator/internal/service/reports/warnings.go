package reports

// Warning qualifies a report. It is one of the types in this file.
type Warning interface{ isWarning() }

// EmptyFleet says that the fleet has no nodes.
type EmptyFleet struct{}

// NodesAssumedEmpty says that some nodes count as empty only because no source tells of their pods.
type NodesAssumedEmpty struct{ Nodes int }

// PartlyCovered says that nodes reported for only a part of the period.
type PartlyCovered struct{ ReportedHours, PeriodHours float64 }

// HoursPending says that the rollups of some hours are still to be made or corrected.
type HoursPending struct{ Hours int }

// GroupsNotKept says that history is not kept by the report's grouping, so the groups show the fleet as it stands.
type GroupsNotKept struct{ GroupBy string }

// SeveralPriceLists says that the fleet has more than one PriceList, and none is named "default".
type SeveralPriceLists struct{}

func (EmptyFleet) isWarning()        {}
func (NodesAssumedEmpty) isWarning() {}
func (PartlyCovered) isWarning()     {}
func (HoursPending) isWarning()      {}
func (GroupsNotKept) isWarning()     {}
func (SeveralPriceLists) isWarning() {}
