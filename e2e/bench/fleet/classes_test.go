//go:build bench

package fleet

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const driver = "gpu.example.com"

// draFixture has the fields that peers/dra reads, and the pods, which only Headroom does.
type draFixture struct {
	Nodes     []*corev1.Node
	Classes   []*resourcev1.DeviceClass
	Slices    []*resourcev1.ResourceSlice
	Allocated []*resourcev1.ResourceClaim
	Claim     *resourcev1.ResourceClaim
	pods      []*corev1.Pod
}

func named(kind, name string) (metav1.TypeMeta, metav1.ObjectMeta) {
	version := resourcev1.SchemeGroupVersion.String()
	if kind == "Node" || kind == "Pod" {
		version = "v1"
	}
	return metav1.TypeMeta{APIVersion: version, Kind: kind}, metav1.ObjectMeta{Name: name}
}

func newDRAFixture() *draFixture {
	f := &draFixture{}
	for name, least := range map[string]string{"any": "30Gi", "large": "60Gi"} {
		f.Classes = append(f.Classes, deviceClass(name, memoryOfAtLeast(least)))
	}
	return f
}

// memoryOfAtLeast returns a CEL expression that selects the GPUs with some memory or more.
func memoryOfAtLeast(least string) string {
	return fmt.Sprintf(`device.driver == %q && device.capacity[%[1]q].memory.compareTo(quantity(%q)) >= 0`, driver, least)
}

func selectors(expression string) []resourcev1.DeviceSelector {
	return []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: expression}}}
}

func deviceClass(name, expression string) *resourcev1.DeviceClass {
	class := &resourcev1.DeviceClass{Spec: resourcev1.DeviceClassSpec{Selectors: selectors(expression)}}
	class.TypeMeta, class.ObjectMeta = named("DeviceClass", name)
	return class
}

// addNode gives each GPU 80Gi if large says so, and else 40Gi.
func (f *draFixture) addNode(gpus int, large func(gpu int) bool) string {
	name := fmt.Sprintf("node-%04d", len(f.Nodes))
	node := &corev1.Node{Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
		"cpu": resource.MustParse("96"), "memory": resource.MustParse("1Ti"), "pods": resource.MustParse("110"),
	}}}
	slice := &resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{Driver: driver, NodeName: &name, Pool: resourcev1.ResourcePool{Name: name, ResourceSliceCount: 1}}}
	node.TypeMeta, node.ObjectMeta = named("Node", name)
	slice.TypeMeta, slice.ObjectMeta = named("ResourceSlice", name)
	for gpu := range gpus {
		memory := resource.MustParse("40Gi")
		if large(gpu) {
			memory = resource.MustParse("80Gi")
		}
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{
			Name:       fmt.Sprint("gpu-", gpu),
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"uuid": {StringValue: new(fmt.Sprint(name, "-", gpu))}, "numaNode": {IntValue: new(int64(2 * gpu / gpus))}},
			Capacity:   map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: memory}},
		})
	}
	f.Nodes = append(f.Nodes, node)
	f.Slices = append(f.Slices, slice)
	return name
}

func (f *draFixture) allocate(node string, gpu int, random *rand.Rand) {
	claim := &resourcev1.ResourceClaim{Status: resourcev1.ResourceClaimStatus{Allocation: &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
		Results: []resourcev1.DeviceRequestAllocationResult{{Request: "gpu", Driver: driver, Pool: node, Device: fmt.Sprint("gpu-", gpu)}},
	}}}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
		"cpu": *resource.NewMilliQuantity(100+random.Int64N(10_000), resource.DecimalSI), "memory": *resource.NewQuantity((1+random.Int64N(100))<<30, resource.BinarySI),
	}}}}}}
	claim.TypeMeta, claim.ObjectMeta = named("ResourceClaim", fmt.Sprint(node, "-", gpu))
	pod.TypeMeta, pod.ObjectMeta = named("Pod", claim.Name)
	f.Allocated = append(f.Allocated, claim)
	f.pods = append(f.pods, pod)
}

// asking sets the claim: so many of any GPU, and then so many large ones.
func (f draFixture) asking(anySize, large int64) *draFixture {
	f.Claim = &resourcev1.ResourceClaim{}
	f.Claim.TypeMeta, f.Claim.ObjectMeta = named("ResourceClaim", "asked")
	for i, count := range []int64{anySize, large} {
		if class := []string{"any", "large"}[i]; count > 0 {
			f.Claim.Spec.Devices.Requests = append(f.Claim.Spec.Devices.Requests, resourcev1.DeviceRequest{
				Name: class, Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count},
			})
		}
	}
	return &f
}

func (f *draFixture) load(t *testing.T) *aggregator.Aggregator {
	t.Helper()
	fleet := aggregator.New(aggregator.Options{})
	for _, objects := range []any{f.Nodes, f.Classes, f.Slices, append([]*resourcev1.ResourceClaim{}, f.Allocated...), append([]*corev1.Pod{}, f.pods...)} {
		_, err := fleet.AddObjects(bytes.NewReader(encode(t, objects)), "fixture")
		check(t, err)
	}
	return fleet
}

// draResult is one program's answer for a claim, and the time that each run took.
type draResult struct {
	// Fitting is the number of nodes that can serve the claim. It is nil if the peer was stopped before it had an answer.
	Fitting *int
	Seconds timings
}

func (f *draFixture) askPeer(t *testing.T, peer string) draResult {
	t.Helper()
	var result draResult
	runPeer(t, peer, f, &result, "7", "10s")
	return result
}

// askHeadroom times whole answers. No answer is kept for the next run.
func (f *draFixture) askHeadroom(t *testing.T, fleet *aggregator.Aggregator) draResult {
	t.Helper()
	request, _, err := aggregator.ParseRequest(encode(t, f.Claim), "claim")
	check(t, err)
	var advice *headroomv1.Advice
	runtime.GC()
	seconds := measure(301, func() {
		advice, err = fleet.Advice().Advise(t.Context(), request)
		check(t, err)
	})
	return f.resultOf(t, advice, seconds)
}

// askAfterAChange times a change to the class "large" together with the next answer. Before each run the class selects
// every GPU. The change gives it an expression that was never seen before, and that selects the large GPUs again.
func (f *draFixture) askAfterAChange(t *testing.T, fleet *aggregator.Aggregator) draResult {
	t.Helper()
	request, _, err := aggregator.ParseRequest(encode(t, f.Claim), "claim")
	check(t, err)
	redefine := func(least string) {
		_, err := fleet.AddObjects(bytes.NewReader(encode(t, deviceClass("large", memoryOfAtLeast(least)))), "fixture")
		check(t, err)
	}
	var advice *headroomv1.Advice
	var seconds timings
	for run := range 31 {
		redefine("30Gi")
		seconds = append(seconds, measure(1, func() {
			redefine(fmt.Sprint(60<<10+run, "Mi"))
			advice, err = fleet.Advice().Advise(t.Context(), request)
			check(t, err)
		})...)
	}
	return f.resultOf(t, advice, seconds)
}

func (f *draFixture) resultOf(t *testing.T, advice *headroomv1.Advice, seconds timings) draResult {
	t.Helper()
	fitting := len(f.Nodes)
	for _, rejection := range advice.GetRejections() {
		fitting -= int(rejection.GetNodeCount())
	}
	want := headroomv1.Verdict_VERDICT_FITS
	if fitting == 0 {
		want = headroomv1.Verdict_VERDICT_NO_FIT
	}
	if advice.GetVerdict() != want {
		t.Fatalf("the verdict is %v with %d fitting nodes, want %v", advice.GetVerdict(), fitting, want)
	}
	return draResult{Fitting: &fitting, Seconds: seconds}
}

// These are the targets, as multiples of the peer's speed. The lower one is for an answer that includes matching every device.
const (
	targetWhenMatched  = 100
	targetWithMatching = 10
)

// compare fails unless both programs answer, they agree on how many nodes fit, and Headroom meets targetWhenMatched.
func (f *draFixture) compare(t *testing.T, peer string, fleet *aggregator.Aggregator) {
	t.Helper()
	f.compareResult(t, peer, f.askHeadroom(t, fleet), targetWhenMatched)
}

func (f *draFixture) compareResult(t *testing.T, peer string, ours draResult, target float64) {
	t.Helper()
	theirs := f.askPeer(t, peer)
	if theirs.Fitting == nil {
		t.Fatal("the peer reached its time limit, so there is no answer to compare with")
	}
	if *ours.Fitting != *theirs.Fitting {
		t.Fatalf("Headroom fits the claim on %d nodes, and the peer on %d", *ours.Fitting, *theirs.Fitting)
	}
	t.Logf("both fit the claim on %d of %d nodes", *ours.Fitting, len(f.Nodes))
	atLeastTimesFaster(t, ours.Seconds, theirs.Seconds, target)
}

func TestClasses(t *testing.T) {
	peer := buildPeer(t, "dra")
	random := rand.New(rand.NewPCG(1, 1))
	many := newDRAFixture()
	for range 5000 {
		node := many.addNode(8, func(int) bool { return random.IntN(2) == 0 })
		for gpu := range 8 {
			if random.Float64() < 0.6 {
				many.allocate(node, gpu, random)
			}
		}
	}
	fleet := many.load(t)
	t.Run("5,000 nodes, one class", func(t *testing.T) { many.asking(0, 2).compare(t, peer, fleet) })
	t.Run("5,000 nodes, two overlapping classes", func(t *testing.T) { many.asking(2, 2).compare(t, peer, fleet) })
	t.Run("5,000 nodes, a claim with a selector of its own", func(t *testing.T) {
		f := many.asking(2, 0)
		f.Claim.Spec.Devices.Requests[0].Exactly.Selectors = selectors(memoryOfAtLeast("60Gi"))
		f.compareResult(t, peer, f.askHeadroom(t, fleet), targetWithMatching)
	})
	t.Run("5,000 nodes, a class that has just changed", func(t *testing.T) {
		f := many.asking(0, 2)
		f.compareResult(t, peer, f.askAfterAChange(t, fleet), targetWithMatching)
	})
	t.Run("5,000 nodes, availability", func(t *testing.T) {
		list := func() {
			_, err := fleet.Classes().ListClasses(t.Context(), &headroomv1.ListClassesRequest{})
			check(t, err)
		}
		t.Logf("first %v, then %v", measure(1, list).median(), measure(21, list).median())
	})

	// These cases are chosen to make the peer backtrack. They say nothing about its usual speed.
	oneNode := func(gpus int, anySize, large int64) *draFixture {
		f := newDRAFixture()
		// The large ones come first, so the first fit for the wider class is wrong.
		f.addNode(gpus, func(gpu int) bool { return gpu < 8 })
		return f.asking(anySize, large)
	}
	t.Run("the peer's worst case: one node, 8 and 8 of 16", func(t *testing.T) {
		f := oneNode(16, 8, 8)
		f.compare(t, peer, f.load(t))
	})
	t.Run("the peer's worst case: one node, 8 and 8 of 15", func(t *testing.T) {
		f := oneNode(15, 8, 8)
		f.compare(t, peer, f.load(t))
	})
	// The peer cannot finish this case, so the case is no check of agreement. The right answer is known without the peer,
	// since 31 GPUs cannot serve a claim for 32. The time at which the peer is stopped is a lower bound of its real time.
	t.Run("the peer's worst case: one node, 32 of 31", func(t *testing.T) {
		f := oneNode(31, 32, 0)
		theirs := f.askPeer(t, peer)
		ours := f.askHeadroom(t, f.load(t))
		if *ours.Fitting != 0 {
			t.Fatal("Headroom fits a claim for 32 GPUs on a node with 31")
		}
		atLeastTimesFaster(t, ours.Seconds, theirs.Seconds, targetWhenMatched)
		if took := ours.Seconds.median(); took >= time.Millisecond {
			t.Errorf("refused in %v, for a target of under 1ms", took)
		}
	})
}
