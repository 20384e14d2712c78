package cost

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// unitPrices has the price of one hour of one unit of each kind of hardware that has a price.
type unitPrices map[capacity.Hardware]float64

// paidHours returns the hours that are paid for. Those include the hours of nodes that did not report.
func paidHours(row *capacity.HardwareHours) float64 {
	return row.Figures[capacity.Capacity] + row.Figures[capacity.Silent]
}

// newUnitPrices divides the price of each node type among that type's hardware, and gives the rest the prices of its classes.
func newUnitPrices(prices *model.Prices, rows []capacity.HardwareHours) unitPrices {
	if prices == nil {
		return nil
	}

	units := unitPrices{}
	for nodeType, ofType := range rowsByNodeType(rows) {
		if price, isPriced := prices.NodeTypes[nodeType]; isPriced {
			units.divide(price, ofType)
			continue
		}
		for _, row := range ofType {
			if perHour, isPriced := classPrice(prices, row.Hardware); isPriced {
				units[row.Hardware] = perHour
			}
		}
	}
	return units
}

func classPrice(prices *model.Prices, hardware capacity.Hardware) (perHour float64, isPriced bool) {
	names := append(strings.Split(hardware.Classes, ","), hardware.Resource)
	isNameOfHardware := func(name string) bool { return slices.Contains(names, name) }
	for _, price := range prices.Classes {
		if hardware.Resource != capacity.Nodes && slices.ContainsFunc(capacity.Spellings(price.Name), isNameOfHardware) {
			return price.PerHour, true
		}
	}
	return 0, false
}

// migSlices finds the number of compute slices in the resource name or the model of a MIG instance, as in mig-3g.40gb.
var migSlices = regexp.MustCompile(`(?i)\bmig[- ]([1-7])g\.`)

// sizeInUnits returns the part of a GPU that a MIG instance is. For any other hardware it returns 1.
func sizeInUnits(hardware capacity.Hardware) float64 {
	const slicesPerGPU = 7
	match := migSlices.FindStringSubmatch(hardware.Resource + " " + hardware.Model)
	if match == nil {
		return 1
	}
	return float64(match[1][0]-'0') / slicesPerGPU
}

// divide sets the prices of one node type's hardware, so that all of it together costs what the nodes cost.
func (units unitPrices) divide(price model.NodeTypePrice, rows []capacity.HardwareHours) {
	hoursOf := map[string]float64{}
	acceleratorHours := map[string]float64{}
	for _, row := range rows {
		hours := paidHours(&row) * sizeInUnits(row.Hardware)
		hoursOf[row.Resource] += hours
		if row.IsAccelerator {
			acceleratorHours[row.Resource] += hours
		}
	}
	weights := price.Shares
	if len(weights) == 0 || len(absentFromShares(price, rows)) > 0 {
		weights = acceleratorHours
	}
	if sumOfPresent(weights, hoursOf) == 0 {
		weights = map[string]float64{amount.CPU: 1, amount.Memory: 1}
	}
	total := sumOfPresent(weights, hoursOf)
	for _, row := range rows {
		if row.Resource != capacity.Nodes && hoursOf[row.Resource] > 0 && total > 0 {
			ofResource := price.PerHour * hoursOf[capacity.Nodes] * weights[row.Resource] / total
			units[row.Hardware] = ofResource * sizeInUnits(row.Hardware) / hoursOf[row.Resource]
		}
	}
}

// absentFromShares returns the resources that have a share of a node type's price, and that none of the type's rows has.
func absentFromShares(price model.NodeTypePrice, rows []capacity.HardwareHours) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(price.Shares)), func(resource string) bool {
		return slices.ContainsFunc(rows, func(row capacity.HardwareHours) bool { return row.Resource == resource })
	})
}

func rowsByNodeType(rows []capacity.HardwareHours) map[string][]capacity.HardwareHours {
	byType := map[string][]capacity.HardwareHours{}
	for _, row := range rows {
		byType[row.NodeType] = append(byType[row.NodeType], row)
	}
	return byType
}

// sumOfPresent adds up the weights of the resources that have hours.
func sumOfPresent(weights, hoursOf map[string]float64) (sum float64) {
	for resource, weight := range weights {
		if hoursOf[resource] > 0 && resource != capacity.Nodes {
			sum += weight
		}
	}
	return sum
}

// OfNode returns a node's price for one hour. isPriced is false unless the node's type has a price, or else all of its
// accelerators do. A node without accelerators then needs a price for its CPUs.
func OfNode(prices *model.Prices, node *model.Node) (perHour float64, isPriced bool) {
	if prices == nil {
		return 0, false
	}
	if price, found := prices.NodeTypes[node.NodeType()]; found {
		return price.PerHour, true
	}

	sizes := capacity.SizesOf(node)
	hasAccelerator := slices.ContainsFunc(sizes, func(size capacity.HardwareHours) bool { return size.IsAccelerator })
	for _, size := range sizes {
		price, found := classPrice(prices, size.Hardware)
		isMainResource := size.IsAccelerator || !hasAccelerator && size.Resource == amount.CPU
		if isMainResource && !found {
			return 0, false
		}
		perHour += price * size.Figures[capacity.Capacity]
	}
	return perHour, true
}

func unmatchedClasses(prices *model.Prices, rows []capacity.HardwareHours) (names []string) {
	for _, price := range prices.Classes {
		alone := &model.Prices{Classes: []model.ClassPrice{price}}
		matches := func(row capacity.HardwareHours) bool {
			_, isPriced := classPrice(alone, row.Hardware)
			return isPriced
		}
		if !slices.ContainsFunc(rows, matches) {
			names = append(names, price.Name)
		}
	}
	return names
}
