package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// enumWord returns an enum's value in words, such as "shadow refusal" for INCIDENT_KIND_SHADOW_REFUSAL.
func enumWord(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(value.String(), prefix), "_", " "))
}

func moment(t *timestamppb.Timestamp) string { return when(t != nil, t.AsTime().Format(time.RFC3339)) }

func holdState(hold *headroomv1.Hold) span {
	state := text(enumWord(hold.State, "HOLD_STATE_"))
	if hold.State == headroomv1.HoldState_HOLD_STATE_ACTIVE {
		state.colour = green
	}
	return state
}

// holdNotes says which places a hold has lost, and whether pods still use its resources.
func (p *page) holdNotes(hold *headroomv1.Hold) {
	nodesByReason := map[string][]string{}
	for _, place := range hold.LostPlaces {
		nodesByReason[place.Reason] = append(nodesByReason[place.Reason], place.Node)
	}
	for _, reason := range slices.Sorted(maps.Keys(nodesByReason)) {
		nodes := nodesByReason[reason]
		places := count(int32(len(nodes)), "place")
		slices.Sort(nodes)
		p.line(textf("Hold %s lost %s on %s: %s.", hold.Id, places, firstFew(slices.Compact(nodes)), reason))
	}
	if hold.PodsUsingResources > 0 {
		p.line(textf("Hold %s reserves pools or declared resources for %s still running.", hold.Id, count(hold.PodsUsingResources, "pod")))
	}
}

// Holds returns a table with a row for each hold.
func (s Style) Holds(holds []*headroomv1.Hold) string {
	p := &page{style: s}
	if len(holds) == 0 {
		p.line(text("No holds found."))
	}
	var rows [][]span
	for _, hold := range holds {
		rows = append(rows, []span{
			text(hold.Id),
			holdState(hold),
			text(hold.Owner),
			textf("%d", hold.Pods),
			textf("%d", hold.Waiting),
			text(moment(cmp.Or(hold.EndedAt, hold.ExpiresAt))),
			text(firstFew(hold.Nodes)),
		})
	}
	p.table("", []string{"ID", "STATE", "OWNER", "PODS", "WAITING", "UNTIL", "NODES"}, rows)
	for _, hold := range holds {
		p.holdNotes(hold)
	}
	return p.out.String()
}

// Hold shows a hold, or says that none was taken, and then shows the advice.
func (s Style) Hold(hold *headroomv1.Hold, advice *headroomv1.Advice) string {
	p := &page{style: s}
	switch {
	case hold == nil:
		mayFail := advice.GetVerdict() == headroomv1.Verdict_VERDICT_MAY_FAIL
		p.heading("Nothing is held.", text(when(mayFail, " Use --allow-may-fail to take the hold although a kubelet may reject a pod.")))
	case hold.EndedAt != nil:
		p.heading("Hold "+hold.Id, text(" of "+hold.Owner+" has been "), holdState(hold), text(" since "+moment(hold.EndedAt)+"."))
	default:
		p.heading("Hold "+hold.Id, text(" of "+hold.Owner+" is "), holdState(hold), text(" until "+moment(hold.ExpiresAt)+"."))
		p.line(span{fmt.Sprintf("It waits for %s, with the annotation headroom.dev/hold: %s", count(hold.Waiting, "pod"), hold.Id), faint})
	}
	if hold != nil {
		p.holdNotes(hold)
	}
	if advice == nil {
		return p.out.String()
	}
	return p.out.String() + "\n" + s.Advice(advice)
}

// heldPods lists the pods that holds keep room for on one node.
func (p *page) heldPods(pods []*headroomv1.HeldPod) {
	var rows [][]span
	for _, pod := range pods {
		rows = append(rows, []span{
			text(pod.GetHold()),
			text(figure.PodName(pod.GetNamespace(), pod.GetPod())),
			text(figure.Quantities(pod.GetRequests())),
			text(pod.GetCpus()),
			text(deviceIDs(pod.GetDevices())),
		})
	}
	p.titled("Held pods", []string{"HOLD", "POD", "REQUESTS", "LIKELY CPUS", "LIKELY DEVICES"}, rows)
}
