package nodefit_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/edge/kube"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// draGPU is one device of the DRA driver gpu.example.com. An empty root means that the driver does not say where the device is.
type draGPU struct {
	name, model, root string
	numaNode          int64
}

// draFleet has the DeviceClass "gpu" and the nodes "n" and "other". Only the node "n" has devices.
// Each node has two NUMA nodes of 16 CPUs, and two CPUs of the first are reserved.
func draFleet(t *testing.T, gpus ...draGPU) *cache.Cache {
	t.Helper()
	machine := sample.Machine{Cores: 8, MemoryGiB: 32}
	fleet := scenario.Fleet(scenario.Node("n").Exporter(machine), scenario.Node("other").Exporter(machine))
	slice := resourcev1.ResourceSlice{
		TypeMeta:   metav1.TypeMeta{APIVersion: "resource.k8s.io/v1", Kind: "ResourceSlice"},
		ObjectMeta: metav1.ObjectMeta{Name: "n"},
		Spec: resourcev1.ResourceSliceSpec{
			Driver:   "gpu.example.com",
			NodeName: new("n"),
			Pool:     resourcev1.ResourcePool{Name: "n", ResourceSliceCount: 1},
		},
	}
	for _, gpu := range gpus {
		attributes := map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"model": {StringValue: &gpu.model}}
		if gpu.root != "" {
			attributes["resource.kubernetes.io/pcieRoot"] = resourcev1.DeviceAttribute{StringValue: &gpu.root}
			attributes["resource.kubernetes.io/numaNode"] = resourcev1.DeviceAttribute{IntValue: &gpu.numaNode}
		}
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: gpu.name, Attributes: attributes})
	}
	body, err := json.Marshal(slice)
	if err != nil {
		t.Fatal(err)
	}
	addObject(t, fleet, string(body))
	addObject(t, fleet, `{"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "metadata": {"name": "gpu"},
		"spec": {"selectors": [{"cel": {"expression": "device.driver == 'gpu.example.com'"}}]}}`)
	return fleet
}

func addObject(t *testing.T, fleet *cache.Cache, body string) {
	t.Helper()
	if _, err := kube.ReadObject([]byte(body), fleet.Writer); err != nil {
		t.Fatal(err)
	}
}

// claiming returns a pod with a claim that is written in the request, so that Headroom chooses the devices.
func claiming(claim string) scenario.PodBuilder {
	return scenario.Pod("p").With(`claims {name: "c" ` + claim + "}")
}

// ofModel returns the field of a device request that selects one model.
func ofModel(model string) string {
	return fmt.Sprintf(`resource_selector {match_expressions {key: "model" operator: "Eq" values: %q}}`, model)
}

// admitter admits one pod after another to a node.
type admitter struct {
	fleet   cache.Snapshot
	state   nodefit.State
	cluster *nodefit.ClusterResources
}

// newAdmitter returns an admitter for the node "n".
func newAdmitter(fleet *cache.Cache, alignment kubelet.Alignment) *admitter {
	snapshot := fleet.Snapshot()
	return &admitter{fleet: snapshot, state: nodefit.New(snapshot.Get("n"), alignment), cluster: nodefit.NewClusterResources(snapshot)}
}

// admit decides on a pod whose first container uses all of the pod's claims. A pod that is not refused stays on the node.
func (a *admitter) admit(t *testing.T, builder scenario.PodBuilder) nodefit.Decision {
	t.Helper()
	spec := builder.Spec()
	for _, claim := range spec.Claims {
		spec.Containers[0].Claims = append(spec.Containers[0].Claims, claim.Name)
	}
	pod, err := workload.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	pod, err = pod.WithDevices(&workload.Names{Fleet: a.fleet})
	if err != nil {
		t.Fatal(err)
	}
	decision := a.state.Admit(pod, a.cluster, kubelet.Options{MorePodsFollow: true})
	if decision.Refusals == nil {
		a.state = a.state.After(decision)
		a.cluster = decision.Cluster
	}
	return decision
}

// outcome is a decision in short. Doubts and Refusal have the names of types in the package reason.
type outcome struct{ Devices, Doubts, Refusal string }

func checkOutcome(t *testing.T, decision nodefit.Decision, want outcome) {
	t.Helper()
	var got outcome
	if decision.Refusals != nil {
		got.Refusal = reflect.TypeOf(decision.Refusals[0].Cause).Name()
	} else {
		got.Devices = idsOf(decision.Allocations)
	}
	var doubts []string
	for _, doubt := range decision.Doubts {
		doubts = append(doubts, reflect.TypeOf(doubt).Name())
	}
	got.Doubts = strings.Join(doubts, " ")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func idsOf(allocations []nodefit.Allocation) string {
	var ids []string
	for _, allocation := range allocations {
		ids = append(ids, allocation.Item.ID)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}
