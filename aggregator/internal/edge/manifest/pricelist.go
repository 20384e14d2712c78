package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	maxPrices       = 10_000
	maxPricePerHour = 1e9
)

func (o Object) priceList(d *model.Definition) (any, *Error) {
	spec := &headroomv1.PriceListSpec{}
	if bad := o.intoHeadroomKind("spec", spec); bad != nil {
		return nil, bad
	}
	count := len(spec.GetNodeTypes()) + len(spec.GetClasses())
	switch {
	case spec.GetCurrency() == "" || utf8.RuneCountInString(spec.GetCurrency()) > 10:
		return nil, badField("spec.currency", "needs 1 to 10 characters, such as USD")
	case count == 0 || count > maxPrices:
		return nil, badField("spec", "needs 1 to %d entries in nodeTypes and classes", maxPrices)
	}

	d.Prices = &model.Prices{Currency: spec.GetCurrency(), NodeTypes: map[string]model.NodeTypePrice{}}
	seen := map[string]bool{}
	for i, entry := range spec.GetNodeTypes() {
		field := fmt.Sprintf("spec.nodeTypes[%d]", i)
		if bad := cmp.Or(checkPrice(field, entry.GetName(), entry.PerHour, seen), checkShares(field+".shares", entry.GetShares())); bad != nil {
			return nil, bad
		}
		d.Prices.NodeTypes[entry.GetName()] = model.NodeTypePrice{PerHour: entry.GetPerHour(), Shares: entry.GetShares()}
	}

	clear(seen)
	for i, entry := range spec.GetClasses() {
		if bad := checkPrice(fmt.Sprintf("spec.classes[%d]", i), entry.GetName(), entry.PerHour, seen); bad != nil {
			return nil, bad
		}
		d.Prices.Classes = append(d.Prices.Classes, model.ClassPrice{Name: entry.GetName(), PerHour: entry.GetPerHour()})
	}
	return messageTree(spec)
}

// checkPrice also adds the entry's name to seen.
func checkPrice(field, name string, perHour *float64, seen map[string]bool) *Error {
	switch {
	case name == "":
		return badField(field+".name", "missing")
	case seen[name]:
		return badField(field+".name", "an earlier entry has the name %q too", clip(name))
	case perHour == nil:
		return badField(field+".perHour", "missing")
	case math.IsNaN(*perHour) || *perHour < 0 || *perHour > maxPricePerHour:
		return badField(field+".perHour", "must be from 0 to %.0f", maxPricePerHour)
	}
	seen[name] = true
	return nil
}

func checkShares(field string, shares map[string]float64) *Error {
	sum := 0.0
	for _, resource := range slices.Sorted(maps.Keys(shares)) {
		share := shares[resource]
		if math.IsNaN(share) || share < 0 || share > 1 {
			return badField(field+"."+clip(resource), "must be from 0 to 1")
		}
		sum += share
	}
	if len(shares) > 0 && math.Abs(sum-1) > 0.011 {
		return badField(field, "the shares sum to %.3g, and must sum to 1", sum)
	}
	return nil
}
