package cache_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// fleetWithHeldLicence returns a fleet with a pool of licences, and the place on the node "n" that keeps one of them.
func fleetWithHeldLicence() (*cache.Cache, model.Place) {
	fleet := scenario.Fleet(scenario.Node("n"))
	licences := &class.Device{Resource: "licence", Pool: "site", ID: "licence", Origin: class.Declared, Form: class.Amount, Units: 5 * class.One}
	fleet.Define(&model.Definition{
		Ref:      model.Ref{Kind: model.ResourcePool, Name: "site"},
		Manifest: []byte("{}"),
		Pool:     class.Inventory{{Device: licences, MultiNode: true}},
	})
	hold := holdOn("n", "h", 1)
	hold.Members[0].Devices = []model.HeldDevice{{
		Resource: "licence",
		Pool:     "site",
		ID:       "licence",
		Scope:    model.PoolScope(licences),
		Use:      class.Use{Units: class.One},
		Siblings: []string{},
	}}
	fleet.SetHolds(model.Changes{Holds: []*model.Hold{hold}})
	return fleet, model.Place{Plan: hold.Plan}
}

func usedLicences(s cache.Snapshot) int64 { return s.MultiNodeDevices[0].Used.Units / class.One }

func TestHoldKeepsItsLicenceAfterItsNodeIsDeleted(t *testing.T) {
	fleet, _ := fleetWithHeldLicence()
	fleet.DeleteNode("n", scenario.Now)
	released := fleet.Snapshot().WithoutPlaces([]string{"n"}, func(model.Place) bool { return true })
	expect(t, "in an overlay without the place", usedLicences(released), 0)
	expect(t, "in the fleet", usedLicences(fleet.Snapshot()), 1)
}

func TestGrantKeepsALicenceWhileItsPodRuns(t *testing.T) {
	fleet, place := fleetWithHeldLicence()
	grant := fleet.Snapshot().GrantFor(place, bound(t, "a", "uid"), "n")
	endedGrant := *grant
	endedGrant.Ended = true
	endGrant := func() { fleet.SetHolds(model.Changes{Grants: []*model.Grant{&endedGrant}}) }
	for _, step := range []struct {
		name   string
		change func()
		want   int64
	}{
		{"the pod takes the held licence", func() { fleet.SetHolds(model.Changes{Grants: []*model.Grant{grant}}) }, 1},
		{"the hold ends", func() { fleet.SetHolds(model.Changes{Holds: []*model.Hold{{Plan: place.Plan}}}) }, 1},
		{"the grant ends", endGrant, 0},
		{"the pod is reported again", func() { setReport(t, fleet, snapshot("a"), 1) }, 1},
		{"a report lacks the pod", func() { setReport(t, fleet, snapshot(), 2) }, 1},
		{"the grant ends again", endGrant, 0},
		{"the ended grant is forgotten", func() { fleet.ForgetEndedGrants(time.Now().Add(time.Hour)) }, 0},
		{"the pod is reported too late", func() { setReport(t, fleet, snapshot("a"), 3) }, 0},
	} {
		step.change()
		expect(t, step.name+": licences", usedLicences(fleet.Snapshot()), step.want)
		expect(t, step.name+": grants", int64(len(fleet.Grants())), step.want)
	}
}
