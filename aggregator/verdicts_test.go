package aggregator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func wantRefusal(t *testing.T, advice *headroomv1.Advice, words string) {
	t.Helper()
	if got := gist(advice); !strings.HasPrefix(got, "NO_FIT") || !strings.Contains(got, words) {
		t.Errorf("got %s, want NO_FIT with %q", got, words)
	}
}

// serveSilent serves a fleet beside one node whose exporter has been silent for half an hour.
func serveSilent(t *testing.T, a *aggregator.Aggregator, config aggregator.ServeConfig, silent *headroomv1.NodeSnapshot) {
	config.DatabaseURL = pgtest.URL(t)
	s := serve(t, a, config)
	s.await(isReady)
	s.tell(past{time.Now().Add(-30 * time.Minute), 1, silent}, true)
}

func TestSilentNodeSpoilsOnlyWhatItCouldHaveTaken(t *testing.T) {
	silent := sample.Machine{Cores: 12, MemoryGiB: 16}.Snapshot("silent")
	sample.Start(silent, cpus("a", 22))
	sample.Start(silent, cpus("b", 24))
	a := fleetWith(t, "", machine("fresh", cpus("c", 4), cpus("d", 12)))
	serveSilent(t, a, aggregator.ServeConfig{}, silent)

	gpus := adviseOn(t, a, placing(asking("cpu: 2, memory: 1Gi, nvidia.com/gpu: 3")))
	wantVerdict(t, gpus, "NO_FIT", "")
	if got := gpus.GetNearestMiss().GetNode(); got != "fresh" {
		t.Errorf("the nearest miss is on %q", got)
	}
	for request, verdict := range map[string]string{
		asks(20): "MAY_FAIL",
		// The node has 46 CPUs, and at most 24 on one NUMA node.
		asks(26): "NO_FIT",
		placing(asking("cpu: 20, memory: 1Gi, hugepages-1Gi: 1Gi")): "NO_FIT",
		placing(times(2, asking("cpu: 20, memory: 1Gi"))):           "MAY_FAIL",
		placing(times(3, asking("cpu: 20, memory: 1Gi"))):           "NO_FIT",
	} {
		t.Run(request, func(t *testing.T) { wantVerdict(t, adviseOn(t, a, request), verdict, "") })
	}
}

func TestSilentNodeIsFullIfTheWatchSaysSo(t *testing.T) {
	a := quiet()
	large := cpus("large", 16)
	small := cpus("small", 12)
	const runs = "status: {phase: Running}"
	cluster := startAPIServer(t, clusterNode("n1"), podObject(large, "n1", "", runs), podObject(small, "n1", "", runs))
	serveSilent(t, a, aggregator.ServeConfig{Kubeconfig: cluster.kubeconfig}, machine("n1", large, small))
	wantVerdict(t, adviseOn(t, a, asks(4)), "NO_FIT", "")
	wantVerdict(t, adviseOn(t, a, asks(2)), "MAY_FAIL", "the node is stale")
}

func TestCopiesOfOneObjectInTwoFiles(t *testing.T) {
	node := func(version string, cpus int) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: n1, resourceVersion: %q}, status: {allocatable: {cpu: %d, pods: 9}}}", version, cpus)
	}
	const asJSONList = `{"apiVersion": "v1", "kind": "NodeList", "items": [{"metadata": {"name": "n1"}, "status": {"allocatable": {"pods": "9", "cpu": "8"}}}]}`
	for name, c := range map[string]struct{ first, second, want string }{
		"the newer comes last":  {node("9", 2), node("10", 8), "FITS"},
		"the newer comes first": {node("10", 8), node("9", 2), "FITS"},
		"one Node in two forms": {node("", 8), asJSONList, "FITS"},
		"only managed fields":   {node("9", 8), strings.Replace(node("9", 8), "name: n1", "name: n1, managedFields: [{manager: m}]", 1), "FITS"},
		"no versions":           {node("", 8), node("", 2), "first.yaml has this Node too"},
		"an edited copy":        {node("9", 8), node("9", 2), "first.yaml has this Node too"},
		"a Pod":                 {podManifest("p", "", "nodeName: n1"), podManifest("p", "", "nodeName: n2"), "first.yaml has this Pod too"},
		"a class":               {above("big", "2G"), above("big", "4G"), "first.yaml has this ResourceClass too"},
		"one page of a list":    {node("", 8), "{apiVersion: v1, kind: PodList, items: [], metadata: {continue: abc}}", "only one page"},
	} {
		t.Run(name, func(t *testing.T) {
			a := quiet()
			if _, err := a.AddObjects(strings.NewReader(c.first), "first.yaml"); err != nil {
				t.Fatal(err)
			}
			_, err := a.AddObjects(strings.NewReader(c.second), "second.yaml")
			got := fmt.Sprint(err)
			if err == nil {
				got = gist(adviseOn(t, a, placing(asking("cpu: 4"))))
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestPodThatAnOldKubeletListsMayHaveBeenRejected(t *testing.T) {
	for name, c := range map[string]struct {
		version   string
		hasCgroup bool
		verdict   string
	}{
		"1.33":               {"v1.33.4", false, "MAY_FAIL"},
		"an unknown version": {"", false, "MAY_FAIL"},
		"1.33 with a cgroup": {"v1.33.4", true, "NO_FIT"},
		"1.34":               {"v1.34.3", false, "NO_FIT"},
	} {
		t.Run(name, func(t *testing.T) {
			node := machine("n", cpus("listed", 16))
			node.Kubelet.Version = c.version
			pod := node.Pods[0]
			pod.RequestBounds = &headroomv1.RequestBounds{MinMillicpus: 16_000, MinMemoryBytes: 1 << 30}
			if !c.hasCgroup {
				pod.Containers[0].EnforcedCpus = nil
			}
			wantVerdict(t, adviseOn(t, fleetWith(t, "", node), asks(16)), c.verdict, "")
		})
	}
}

func TestTaintOfAnExtendedResource(t *testing.T) {
	node := func(labels, version string) string {
		return fmt.Sprintf(`---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {%s}}, spec: {taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]},
 status: {allocatable: {cpu: 8, memory: 8Gi, pods: 9, nvidia.com/gpu: 4}, nodeInfo: {kubeletVersion: %s}}}
`, labels, version)
	}
	const (
		defaults   = "{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}, {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute}"
		toleration = "{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}"
	)
	gpuPod := func(metadata, spec string) string {
		return strings.Replace(podManifest("p", metadata, spec), "requests: {cpu: '1'}", "limits: {nvidia.com/gpu: 1}", 1)
	}
	running := func(tolerations string) string {
		return strings.Replace(gpuPod("uid: u", "nodeName: n1, tolerations: ["+tolerations+"]"), "name: p", "name: running", 1)
	}
	plain := node("", "v1.34.1")
	gke := node("cloud.google.com/gke-nodepool: a", "v1.33.5-gke.1000")
	for name, c := range map[string]struct{ fleet, workload, verdict string }{
		"nothing shows the plugin":        {plain, gpuPod("", ""), "MAY_FAIL"},
		"GKE":                             {gke, gpuPod("", ""), "FITS"},
		"EKS":                             {node("eks.amazonaws.com/nodegroup: a", "v1.33.5"), gpuPod("", ""), "FITS"},
		"a toleration that it added":      {plain + running(defaults+", "+toleration), gpuPod("", ""), "FITS"},
		"a toleration written by hand":    {plain + running(toleration+", "+defaults), gpuPod("", ""), "MAY_FAIL"},
		"a toleration of a runtime class": {plain + gpuPod("uid: u", "nodeName: n1, runtimeClassName: r, tolerations: ["+defaults+", "+toleration+"]"), gpuPod("", ""), "MAY_FAIL"},
		"a pod that it passed over":       {plain + running(defaults), gpuPod("", ""), "NO_FIT"},
		"the pod's own toleration":        {plain, gpuPod("", "tolerations: ["+toleration+"]"), "FITS"},
		"a pod without GPUs":              {gke, podManifest("p", "", ""), "NO_FIT"},
		"a pod that is created":           {gke, gpuPod("uid: u", ""), "NO_FIT"},
		"GPUs by class":                   {gke, placing(asking("class.headroom.dev/nvidia.com/gpu: 1")), "FITS"},
	} {
		t.Run(name, func(t *testing.T) { wantVerdict(t, adviseOn(t, fleetWith(t, c.fleet), c.workload), c.verdict, "") })
	}
}

func TestSeveralSlotsOfASharedGPU(t *testing.T) {
	labelled := func(strategy string) string {
		return "---\n{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {nvidia.com/gpu.sharing-strategy: " + strategy + "}}, status: {allocatable: {pods: 9, nvidia.com/gpu: 8}}}\n"
	}
	two := placing(asking("nvidia.com/gpu: 2"))
	wantVerdict(t, adviseOn(t, fleetWith(t, labelled("mps")), two), "MAY_FAIL", "under MPS")
	wantVerdict(t, adviseOn(t, fleetWith(t, labelled("time-slicing")), two), "FITS", "")
	wantVerdict(t, adviseOn(t, fleetWith(t, labelled("none")), two), "FITS", "")
	wantVerdict(t, adviseOn(t, fleetWith(t, labelled("mps")), placing(asking("nvidia.com/gpu: 1", "nvidia.com/gpu: 1"))), "FITS", "")
}

func TestDeviceTaintRules(t *testing.T) {
	devices := nodeObject("a") + slice("a", "", gpu("one", "8G", ""), gpu("two", "8G", ""))
	rule := func(selector, effect string) string {
		return object("resource.k8s.io/v1alpha3", "DeviceTaintRule", "r", "spec: {"+selector+" taint: {key: repair, effect: "+effect+"}}")
	}
	plain := placing(claiming("requests: [{class: any}]"))
	for name, c := range map[string]struct{ rule, request, want string }{
		"a driver":          {rule("deviceSelector: {driver: d.io},", "NoSchedule"), plain, "NO_FIT ..."},
		"every device":      {rule("deviceSelector: {},", "NoExecute"), plain, "NO_FIT ..."},
		"one device":        {rule("deviceSelector: {pool: a, device: one},", "NoSchedule"), plain, "FITS a:two"},
		"another driver":    {rule("deviceSelector: {driver: e.io},", "NoSchedule"), plain, "FITS a:one"},
		"no selector":       {rule("", "NoSchedule"), plain, "FITS a:one"},
		"no effect":         {rule("deviceSelector: {},", "None"), plain, "FITS a:one"},
		"a class":           {rule("deviceSelector: {deviceClassName: any},", "NoSchedule"), plain, "MAY_FAIL ..."},
		"a tolerated taint": {rule("deviceSelector: {},", "NoSchedule"), placing(claiming("requests: [{class: any, tolerations: [{key: repair, operator: Exists}]}]")), "FITS a:one"},
	} {
		runScenarios(t, fleetWith(t, devices+c.rule), map[string]scenario{name + ", after the devices": {c.request, c.want}})
		runScenarios(t, fleetWith(t, c.rule+devices), map[string]scenario{name + ", before the devices": {c.request, c.want}})
	}
}

func TestUnusableNodeResourceTopologyCostsOnlyItself(t *testing.T) {
	a := quiet()
	placeholder := object("topology.node.k8s.io/v1alpha1", "NodeResourceTopology", "a1", "zones: [{name: x, type: x}]")
	notes, err := a.AddObjects(strings.NewReader(placeholder+host("a1")), "f")
	if err != nil || len(notes) != 1 || !strings.Contains(notes[0], "NodeResourceTopology") {
		t.Fatalf("got %q, %v; want one note", notes, err)
	}
	if advice := adviseOn(t, a, asks(2)); advice.GetBasis() != headroomv1.Basis_BASIS_TOTALS {
		t.Errorf("got %v", advice)
	}
}

func TestRefusalsNameTheRealCause(t *testing.T) {
	a := fleetWith(t, "", machine("n"))
	wantRefusal(t, adviseOn(t, a, placing(asking("cpu: 20, memory: 1Gi, nvidia.com/gpus: 1"))), "no node has that resource; did you mean nvidia.com/gpu?")
	wantRefusal(t, adviseOn(t, a, placing(asking("cpu: 20, memory: 1Gi, hugepages-1Gi: 1Gi"))), "no node has that resource")

	node := machine("n")
	for _, device := range node.Devices[:2] {
		device.NumaNodes, device.Slots[0].NumaNodes = nil, nil
	}
	wantRefusal(t, adviseOn(t, fleetWith(t, "", node), placing(asking("nvidia.com/gpu: 3"))), "name no NUMA node")
}

func TestPodThatTheAPIServerWouldRefuseIsBadInput(t *testing.T) {
	resources := func(text string) string {
		return strings.Replace(podManifest("p", "", ""), "requests: {cpu: '1'}", text, 1)
	}
	// TestValidationAgreesWithTheAPIServer in e2e/kubelet holds many more pods to a real API server.
	for workload, field := range map[string]string{
		resources("requests: {nvidia.com/gpu: 1}"):                        "resources.limits.nvidia.com/gpu",
		resources("limits: {hugepages-2Mi: 2Mi}"):                         "huge pages",
		podManifest("p", "", "nodeSelector: {pool: 'a b'}"):               "nodeSelector.pool",
		podManifest("p", "", "tolerations: [{value: v}]"):                 "tolerations[0].operator",
		podManifest("p", "", antiAffinity("labelSelector: {}")):           "topologyKey",
		podManifest("p", "", "topologySpreadConstraints: [{maxSkew: 0}]"): "maxSkew",
	} {
		if _, _, err := aggregator.ParseRequest([]byte(workload), "f"); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("%s: got %v, want an error about %s", workload, err, field)
		}
	}
}

func TestGangsOnNodesWithUnevenLabels(t *testing.T) {
	node := func(name, labels string) string {
		return "---\n{apiVersion: v1, kind: Node, metadata: {name: " + name + ", labels: {" + labels + "}}, status: {allocatable: {cpu: 8, pods: 9}}}\n"
	}
	gang := func(count int, level string) string {
		return object("headroom.dev/v1", "PlacementRequest", "r", fmt.Sprintf(
			"spec: {gangs: [{name: g, requiredLevel: %s, workers: {count: %d, containers: [{limits: {cpu: 8}}]}}]}", level, count))
	}
	const core, leaf = "network.topology.nvidia.com/core: c, ", "network.topology.nvidia.com/leaf: "
	a := fleetWith(t, node("n0", core+leaf+"l1")+node("n1", core+leaf+"l1")+node("n2", leaf+"l1")+node("n3", leaf+"l2"))
	wantVerdict(t, adviseOn(t, a, gang(2, "leaf")), "FITS", "")
	wantVerdict(t, adviseOn(t, a, gang(3, "leaf")), "MAY_FAIL", "network.topology.nvidia.com/core")
	wantVerdict(t, adviseOn(t, a, gang(4, "leaf")), "NO_FIT", "")
	wantVerdict(t, adviseOn(t, a, gang(3, "core")), "NO_FIT", "")

	const layers = "topology.k8s.aws/network-node-layer-3: c, topology.k8s.aws/network-node-layer-4: "
	a = fleetWith(t, node("n0", layers+"d0")+node("n1", layers+"d1")+node("n2", layers+"d0"))
	if got := adviseOn(t, a, gang(2, "layer-3")).GetGangs()[0].GetNodes(); !slices.Equal(got, []string{"n0", "n2"}) {
		t.Errorf("the gang is on %v", got)
	}
}
