package nodefit_test

import (
	"fmt"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// threeGPUs has an H100 on NUMA node 0, and an A100 and an L4 under one PCIe root of NUMA node 1.
var threeGPUs = []draGPU{
	{name: "a", model: "H100", root: "pci0000:00", numaNode: 0},
	{name: "b", model: "A100", root: "pci0000:80", numaNode: 1},
	{name: "c", model: "L4", root: "pci0000:80", numaNode: 1},
}

const anyGPU = `requests {name: "any" class: "gpu"}`

func gpuOfModel(model string) string {
	return fmt.Sprintf(`requests {name: "named" class: "gpu" %s}`, ofModel(model))
}

func TestChoiceOfDRADevices(t *testing.T) {
	const twoGPUs = `requests {name: "two" class: "gpu" count: "2"} `
	for name, c := range map[string]struct {
		gpus      []draGPU
		pod       scenario.PodBuilder
		alignment kubelet.Alignment
		want      outcome
	}{
		"a wide request leaves the only H100 to a narrow one": {
			gpus: threeGPUs[:2],
			pod:  claiming(anyGPU + gpuOfModel("H100")),
			want: outcome{Devices: "a b"},
		},
		"requests compete for the devices": {
			gpus: threeGPUs[:2],
			pod:  claiming(twoGPUs + gpuOfModel("H100")),
			want: outcome{Refusal: "ClassTooSmall"},
		},
		"the device lies beside CPUs that only NUMA node 1 has": {
			gpus: threeGPUs[:2],
			pod:  claiming(anyGPU).CPUs(16),
			want: outcome{Devices: "b"},
		},
		"a remote device will do unless alignment is demanded": {
			gpus: threeGPUs,
			pod:  claiming(gpuOfModel("H100")).CPUs(16),
			want: outcome{Devices: "a"},
		},
		"a remote device is refused under single-numa": {
			gpus:      threeGPUs,
			pod:       claiming(gpuOfModel("H100")).CPUs(16),
			alignment: kubelet.Alignment{SingleNUMA: true},
			want:      outcome{Refusal: "DevicesOnOtherNUMANode"},
		},
		"two devices lie beside the CPUs under single-numa": {
			gpus:      threeGPUs,
			pod:       claiming(twoGPUs).CPUs(16),
			alignment: kubelet.Alignment{SingleNUMA: true},
			want:      outcome{Devices: "b c"},
		},
		"a device without a NUMA node is doubted under single-numa": {
			gpus:      []draGPU{{name: "a", model: "H100"}},
			pod:       claiming(anyGPU),
			alignment: kubelet.Alignment{SingleNUMA: true},
			want:      outcome{Devices: "a", Doubts: "DeviceNUMANodeUnknown"},
		},
		"two devices share a root under pcie-root": {
			gpus:      threeGPUs,
			pod:       claiming(twoGPUs),
			alignment: kubelet.Alignment{PCIeRoot: true},
			want:      outcome{Devices: "b c"},
		},
		"a device without a root is doubted under pcie-root": {
			gpus:      []draGPU{{name: "a", model: "H100"}},
			pod:       claiming(anyGPU),
			alignment: kubelet.Alignment{PCIeRoot: true},
			want:      outcome{Devices: "a", Doubts: "PCIeRootUnknown"},
		},
		"no two devices have the same model": {
			gpus: threeGPUs,
			pod:  claiming(twoGPUs + `constraints {match_attribute: "gpu.example.com/model"}`),
			want: outcome{Refusal: "ConstraintsUnmet"},
		},
		"the first alternative that the node has is taken": {
			gpus: threeGPUs,
			pod: claiming(fmt.Sprintf(`requests {name: "r"
				first_available {name: "best" class: "gpu" %s}
				first_available {name: "good" class: "gpu" %s}
				first_available {name: "poor" class: "gpu" %s}}`, ofModel("B200"), ofModel("L4"), ofModel("H100"))),
			want: outcome{Devices: "c"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			checkOutcome(t, newAdmitter(draFleet(t, c.gpus...), c.alignment).admit(t, c.pod), c.want)
		})
	}
}

func TestEarlierPodGetsAnotherDeviceSoThatALaterPodFits(t *testing.T) {
	node := newAdmitter(draFleet(t, threeGPUs[:2]...), kubelet.Alignment{})
	// The H100 lies beside the first pod's CPU.
	checkOutcome(t, node.admit(t, claiming(anyGPU)), outcome{Devices: "a"})
	checkOutcome(t, node.admit(t, claiming(gpuOfModel("H100"))), outcome{Devices: "a"})
	if got := idsOf(node.state.AllocationsByPod[0]); got != "b" {
		t.Errorf("the first pod now has %q, want the A100", got)
	}
	checkOutcome(t, node.admit(t, claiming(anyGPU)), outcome{Refusal: "ClassTooSmall"})
}

func TestRefusalIsUnprovenWhenTheEarlierPodsDevicesCannotBeExchanged(t *testing.T) {
	for model, wantUnproven := range map[string]bool{"H100": true, "B200": false} {
		node := newAdmitter(draFleet(t, threeGPUs[:2]...), kubelet.Alignment{PCIeRoot: true})
		checkOutcome(t, node.admit(t, claiming(anyGPU)), outcome{Devices: "a"})
		decision := node.admit(t, claiming(gpuOfModel(model)))
		checkOutcome(t, decision, outcome{Refusal: "ClassTooSmall"})
		if decision.Unproven != wantUnproven {
			t.Errorf("%s: the refusal is unproven: %t, want %t", model, decision.Unproven, wantUnproven)
		}
	}
}

// addClaim adds a ResourceClaim with one request for the class "gpu", and returns a pod that uses the claim.
// request and status are more fields of the request and the fields of the claim's status, in JSON.
func addClaim(t *testing.T, fleet *cache.Cache, name, request, status string) scenario.PodBuilder {
	t.Helper()
	addObject(t, fleet, fmt.Sprintf(`{"kind": "ResourceClaim", "metadata": {"namespace": "default", "name": %q},
		"spec": {"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": "gpu", %s}}]}}, "status": {%s}}`,
		name, request, status))
	return scenario.Pod("p").With(fmt.Sprintf(`claims {name: "c" resource_claim_name: %q}`, name))
}

func selecting(expression string) string {
	return fmt.Sprintf(`"selectors": [{"cel": {"expression": %q}}]`, expression)
}

func TestPodsThatShareAClaimShareItsDeviceAndItsNode(t *testing.T) {
	const allocated = `"allocation": {
		"devices": {"results": [{"request": "r", "driver": "gpu.example.com", "pool": "n", "device": "a"}]},
		"nodeSelector": {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]}]}}`
	for name, status := range map[string]string{"allocated for the first pod": "", "allocated before": allocated} {
		t.Run(name, func(t *testing.T) {
			fleet := draFleet(t, threeGPUs[0])
			pod := addClaim(t, fleet, "shared", `"count": 1`, status)
			node := newAdmitter(fleet, kubelet.Alignment{})
			checkOutcome(t, node.admit(t, pod), outcome{Devices: "a"})
			checkOutcome(t, node.admit(t, pod), outcome{Devices: "a"})
			node.state = nodefit.New(node.fleet.Get("other"), kubelet.Alignment{})
			checkOutcome(t, node.admit(t, pod), outcome{Refusal: "ClaimUnreachable"})
		})
	}
}

func TestDevicesThatTheSchedulerChooses(t *testing.T) {
	var manyGPUs []draGPU
	for i := range 33 {
		manyGPUs = append(manyGPUs, draGPU{name: fmt.Sprint("gpu", i), model: "L4"})
	}
	for name, c := range map[string]struct {
		gpus      []draGPU
		request   string
		alignment kubelet.Alignment
		want      outcome
	}{
		"the scheduler knows nothing of single-numa": {
			gpus:      threeGPUs[:2],
			request:   `"count": 1`,
			alignment: kubelet.Alignment{SingleNUMA: true},
			want:      outcome{Devices: "a", Doubts: "SchedulerMayPickOtherNUMANode"},
		},
		"the scheduler knows nothing of pcie-root": {
			gpus:      threeGPUs,
			request:   `"count": 2`,
			alignment: kubelet.Alignment{PCIeRoot: true},
			want:      outcome{Devices: "b c", Doubts: "SchedulerMayPickOtherPCIeRoot"},
		},
		"a claim has at most 32 devices": {
			gpus:    manyGPUs,
			request: `"allocationMode": "All"`,
			want:    outcome{Refusal: "ClaimTooLarge"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := draFleet(t, c.gpus...)
			pod := addClaim(t, fleet, "claim", c.request, "")
			checkOutcome(t, newAdmitter(fleet, c.alignment).admit(t, pod), c.want)
		})
	}
}

func TestSchedulerMayGiveAnEarlierPodTheOnlyDeviceThatALaterPodCanUse(t *testing.T) {
	fleet := draFleet(t, threeGPUs[:2]...)
	wide := addClaim(t, fleet, "wide", `"count": 1`, "")
	narrow := addClaim(t, fleet, "narrow", selecting("device.attributes['gpu.example.com'].model == 'A100'"), "")
	node := newAdmitter(fleet, kubelet.Alignment{})
	checkOutcome(t, node.admit(t, wide), outcome{Devices: "a"})
	checkOutcome(t, node.admit(t, narrow), outcome{Devices: "b", Doubts: "EarlierPodMayTakeDevices"})
}

func TestSelectorThatFailsOnADeviceAbortsScheduling(t *testing.T) {
	fleet := draFleet(t, threeGPUs[0])
	pod := addClaim(t, fleet, "claim", selecting("device.attributes['gpu.example.com'].missing == 'x'"), "")
	decision := newAdmitter(fleet, kubelet.Alignment{}).admit(t, pod)
	checkOutcome(t, decision, outcome{Refusal: "ClassTooSmall"})
	if decision.Aborts == nil {
		t.Error("the decision does not say that the selector aborts scheduling")
	}
}
