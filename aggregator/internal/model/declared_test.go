package model_test

import (
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

func declaredAmount(name string, units int64) class.Item {
	return class.Item{Device: &class.Device{Resource: name, ID: name, Origin: class.Declared, Form: class.Amount, Units: units * class.One}}
}

func declaredMember(name, id string) class.Item {
	return class.Item{Device: &class.Device{Resource: name, ID: id, Origin: class.Declared, Units: 1}}
}

func inPool(pool string, item class.Item) class.Item {
	item.Pool = pool
	item.MultiNode = true
	return item
}

// The cases follow the table of changed declarations in docs/concepts/holds.md.
func TestHeldAmountFollowsAChangedDeclaration(t *testing.T) {
	licences := inPool("site", declaredAmount("licence", 10))
	seats := inPool("site", declaredAmount("seat", 10))
	tokens := inPool("lab", declaredAmount("token", 10))
	before := class.Inventory{licences, seats, tokens}
	held := model.HeldDevice{
		Resource:     "licence",
		Pool:         "site",
		ID:           "licence",
		Scope:        model.PoolScope(licences.Device),
		Use:          class.Use{Units: 2000},
		Variant:      model.Variant(licences.Device),
		Siblings:     model.DeclaredSiblings(&licences, nil, before),
		InOtherPools: model.DeclaredInOtherPools(&licences, before),
	}
	for name, test := range map[string]struct {
		now  class.Inventory
		want map[string]int64
	}{
		"nothing has changed": {before, map[string]int64{"licence/licence": 2000}},
		"the pool is split": {
			class.Inventory{inPool("east", declaredAmount("licence", 1)), inPool("west", declaredAmount("licence", 9))},
			map[string]int64{"licence/licence": 2000},
		},
		"the amount has become members": {
			class.Inventory{
				inPool("site", declaredMember("licence", "a")),
				inPool("site", declaredMember("licence", "b")),
				inPool("site", declaredMember("licence", "c")),
			},
			map[string]int64{"licence/a": 1, "licence/b": 1},
		},
		"the resource is renamed": {
			class.Inventory{inPool("site", declaredAmount("permit", 10)), seats, tokens},
			map[string]int64{"permit/permit": 2000},
		},
		"the resource and its pool are renamed": {
			class.Inventory{inPool("campus", declaredAmount("permit", 10)), tokens},
			map[string]int64{"permit/permit": 2000},
		},
		"the resource is deleted": {now: class.Inventory{seats, tokens}},
	} {
		inventory := slices.Clone(test.now)
		model.TakeKept(inventory, []model.KeptDevice{{HeldDevice: held}})
		expect(t, name, usedUnits(inventory), test.want)
	}
}

func TestHeldNumberIsTheSameInARangeAndAsAMember(t *testing.T) {
	number := model.HeldDevice{Resource: "vlan", ID: "vlan", Use: class.Use{Units: 1}, Numbers: []class.Span{{First: 11, Last: 11}}}
	member := model.HeldDevice{Resource: "vlan", ID: "11", Use: class.Use{Units: 1}}
	for name, held := range map[string]model.HeldDevice{"a held number": number, "a held member": member} {
		kept := []model.KeptDevice{{HeldDevice: held}}

		members := class.Inventory{declaredMember("vlan", "10"), declaredMember("vlan", "11")}
		model.TakeKept(members, kept)
		expect(t, name+" among members", usedUnits(members), map[string]int64{"vlan/11": 1})

		asRange := class.Inventory{{
			Device:  &class.Device{Resource: "vlan", ID: "vlan", Origin: class.Declared, Form: class.Many, Units: 3},
			Numbers: []class.Span{{First: 10, Last: 12}},
		}}
		model.TakeKept(asRange, kept)
		expect(t, name+" in a range", asRange[0].Numbers, []class.Span{{First: 10, Last: 10}, {First: 12, Last: 12}})
	}
}
