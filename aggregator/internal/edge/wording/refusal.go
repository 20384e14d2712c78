package wording

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Refusal says why a node refuses a pod. holder is the words for the node that has the refusal's amount, such as "the best".
func Refusal(r reason.Refusal, holder string) string {
	if _, noNodeHasAny := r.Cause.(reason.NoNodeHasResource); noNodeHasAny || r.Resource == "" {
		return need(r)
	}
	return fmt.Sprintf("%s; %s has %s", need(r), holder, Number(r.Resource, r.Have))
}

// need is a refusal without what the node has.
func need(r reason.Refusal) string {
	if r.Resource == "" {
		return cause(r.Cause)
	}
	return "needs " + Amount(r.Resource, r.Need) + shortage(r)
}

// shortage returns the words that follow the amount that a pod needs.
func shortage(r reason.Refusal) string {
	switch c := r.Cause.(type) {
	case reason.TotalTooSmall:
		return " in all"
	case reason.TooFewFree:
		return tooFewFree(r.Resource)
	case reason.TooFewOnNUMANodes:
		return " " + onNUMANodes(c.NUMANodes)
	case reason.DevicesWithoutNUMANode:
		return " on NUMA nodes, and the free devices that name no NUMA node cannot be aligned"
	case reason.NotPinnableTogether:
		return " on NUMA nodes that can be pinned together"
	case reason.TooFewWholeCores:
		return " in whole cores"
	case reason.ClassTooSmall:
		return classTooSmall(c)
	case reason.NoNodeHasResource:
		if c.Similar == "" {
			return ", and no node has that resource"
		}
		return ", and no node has that resource; did you mean " + c.Similar + "?"
	}
	return ", and " + cause(r.Cause)
}

func tooFewFree(resource string) string {
	switch {
	case resource == amount.CPU:
		return " for exclusive use"
	case amount.IsMemory(resource):
		return " that can be pinned"
	}
	return " free and healthy"
}

func classTooSmall(c reason.ClassTooSmall) string {
	text := " free"
	competing := c.Competing.Items()
	switch {
	case competing != nil:
		text = " free beside what the pod takes of " + strings.Join(competing, " and ")
	case c.ByCapacity:
		text = " with the capacity asked for"
	case c.InOnePiece:
		text = " free in one piece"
	}
	if c.Failure != (reason.SelectorFailed{}) {
		text += " (" + Doubt(c.Failure) + ")"
	}
	return text
}

// cause words a refusal in which no one amount is short.
func cause(c reason.Cause) string {
	return cmp.Or(
		ruleCause(c), podRuleCause(c), volumeCause(c), admissionCause(c), queueCause(c),
		kubeletCause(c), deviceCause(c), extenderCause(c), fromName(c),
	)
}

func kubeletCause(c reason.Cause) string {
	const cannotPin = "its memory cannot be pinned: "
	switch c := c.(type) {
	case reason.NoHealthyDevice:
		return "names " + c.Resource + ", and with none healthy even a request for 0 is refused"
	case reason.NothingLeftInPod:
		return "gives all of its pod-level " + c.Resource + " to containers with exclusive resources, so its other containers would have none"
	case reason.UnpinnedContainer:
		return "is Guaranteed by its pod-level resources, and the Memory Manager then fails on container " + c.Container +
			" because its own requests and limits are not equal"
	case reason.DisplacesPendingPod:
		return "would take the room of a pod that is held or bound"
	case reason.NoCommonNUMANodes:
		return noCommonNUMANodes(c)
	case reason.PartOfCore:
		return fmt.Sprintf("asks for %s, but only whole cores of %d CPUs are granted", Amount(amount.CPU, c.Millicpus), c.ThreadsPerCore)
	case reason.FractionalBytes:
		return fmt.Sprintf("asks for %s bytes of %s, which the Memory Manager cannot read as a whole number of bytes", c.Bytes, c.Resource)
	case reason.MemoryAndHugePagesApart:
		return "its memory and huge pages are free only on different NUMA nodes"
	case reason.MemoryOutsideAffinity:
		return cannotPin + "no usable set of NUMA nodes both holds it and contains those chosen for the rest"
	case reason.MemorySpansTooManyNUMANodes:
		return cannotPin + "it would span more NUMA nodes than its size calls for"
	case reason.MemoryMixesGroups:
		return cannotPin + "it would span NUMA nodes that already hold memory pinned to another set"
	case reason.CPUsNotExclusive:
		return "must lie on one NUMA node, but the kubelet grants no exclusive CPUs"
	case reason.SeveralNUMANodes:
		return "must lie on one NUMA node, but the kubelet would spread it over several"
	case reason.SeveralSlotsRefused:
		return "a container asks for more than one " + c.Resource + ", which GKE's device plugin refuses on this node's shared GPUs"
	case reason.SeveralPCIeRoots:
		return "must have its devices under one PCIe root, but the kubelet would pick them under several"
	}
	return ""
}

func noCommonNUMANodes(c reason.NoCommonNUMANodes) string {
	demands := c.Demands.Items()
	var needs, needsWithWidths []string
	for _, demand := range demands {
		var amounts []string
		for _, one := range demand.Needs.Items() {
			amounts = append(amounts, phraseOf(one))
		}
		phrase := strings.Join(amounts, " and ")
		needs = append(needs, phrase)
		needsWithWidths = append(needsWithWidths, phrase+" "+onNUMANodes(demand.NUMANodes))
	}
	if c.DifferentWidths {
		return "needs " + strings.Join(needsWithWidths, " but ") + ", and the policy puts all on the same NUMA nodes"
	}
	where := onNUMANodes(demands[0].NUMANodes)
	if c.BesideInit {
		where += " beside what an init container was granted"
	}
	return fmt.Sprintf("needs %s together %s, and they are free only apart", strings.Join(needs, " and "), where)
}

func deviceCause(c reason.Cause) string {
	switch c := c.(type) {
	case reason.ConstraintsUnmet:
		return constraintsUnmet(c.Constraints.Items())
	case reason.ClaimTooLarge:
		return fmt.Sprintf("its claim %s would have more than Kubernetes's limit of %d devices", c.Claim, c.MaxDevices)
	case reason.ClaimFull:
		return fmt.Sprintf("the claim %s serves at most %d pods", c.Claim, c.MaxPods)
	case reason.ClaimUnreachable:
		return "the claim " + c.Claim + " has devices that the node cannot reach"
	case reason.DevicesOnOtherNUMANode:
		return "must lie on one NUMA node, but its devices are not free on the one that it would get"
	}
	return ""
}

func constraintsUnmet(constraints []reason.DeviceConstraint) string {
	if constraints == nil {
		return "its devices are free one by one, but together overdraw a capacity or shared counter, or mix the parts of a device"
	}
	var phrases []string
	for _, constraint := range constraints {
		if constraint.Distinct {
			phrases = append(phrases, "a different "+constraint.Attribute+" each")
		} else {
			phrases = append(phrases, "the same "+constraint.Attribute)
		}
	}
	return "enough devices are free, but not with " + strings.Join(phrases, " and ")
}
