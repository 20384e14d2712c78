package cost

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// unitPrices has the price of one hour of one unit of each kind of hardware that has a price.
type unitPrices map[capacity.Hardware]float64

// ownedHours returns the hours that are paid for. Those include the hours of nodes that did not report.
func ownedHours(row *capacity.HardwareHours) float64 {
	return row.Figures[capacity.Capacity] + row.Figures[capacity.Silent]
}

// newUnitPrices divides the price of each node type among that type's hardware, and gives the rest the prices of its classes.
func newUnitPrices(prices *model.Prices, rows []capacity.HardwareHours) unitPrices {
	if prices == nil {
		return nil
	}

	units := unitPrices{}
	byType := map[string][]capacity.HardwareHours{}
	for _, row := range rows {
		byType[row.NodeType] = append(byType[row.NodeType], row)
	}
	for nodeType, ofType := range byType {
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

// divide sets the prices of one node type's hardware, so that all of it together costs what the nodes cost.
func (units unitPrices) divide(price model.NodeTypePrice, rows []capacity.HardwareHours) {
	hoursOf := map[string]float64{}
	acceleratorHours := map[string]float64{}
	for _, row := range rows {
		hoursOf[row.Resource] += ownedHours(&row)
		if row.IsAccelerator {
			acceleratorHours[row.Resource] += ownedHours(&row)
		}
	}

	// The first of these that names some of the type's hardware applies.
	var weights map[string]float64
	var total float64
	for _, weights = range []map[string]float64{price.Shares, acceleratorHours, {amount.CPU: 1, amount.Memory: 1}} {
		total = sumOfPresent(weights, hoursOf)
		if total > 0 {
			break
		}
	}

	for _, row := range rows {
		if row.Resource != capacity.Nodes && hoursOf[row.Resource] > 0 && total > 0 {
			units[row.Hardware] = price.PerHour * hoursOf[capacity.Nodes] * weights[row.Resource] / total / hoursOf[row.Resource]
		}
	}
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
