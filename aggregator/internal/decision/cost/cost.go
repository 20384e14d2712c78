// Package cost says who holds idle devices, and turns hours into money. It does no I/O and reads no clock.
package cost

import (
	"cmp"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// Report is a period's hours and costs.
type Report struct {
	// Fleet is nil without prices.
	Fleet *FleetCost
	// Teams and Workloads have the most idle first: by cost, and then by device-hours.
	Teams     []*Team
	Workloads []Workload
	// Accelerators is the use of all GPUs and other accelerators together.
	Accelerators capacity.Use
	// Unpriced has the accelerators that have no price, and the CPUs of the node types of which nothing has a price.
	Unpriced []capacity.Hardware
	// UnmatchedClasses names the priced classes and resources of which the fleet had nothing.
	UnmatchedClasses []string
	// AbsentFromShares has the resources that a node type lacks although its shares name them. Such shares are ignored.
	AbsentFromShares []capacity.Hardware
}

// Amounts is the cost of some allocated hours. IsPriced is false if none of those hours has a price.
type Amounts struct {
	Charged, Idle float64
	IsPriced      bool
}

func (a *Amounts) add(other Amounts) {
	a.Charged += other.Charged
	a.Idle += other.Idle
	a.IsPriced = a.IsPriced || other.IsPriced
}

// FleetCost is the cost of all hardware that has a price. Charged, Idle and Unallocated sum to Total.
type FleetCost struct {
	Amounts
	Total, Unallocated float64
	// ByFigure has the cost of each cause of unallocated capacity, such as Stranded, and of each kind of wasted allocation,
	// such as Misaligned. Those causes, Unknown, Silent and NotAssessed sum to Unallocated.
	ByFigure capacity.Figures
	// NotAssessed is the cost of free hardware for which no cause was sampled.
	NotAssessed float64
}

// Team is what one team held.
type Team struct {
	Name string
	Amounts
	// Resources has devices first, and then CPUs and memory.
	Resources []*ResourceUse

	idleDeviceHours float64
}

// ResourceUse is what an owner held of one resource.
type ResourceUse struct {
	Resource string
	IsDevice bool
	capacity.Use
	Amounts
}

// Workload is one workload's use of one kind of device.
type Workload struct {
	capacity.OwnerHours
	Amounts Amounts
}

// Compute prices a period's hours. idlest has the workloads to list. prices may be nil. A team is a namespace if teamLabel is empty.
func Compute(hours capacity.Hours, idlest []capacity.OwnerHours, prices *model.Prices, teamLabel string) Report {
	units := newUnitPrices(prices, hours.ByHardware)
	report := Report{Teams: teamsOf(hours.ByOwner, units, teamLabel)}
	for _, row := range hours.ByOwner {
		if row.IsAccelerator {
			report.Accelerators.Add(row.Use, 1)
		}
	}

	for _, row := range idlest {
		report.Workloads = append(report.Workloads, Workload{OwnerHours: row, Amounts: units.amountsOf(row)})
	}
	slices.SortFunc(report.Workloads, func(a, b Workload) int {
		return cmp.Or(
			cmp.Compare(b.Amounts.Idle, a.Amounts.Idle),
			cmp.Compare(b.Idle, a.Idle),
			cmp.Compare(a.Namespace+"/"+a.Workload, b.Namespace+"/"+b.Workload),
		)
	})

	if prices != nil {
		report.Fleet = fleetCostOf(hours, units)
		report.Unpriced = unpricedOf(hours.ByHardware, units)
		report.UnmatchedClasses = unmatchedClasses(prices, hours.ByHardware)
		byType := rowsByNodeType(hours.ByHardware)
		for _, nodeType := range slices.Sorted(maps.Keys(byType)) {
			for _, resource := range absentFromShares(prices.NodeTypes[nodeType], byType[nodeType]) {
				report.AbsentFromShares = append(report.AbsentFromShares, capacity.Hardware{NodeType: nodeType, Resource: resource})
			}
		}
	}
	return report
}

func (units unitPrices) amountsOf(row capacity.OwnerHours) Amounts {
	price, isPriced := units[row.Hardware]
	return Amounts{Charged: price * (row.Allocated - row.Idle), Idle: price * row.Idle, IsPriced: isPriced}
}

func teamsOf(rows []capacity.OwnerHours, units unitPrices, teamLabel string) []*Team {
	byName := map[string]*Team{}
	for _, row := range rows {
		if row.Allocated == 0 {
			continue
		}
		name := row.Team(teamLabel)
		if byName[name] == nil {
			byName[name] = &Team{Name: name}
		}
		byName[name].addRow(row, units.amountsOf(row))
	}

	teams := slices.SortedFunc(maps.Values(byName), func(a, b *Team) int {
		return cmp.Or(
			cmp.Compare(b.Idle, a.Idle),
			cmp.Compare(b.idleDeviceHours, a.idleDeviceHours),
			cmp.Compare(b.Charged, a.Charged),
			cmp.Compare(a.Name, b.Name),
		)
	})
	for _, team := range teams {
		slices.SortFunc(team.Resources, func(a, b *ResourceUse) int { return capacity.CompareResources(a.Resource, b.Resource) })
	}
	return teams
}

func (t *Team) addRow(row capacity.OwnerHours, amounts Amounts) {
	i := slices.IndexFunc(t.Resources, func(use *ResourceUse) bool { return use.Resource == row.Resource })
	if i < 0 {
		i = len(t.Resources)
		t.Resources = append(t.Resources, &ResourceUse{Resource: row.Resource, IsDevice: row.IsDevice()})
	}
	t.Resources[i].Add(row.Use, 1)
	t.Resources[i].add(amounts)
	t.add(amounts)
	if row.IsDevice() {
		t.idleDeviceHours += row.Idle
	}
}

func fleetCostOf(hours capacity.Hours, units unitPrices) *FleetCost {
	fleet := &FleetCost{}
	allocated := map[capacity.Hardware]float64{}
	for _, row := range hours.ByOwner {
		fleet.add(units.amountsOf(row))
		allocated[row.Hardware] += row.Allocated
	}
	for _, row := range hours.ByHardware {
		fleet.addHardware(&row, allocated[row.Hardware], units[row.Hardware])
	}
	return fleet
}

func (f *FleetCost) addHardware(row *capacity.HardwareHours, allocated, price float64) {
	unallocated := paidHours(row) - allocated
	f.Total += price * paidHours(row)
	f.Unallocated += price * unallocated
	for _, figure := range []capacity.Figure{capacity.Unknown, capacity.Silent, capacity.FinishedInit, capacity.Misaligned, capacity.Oversized} {
		f.ByFigure[figure] += price * row.Figures[figure]
	}

	// The losses are sampled once an hour, so they give only the proportions of what was free.
	free := unallocated - row.Figures[capacity.Unknown] - row.Figures[capacity.Silent]
	sampled := 0.0
	for figure := capacity.FitsCurrentPods; figure <= capacity.Closed; figure++ {
		sampled += row.Figures[figure]
	}
	if sampled == 0 {
		f.NotAssessed += price * free
		return
	}
	for figure := capacity.FitsCurrentPods; figure <= capacity.Closed; figure++ {
		f.ByFigure[figure] += price * free * row.Figures[figure] / sampled
	}
}

func unpricedOf(rows []capacity.HardwareHours, units unitPrices) (unpriced []capacity.Hardware) {
	hasSomePrice := map[string]bool{}
	hasAccelerator := map[string]bool{}
	for _, row := range rows {
		_, isPriced := units[row.Hardware]
		hasSomePrice[row.NodeType] = hasSomePrice[row.NodeType] || isPriced
		hasAccelerator[row.NodeType] = hasAccelerator[row.NodeType] || row.IsAccelerator
	}

	for _, row := range rows {
		_, isPriced := units[row.Hardware]
		standsForItsType := row.Resource == amount.CPU && !hasSomePrice[row.NodeType] && !hasAccelerator[row.NodeType]
		if standsForItsType || row.IsAccelerator && !isPriced {
			unpriced = append(unpriced, capacity.Hardware{NodeType: row.NodeType, Resource: row.Resource})
		}
	}
	slices.SortFunc(unpriced, func(a, b capacity.Hardware) int {
		return cmp.Or(cmp.Compare(a.NodeType, b.NodeType), cmp.Compare(a.Resource, b.Resource))
	})
	return slices.Compact(unpriced)
}
