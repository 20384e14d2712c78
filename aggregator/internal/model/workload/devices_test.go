package workload_test

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// lookUp looks a pod's devices up in a fleet that has the ResourceClass "fast", the DeviceClass "dra-gpu",
// the template "two" and the allocated ResourceClaim "taken".
func lookUp(pod scenario.PodBuilder) (*workload.PodSet, error) {
	fleet := scenario.Fleet(scenario.Node("a").Exporter(sample.Machine{Cores: 4, MemoryGiB: 8, GPUs: 1}))
	for _, defined := range []*class.Class{
		{Kind: class.ResourceClass, Name: "fast", Selector: &class.Selector{Resource: sample.GPU}},
		{Kind: class.DeviceClass, Name: "dra-gpu", Selector: &class.Selector{OnlyDRA: true}, ExtendedResource: "example.com/gpu"},
	} {
		fleet.Define(&model.Definition{Ref: model.Ref{Kind: defined.Kind, Name: defined.Name}, Manifest: []byte("{}"), Class: defined})
	}
	fleet.SetSlice("slice", &model.Slice{})
	spec := &model.ClaimSpec{Requests: []model.DeviceRequest{{Name: "gpus", Class: "dra-gpu", Count: new(resource.MustParse("2"))}}}
	fleet.SetClaim(model.ClaimKey("default", "two", true), &model.Claim{Spec: spec})
	fleet.SetClaim(model.ClaimKey("default", "taken", false), &model.Claim{Spec: spec, Allocated: true, Pods: []string{"default/other"}})
	return pod.PodSet().WithDevices(&workload.Names{Fleet: fleet.Snapshot()})
}

func mustLookUp(t *testing.T, builder scenario.PodBuilder) *workload.PodSet {
	t.Helper()
	pod, err := lookUp(builder)
	if err != nil {
		t.Fatal(err)
	}
	return pod
}

func describeChoices(pod *workload.PodSet) (lines []string) {
	for _, request := range pod.Requests {
		for _, choice := range request.Choices {
			line := fmt.Sprintf("%s %s for containers %v", class.Quantity(choice.Amount), pod.RequestName(&choice), request.Containers)
			if request.Native {
				line += ", by the scheduler"
			}
			for _, constraint := range choice.Constraints {
				line += ", same " + constraint.Name
			}
			lines = append(lines, line)
		}
	}
	return lines
}

// Each case adds to a pod that has one app container already.
func TestDeviceRequestsOfAPod(t *testing.T) {
	for name, test := range map[string]struct {
		added string
		want  []string
	}{
		"a plugin's resource is left to the kubelet": {added: `containers {limits {key: "nvidia.com/gpu" value: "1"}}`},
		"a part of a device of a class": {
			`containers {limits {key: "fast" value: "500m"}}`,
			[]string{"500m fast for containers [1]"},
		},
		"a DeviceClass's extended resource": {
			`containers {limits {key: "example.com/gpu" value: "2"}}`,
			[]string{"2 dra-gpu for containers [1], by the scheduler"},
		},
		"an init container adds only what the app containers lack": {
			`init_containers {limits {key: "fast" value: "3"}} containers {limits {key: "fast" value: "1"}}`,
			[]string{"1 fast for containers [2]", "2 fast for containers []"},
		},
		"a template": {
			`claims {name: "c" resource_claim_template_name: "two"} containers {claims: "c/gpus"}`,
			[]string{"2 dra-gpu for containers [1], by the scheduler"},
		},
		"an allocated claim needs no more devices": {added: `claims {name: "c" resource_claim_name: "taken"}`},
		"a constraint on one of two alternatives": {
			`claims {
				requests {name: "r" first_available [{name: "best" class: "fast"}, {name: "any" resource_name: "nvidia.com/gpu" count: "2"}]}
				constraints {requests: "r/any" same_pcie_root: true}
			}`,
			[]string{"1 fast for containers [0]", "2 nvidia.com/gpu for containers [0], same PCIe root"},
		},
		"constraints on the whole claim": {
			`claims {requests {class: "fast" count: "2"} constraints [{match_attribute: "model"}, {same_parent: true}]}`,
			[]string{"2 fast for containers [0], same model, same parent"},
		},
	} {
		expect(t, name, describeChoices(mustLookUp(t, scenario.Pod("p").With(test.added))), test.want)
	}
}

func TestNamedClaims(t *testing.T) {
	taken := mustLookUp(t, scenario.Pod("p").With(`claims {resource_claim_name: "taken"}`))
	expect(t, "a ResourceClaim is shared", taken.Shares(), true)
	expect(t, "pods that have the ResourceClaim", taken.Claims[0].Users(), 1)

	fromTemplate := mustLookUp(t, scenario.Pod("p").With(`claims {resource_claim_template_name: "two"}`))
	expect(t, "a template's claim is shared", fromTemplate.Shares(), false)

	missing := mustLookUp(t, scenario.Pod("p").With(`claims {resource_claim_name: "missing"}`))
	if !slices.Equal(missing.Unknowns, []reason.Doubt{reason.ClaimUnknown{Claim: "default/missing"}}) {
		t.Errorf("got the doubts %#v, want only that the claim is unknown", missing.Unknowns)
	}
}

func TestUnknownNameIsRefused(t *testing.T) {
	for added, want := range map[string]string{
		`containers {limits {key: "memroy" value: "1"}}`: `did you mean "memory"?`,
		`claims {requests {class: "quantum-link"}}`:      `claims[0]: requests[0]: no class or resource is named "quantum-link"`,
		`containers {name: "side" claims: "c"}`:          `container side: claims: the pod has no claim "c"`,
	} {
		_, err := lookUp(scenario.Pod("p").With(added))
		expectError(t, err, want)
	}
}

func TestResolvedPodAsksForThePluginsResourceInPlaceOfTheClass(t *testing.T) {
	pod := mustLookUp(t, scenario.Pod("p").With(`containers {limits [{key: "fast" value: "2"}, {key: "nvidia.com/gpu" value: "1"}]}`))
	resolved := pod.Resolved([]amount.Map{nil, {sample.GPU: 2}})
	expect(t, "limits", workload.Amounts(resolved.Containers[1].Limits), amount.Map{sample.GPU: 3})
	expect(t, "GPUs of the pod", requestOf(workload.NewPod("p", resolved).Shape, sample.GPU), 3)
}
