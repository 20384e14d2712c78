package nodefit_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// pluginGPU is one GPU of a device plugin.
type pluginGPU struct{ resource, model string }

// pluginFleet has the node "n", with two GPUs on each of two NUMA nodes. Only its second NUMA node has 16 free CPUs.
// The ResourceClass "h100" selects the GPUs of that model.
func pluginFleet(t *testing.T, gpus [4]pluginGPU) *cache.Cache {
	t.Helper()
	snapshot := sample.Machine{Cores: 8, MemoryGiB: 32, GPUs: 2}.Snapshot("n")
	counts := map[string]int64{sample.GPU: 0}
	for i, device := range snapshot.GetDevices() {
		device.Resource = gpus[i].resource
		device.Attributes["model"] = gpus[i].model
		counts[gpus[i].resource]++
	}
	for resource, count := range counts {
		snapshot.Kubelet.Allocatable[resource] = amount.Format(resource, count)
	}
	report, err := nodereport.New(snapshot)
	if err != nil {
		t.Fatal(err)
	}
	fleet := cache.New()
	if err := fleet.SetReport(report, 1, scenario.Now); err != nil {
		t.Fatal(err)
	}
	addObject(t, fleet, `{"apiVersion": "headroom.dev/v1", "kind": "ResourceClass", "metadata": {"name": "h100"},
		"spec": {"resourceSelector": [{"matchExpressions": [{"key": "model", "operator": "Eq", "values": ["H100"]}]}]}}`)
	return fleet
}

func TestClassBecomesARequestToADevicePlugin(t *testing.T) {
	const otherResource = "vendor.example/gpu"
	h100 := pluginGPU{resource: sample.GPU, model: "H100"}
	l4 := pluginGPU{resource: sample.GPU, model: "L4"}
	otherH100 := pluginGPU{resource: otherResource, model: "H100"}
	const twoH100s = `requests {name: "r" class: "h100" count: "2"} `
	for name, c := range map[string]struct {
		gpus    [4]pluginGPU
		pod     scenario.PodBuilder
		want    outcome
		wantRaw []amount.Map
	}{
		"every GPU is of the class": {
			gpus:    [4]pluginGPU{h100, h100, h100, h100},
			pod:     claiming(twoH100s),
			wantRaw: []amount.Map{{sample.GPU: 2}},
		},
		"the kubelet may pick a GPU of another model": {
			gpus:    [4]pluginGPU{h100, l4, l4, l4},
			pod:     claiming(`requests {name: "r" class: "h100"}`),
			want:    outcome{Doubts: "KubeletMayPickOutsideClass"},
			wantRaw: []amount.Map{{sample.GPU: 1}},
		},
		"the kubelet has no choice when one container takes all GPUs of a resource": {
			gpus:    [4]pluginGPU{h100, l4, otherH100, otherH100},
			pod:     claiming(`requests {name: "r" resource_name: "nvidia.com/gpu" ` + ofModel("H100") + `} requests {name: "s" ` + ofModel("L4") + "}"),
			wantRaw: []amount.Map{{sample.GPU: 2}},
		},
		"the resource beside the CPUs is asked for": {
			gpus:    [4]pluginGPU{h100, h100, otherH100, otherH100},
			pod:     claiming(twoH100s).CPUs(16),
			wantRaw: []amount.Map{{otherResource: 2}},
		},
		"a request is divided between two resources": {
			gpus:    [4]pluginGPU{h100, h100, h100, otherH100},
			pod:     claiming(twoH100s).CPUs(16),
			wantRaw: []amount.Map{{sample.GPU: 1, otherResource: 1}},
		},
		"the kubelet knows nothing of a constraint": {
			gpus:    [4]pluginGPU{h100, h100, h100, h100},
			pod:     claiming(twoH100s + "constraints {same_pcie_root: true}"),
			want:    outcome{Doubts: "KubeletMayBreakConstraint"},
			wantRaw: []amount.Map{{sample.GPU: 2}},
		},
		"any pick keeps a constraint": {
			gpus:    [4]pluginGPU{h100, h100, h100, h100},
			pod:     claiming(twoH100s + `constraints {match_attribute: "model"}`),
			wantRaw: []amount.Map{{sample.GPU: 2}},
		},
		"the class has too few GPUs": {
			gpus: [4]pluginGPU{h100, l4, l4, l4},
			pod:  claiming(twoH100s),
			want: outcome{Refusal: "ClassTooSmall"},
		},
		"an init container borrows the GPU of the container that follows it": {
			gpus: [4]pluginGPU{h100, h100, h100, h100},
			pod: scenario.Pod("p").With(`init_containers {name: "setup" limits {key: "h100" value: "1"}}
				containers {name: "train" limits {key: "h100" value: "2"}}`),
			wantRaw: []amount.Map{{sample.GPU: 1}, nil, {sample.GPU: 2}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			decision := newAdmitter(pluginFleet(t, c.gpus), kubelet.Alignment{}).admit(t, c.pod)
			// The kubelet picks a device plugin's devices, so the ids in a decision only stand for their resources.
			decision.Allocations = nil
			checkOutcome(t, decision, c.want)
			if diff := cmp.Diff(c.wantRaw, decision.Raw); diff != "" {
				t.Errorf("requests to device plugins: %s", diff)
			}
		})
	}
}
