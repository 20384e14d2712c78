package model_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model"
)

func podNamingHold(name string, index int) *model.Pod {
	pod := scenario.Pod(name).Bound()
	pod.HoldRef = &model.HoldRef{Hold: "h", Index: index}
	return pod
}

func TestPodTakesOnePlaceOfItsHold(t *testing.T) {
	for name, test := range map[string]struct {
		pod  *model.Pod
		want []string
	}{
		"a stranger takes no place":                    {scenario.Pod("p").Bound(), []string{"p", "h-0", "h-1"}},
		"a pod without an index takes the first place": {podNamingHold("p", -1), []string{"p", "h-1"}},
		"an index chooses the place":                   {podNamingHold("p", 1), []string{"p", "h-0"}},
		"a member's name wins over the index":          {podNamingHold("h-1", 0), []string{"h-1", "h-0"}},
		"an index past the hold takes no place":        {podNamingHold("p", 2), []string{"p", "h-0", "h-1"}},
	} {
		plan := servicetest.Hold("h", scenario.Pod("p"), "n", "n").Plan
		node := nodeFrom(model.Sources{
			NodeObject: &model.Object{},
			BoundPods:  []*model.Pod{test.pod},
			Places:     []model.Place{{Plan: plan, Index: 0}, {Plan: plan, Index: 1}},
		})
		expect(t, name, namesOf(node.Pods), test.want)
		released := node.WithoutPlaces(func(model.Place) bool { return true })
		expect(t, name+": held pods after release", released.HasHeldPods(), false)
	}
}

func TestPodThatRanBeforeTheHoldIsNoMember(t *testing.T) {
	fleet := scenario.Fleet(scenario.Node("n").Running(scenario.Pod("p")))
	member := placeWith().Members[0]
	member.Name = "p"
	member.ByName = true
	plan := model.NewPlan("h", false, []model.Member{member})
	plan.SetEarlierPods(fleet.Snapshot(), nil)

	pod := scenario.Pod("p").Bound()
	expect(t, "the earlier pod", plan.HoldsByName(pod), false)
	pod.UID = "created-again"
	expect(t, "a later pod of the same name", plan.HoldsByName(pod), true)
}

func TestPlaceIsNeededUntilTheReportShowsItsPod(t *testing.T) {
	node := nodeFrom(model.Sources{Report: reportOf(t, machineRunning(t, "reported"))})
	starting := gpuPod("reported", model.Active)
	starting.Pending = true
	expect(t, "a pod whose grants are reported", node.AccountsFor(starting), true)
	expect(t, "a pod that is not reported", node.AccountsFor(gpuPod("other", model.Active)), false)
	expect(t, "a pod that has ended", node.AccountsFor(gpuPod("other", model.Ended)), true)
}

func TestGrantKeepsOnlyWhatKubernetesDoesNotTrack(t *testing.T) {
	gpu := model.HeldDevice{Resource: sample.GPU, ID: "gpu0"}
	scratch := model.HeldDevice{Resource: "scratch", Siblings: []string{}}
	licence := model.HeldDevice{Resource: "licence", Scope: "pool/licence/site", Siblings: []string{}}
	place := placeWith(gpu, scratch, licence)
	pod := scenario.Pod("p").Bound()

	grant := model.NewGrant(place, pod, "n", nil, nil)
	expect(t, "on the place's node", grant.Devices, []model.HeldDevice{scratch, licence})
	expect(t, "on another node", model.NewGrant(place, pod, "other", nil, nil).Devices, []model.HeldDevice{licence})
	expect(t, "with only a GPU", model.NewGrant(placeWith(gpu), pod, "n", nil, nil), nil)
	expect(t, "scopes", place.Scopes(), []string{"node/n", "pool/licence/site", "pools"})

	sources := model.Sources{Places: []model.Place{place}, Grants: []*model.Grant{grant}}
	licences := 0
	for _, kept := range sources.MultiNodeKeptWithoutNode() {
		if kept.Resource == "licence" {
			licences++
		}
	}
	expect(t, "licences that the place and its grant keep together", licences, 1)
}
