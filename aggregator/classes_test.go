package aggregator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/internal/declared"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func object(version, kind, name, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n", version, kind, name, rest)
}

func dra(kind, name, rest string) string { return object("resource.k8s.io/v1", kind, name, rest) }

func nodeObject(name string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {rack: %.1s}}, status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}}\n", name, name)
}

func above(name, memory string) string {
	return object("headroom.dev/v1", "ResourceClass", name, "spec: {resourceSelector: [{matchExpressions: [{key: memory, operator: Gt, values: ["+memory+"]}]}]}")
}

func gpu(name, memory, rest string) string {
	return fmt.Sprintf("{name: %s, capacity: {memory: {value: %s}}, %s}", name, memory, rest)
}

// slice is on the node of its pool's name, unless where says otherwise.
func slice(pool, where string, devices ...string) string {
	if where == "" {
		where = "nodeName: " + pool
	}
	return dra("ResourceSlice", pool, fmt.Sprintf("spec: {driver: d.io, pool: {name: %s}, %s, devices: [%s]}", pool, where, strings.Join(devices, ", ")))
}

func allocated(name, pool, device, rest string) string {
	return dra("ResourceClaim", name, fmt.Sprintf(`spec: {devices: {requests: [{name: r, exactly: {deviceClassName: any}}]}}, status: {
		reservedFor: [{name: %s, resource: pods}], allocation: {devices: {results: [{request: r, driver: d.io, pool: %s, device: %s, %s}]},
		nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [%[2]s]}]}]}}}`, name, pool, device, rest))
}

var commonClasses = above("over2", "2G") + above("over4", "4G") + dra("DeviceClass", "any", "spec: {extendedResourceName: d.io/gpu}")

func asking(limits ...string) string {
	var containers []string
	for _, own := range limits {
		containers = append(containers, "{limits: {"+own+"}}")
	}
	return "{containers: [" + strings.Join(containers, ", ") + "]}"
}

func claiming(claim string) string { return "{containers: [{}], claims: [{" + claim + "}]}" }

func placing(pods ...string) string {
	return object("headroom.dev/v1", "PlacementRequest", "r", "spec: {pods: ["+strings.Join(pods, ", ")+"]}")
}

func times(count int, pod string) string { return fmt.Sprintf("{count: %d, %s", count, pod[1:]) }

func aligned(alignment, pod string) string {
	return object("headroom.dev/v1", "PlacementRequest", "r", "spec: {options: {alignment: ["+alignment+"]}, pods: ["+pod+"]}")
}

func fleetWith(t *testing.T, objects string, snapshots ...*headroomv1.NodeSnapshot) *aggregator.Aggregator {
	t.Helper()
	a := quiet()
	for _, s := range snapshots {
		if err := a.AddSnapshot(s); err != nil {
			t.Fatal(err)
		}
	}
	if notes, err := a.AddObjects(strings.NewReader(strings.ReplaceAll(commonClasses+objects, "\t", " ")), "fleet"); err != nil || notes != nil {
		t.Fatal(notes, err)
	}
	return a
}

func adviseOn(t *testing.T, a *aggregator.Aggregator, request string) *headroomv1.Advice {
	t.Helper()
	advice, err := a.Advice().AdviseManifest(t.Context(), &headroomv1.ManifestRequest{Manifest: []byte(strings.ReplaceAll(request, "\t", " "))})
	if err != nil {
		t.Fatal(err)
	}
	return advice
}

// gist is the verdict and then the refusal, or each pod's node, devices by container and doubts.
func gist(advice *headroomv1.Advice) string {
	parts := []string{strings.TrimPrefix(advice.GetVerdict().String(), "VERDICT_")}
	if advice.GetUnplaced() > 0 {
		return parts[0] + " " + advice.GetRejections()[0].GetMessage()
	}
	for _, p := range advice.GetPlacements() {
		var containers []string
		for _, c := range p.GetContainers() {
			var ids []string
			for _, d := range c.GetDevices() {
				ids = append(ids, strings.TrimSuffix(d.GetId()+"*"+d.GetAmount()+d.GetCapacity()["memory"], "*"))
			}
			containers = append(containers, strings.Join(ids, ","))
		}
		parts = append(parts, p.GetNode()+":"+strings.Join(containers, "|"))
		for _, doubt := range p.GetDoubts() {
			parts = append(parts, "("+doubt.GetMessage()+")")
		}
	}
	return strings.Join(parts, " ")
}

type scenario struct{ request, want string }

func runScenarios(t *testing.T, a *aggregator.Aggregator, scenarios map[string]scenario) {
	t.Helper()
	for name, c := range scenarios {
		got := gist(adviseOn(t, a, c.request))
		if start, open := strings.CutSuffix(c.want, "..."); got != c.want && (!open || !strings.HasPrefix(got, start)) {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestOverlappingClasses(t *testing.T) {
	a := fleetWith(t, nodeObject("a")+slice("a", "", gpu("big", "8G", ""), gpu("small", "4G", "")))
	runScenarios(t, a, map[string]scenario{
		"one of each":         {placing(asking("over2: 1", "class.headroom.dev/over4: 1")), "FITS a:small|big"},
		"a modest request":    {placing(asking("over2: 1")), "FITS a:small"},
		"the driver's name":   {placing(asking("d.io: 2")), "FITS a:big,small"},
		"an extended name":    {placing(asking("d.io/gpu: 1")), "FITS a:small"},
		"too many":            {placing(asking("over4: 2")), "NO_FIT needs 2 of over4 free; the best has 1"},
		"too many together":   {placing(asking("over2: 2, over4: 1")), "NO_FIT needs 1 of over4 free beside what the pod takes of over2; the best has 0"},
		"an init container":   {placing("{initContainers: [{limits: {over2: 2}}], containers: [{limits: {over2: 1}}]}"), "FITS a:small,big|small"},
		"a selector":          {placing(claiming("requests: [{resourceSelector: [{matchExpressions: [{key: memory, operator: Eq, values: [8G]}]}]}]")), "FITS a:big"},
		"the second choice":   {placing(claiming("requests: [{firstAvailable: [{class: over4, count: 2}, {class: over4}]}]")), "FITS a:big"},
		"all":                 {placing(claiming("requests: [{class: over2, all: true}]")), "FITS a:big,small"},
		"half takes it whole": {placing(times(3, asking("over2: 0.5"))), "NO_FIT needs 0.5 of over2 free in one piece; the best has 0"},
		"a later pod moves an earlier one": {
			placing(asking("over2: 1"), claiming(`requests: [{cel: ["device.capacity['d.io'].memory == quantity('4G')"]}]`)), "FITS a:big a:small",
		},
		"an init container beside a fraction": {placing("{initContainers: [{limits: {over4: 1}}], containers: [{limits: {over2: 0.5}}]}"), "FITS a:big|small"},
		"the scheduler moves none": {
			dra("ResourceClaim", "c1", "spec: {devices: {requests: [{name: r, exactly: {deviceClassName: any}}]}}") +
				dra("ResourceClaim", "c2", "spec: {devices: {requests: [{name: r, exactly: {deviceClassName: any, capacity: {requests: {memory: 5G}}}}]}}"),
			"MAY_FAIL a:small a:big (the scheduler may give an earlier pod the devices that any needs)",
		},
		"CEL that fails": {
			placing(claiming(`requests: [{cel: ["device.capacity['d.io'].memory == quantity('4G') || device.attributes['d.io'].x"]}]`)),
			"MAY_FAIL a:small (the selector of claim fails on a device of d.io: no such key: x)",
		},
	})
	if miss := adviseOn(t, a, placing(asking("over2: 3"))).GetNearestMiss(); miss.GetSmaller()[0].GetFits() != "2" {
		t.Errorf("got %v", miss)
	}
}

func TestModestRequestSparesThePrizedNode(t *testing.T) {
	a := fleetWith(t, nodeObject("a")+slice("a", "", gpu("dev-1", "80G", ""))+nodeObject("b")+slice("b", "", gpu("dev-1", "16G", ""))+
		nodeObject("c")+slice("c", "", gpu("dev-1", "4G", "")))
	runScenarios(t, a, map[string]scenario{"the same name on each": {placing(times(3, asking("over2: 1"))), "FITS c:dev-1 b:dev-1 a:dev-1"}})
}

func podClaiming(claim string) string {
	return object("apps/v1", "Deployment", "p", "spec: {replicas: 2, template: {spec: {resourceClaims: [{name: c, "+claim+"}], "+
		"containers: [{name: x, resources: {claims: [{name: c}]}}, {name: y, resources: {claims: [{name: c, request: r}]}}]}}}")
}

func TestClaims(t *testing.T) {
	const one = "{devices: {requests: [{name: r, exactly: {deviceClassName: any}}]}}"
	a := fleetWith(t, nodeObject("a")+slice("a", "", gpu("a0", "8G", ""), gpu("a1", "8G", ""), gpu("a2", "8G", "taints: [{key: k, effect: NoSchedule}]"))+
		nodeObject("b")+slice("b", "", gpu("b0", "8G", ""))+allocated("taken", "b", "b0", "")+dra("ResourceClaimTemplate", "known", "spec: {spec: "+one+"}"))
	runScenarios(t, a, map[string]scenario{
		"a template in the fleet": {podClaiming("resourceClaimTemplateName: known"), "FITS a:a0|a0 a:a1|a1"},
		"a claim in the file":     {podClaiming("resourceClaimName: own") + dra("ResourceClaim", "own", "spec: "+one), "FITS a:a0|a0 a:a0|a0"},
		"an allocated claim":      {podClaiming("resourceClaimName: taken"), "FITS b:b0|b0 b:b0|b0"},
		"a claim alone":           {dra("ResourceClaim", "own", "spec: "+one), "FITS a:a0"},
		"an unknown claim":        {podClaiming("resourceClaimName: lost"), "MAY_FAIL a:| (the claim default/lost is neither..."},
		"a taint":                 {placing(asking("any: 3")), "NO_FIT needs 3 of any free; the best has 2"},
		"tolerated":               {placing(claiming("requests: [{class: any, count: 3, tolerations: [{operator: Exists}]}]")), "FITS a:a0,a1,a2"},
	})
	if got := adviseOn(t, a, placing("{nodeName: b, containers: [{limits: {any: 1}}]}")).GetVerdict(); got != headroomv1.Verdict_VERDICT_NO_FIT {
		t.Errorf("an allocated device is offered: %v", got)
	}
}

func TestKubernetesLimitsAndFailuresHold(t *testing.T) {
	var many []string
	for i := range 40 {
		many = append(many, gpu(fmt.Sprint("g", i), "8G", "attributes: {ecc: {bool: true}}"))
	}
	a := fleetWith(t, nodeObject("a")+slice("a", "", many...)+nodeObject("b")+slice("b", "", gpu("bare", "8G", "")))
	claim := func(rest string) string {
		return dra("ResourceClaim", "c", "spec: {devices: {requests: [{name: r, exactly: {deviceClassName: any, "+rest+"}}]}}")
	}
	runScenarios(t, a, map[string]scenario{
		"33 devices":          {claim("count: 33"), "NO_FIT its claim c would have more than Kubernetes's limit of 32 devices"},
		"a failure elsewhere": {claim(`selectors: [{cel: {expression: "device.attributes['d.io'].ecc"}}]`), "MAY_FAIL a:g0 (the selector of any fails..."},
		"past the scheduler":  {claim("count: 1") + placing("{nodeName: b, containers: [{}], claims: [{resourceClaimName: c}]}"), "MAY_FAIL b: (a pod that names its node..."},
	})
}

func TestSharesAreTrackedPerDevice(t *testing.T) {
	const shareable, used = "allowMultipleAllocations: true", "shareID: s, consumedCapacity: {memory: 6G}"
	a := fleetWith(t, nodeObject("a")+slice("a", "", gpu("g0", "10G", shareable), gpu("g1", "10G", shareable))+allocated("x", "a", "g0", used)+allocated("y", "a", "g1", used))
	runScenarios(t, a, map[string]scenario{
		"80%":                 {placing(asking("over2: 0.8")), "NO_FIT needs 0.8 of over2 free in one piece; the best has 0.4"},
		"by capacity":         {placing(claiming("requests: [{class: over2, capacity: {memory: 8G}}]")), "NO_FIT needs 1 of over2 with the capacity asked for..."},
		"fullest first":       {placing(times(3, asking("over2: 0.2"))), "FITS a:g0*2G a:g0*2G a:g1*2G"},
		"packed exactly":      {placing(asking("over2: 0.1", "over2: 0.1", "over2: 0.3", "over2: 0.3")), "FITS a:g0*1G|g1*1G|g0*3G|g1*3G"},
		"in all, but on none": {placing(asking("over2: 0.25", "over2: 0.25", "over2: 0.25")), "NO_FIT its devices are free one by one..."},
	})
	wantAvailability(t, a, "over2", "total: 2 shared: 2 spare: 0.8")

	sized := func(size string) string {
		return claiming("requests: [{class: over2, capacity: {memory: " + size + "}}]")
	}
	runScenarios(t, fleetWith(t, nodeObject("a")+slice("a", "", gpu("g0", "10G", shareable), gpu("g1", "10G", shareable))), map[string]scenario{
		"in an unlucky order": {placing(sized("4G"), sized("4G"), sized("6G"), sized("6G")), "FITS..."},
	})
}

func TestSearchThatRunsOutIsNoRefusal(t *testing.T) {
	var devices, limits []string
	for i := range 24 {
		devices = append(devices, gpu(fmt.Sprint("g", i), fmt.Sprint(10+i, "G"), "allowMultipleAllocations: true"))
		limits = append(limits, "over2: 0.6")
	}
	a := fleetWith(t, nodeObject("a")+slice("a", "", devices...))
	runScenarios(t, a, map[string]scenario{"25 on 24": {placing(asking(append(limits, "over2: 0.6")...)), "MAY_FAIL a:" + strings.Repeat("|", 24) + " (there are too many ways..."}})
}

func TestPartitionsDrawOnCounters(t *testing.T) {
	var devices []string
	for _, card := range []string{"x", "y"} {
		for part, size := range map[string]int{"whole": 8, "half0": 4, "half1": 4} {
			devices = append(devices, gpu(card+"-"+part, fmt.Sprint(size, "G"), fmt.Sprintf("consumesCounters: [{counterSet: %s, counters: {memory: {value: %dG}}}]", card, size)))
		}
	}
	slices.Sort(devices)
	counters := dra("ResourceSlice", "counters", "spec: {driver: d.io, pool: {name: a}, nodeName: a, sharedCounters: "+
		"[{name: x, counters: {memory: {value: 8G}}}, {name: y, counters: {memory: {value: 8G}}}]}")
	a := fleetWith(t, nodeObject("a")+counters+slice("a", "", devices...)+allocated("c", "a", "x-half0", ""))
	runScenarios(t, a, map[string]scenario{
		"a whole and a half":  {placing(asking("over4: 1", "over2: 1")), "FITS a:y-whole|x-half1"},
		"a whole and two":     {placing(asking("over4: 1", "over2: 2")), "NO_FIT its devices are free one by one..."},
		"two wholes":          {placing(asking("over4: 2")), "NO_FIT needs 2 of over4 free; the best has 1"},
		"two of one parent":   {placing(claiming("requests: [{class: over2, count: 2}], constraints: [{sameParent: true}]")), "MAY_FAIL a:y-half0,y-half1 (no attribute of d.io lets a claim demand the same parent)"},
		"three of one parent": {placing(claiming("requests: [{class: over2, count: 3}], constraints: [{sameParent: true}]")), "NO_FIT enough devices are free, but not with the same parent"},
	})
	wantAvailability(t, a, "over2", "total: 6 exclusive: 1 blocked: 1 free: 4 usable: 3 largest_on_node: 3")
}

func declaring(t *testing.T, text string) *headroomv1.NodeSnapshot {
	t.Helper()
	s := sample.Machine{Cores: 8, MemoryGiB: 16}.Snapshot("a")
	var err error
	s.DeclaredResources, err = declared.ParseFile("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestGenericResources(t *testing.T) {
	a := fleetWith(t, object("headroom.dev/v1", "ResourcePool", "site", "spec: {resources: [{name: licence, scalar: 3}]}")+nodeObject("b"),
		declaring(t, "bandwidth:2.5;key:{p,q};ports:[100-101,200-300]"))
	runScenarios(t, a, map[string]scenario{
		"a scalar":          {placing(times(2, asking("bandwidth: 1.25"))), "FITS a:bandwidth*1.25 a:bandwidth*1.25"},
		"by a thousandth":   {placing(asking("bandwidth: 2.501")), "NO_FIT needs 2.501 of bandwidth free in one piece; the best has 2.5"},
		"members":           {placing(times(2, asking("key: 1"))), "FITS a:p a:q"},
		"a member by name":  {placing(claiming("requests: [{resourceName: key, resourceSelector: [{matchExpressions: [{key: id, operator: In, values: [q]}]}]}]")), "FITS a:q"},
		"numbers":           {placing(times(2, asking("ports: 3"))), "FITS a:100-101,200*3 a:201-203*3"},
		"a pool":            {placing(times(3, asking("licence: 1"))), "FITS a:licence*1 a:licence*1 a:licence*1"},
		"a pool, used once": {placing(times(4, asking("licence: 1"))), "NO_FIT needs 1 of licence free; the best has 0"},
	})
	wantAvailability(t, a, "licence", "total: 3 free: 3 usable: 3 largest_on_node: 3")
	wantAvailability(t, a, "ports", "total: 103 free: 103 usable: 103 largest_on_node: 103")
	fits, err := a.Advice().CountManifestFits(t.Context(), &headroomv1.ManifestRequest{Manifest: []byte(placing(asking("licence: 1")))})
	if err != nil || fits.GetPods()[0].GetCount() != 3 {
		t.Errorf("got %v, %v; want a count of 3", fits, err)
	}
}

func TestNestedResourcesComeFromOneCard(t *testing.T) {
	card := func(name string, common, ipsec, other int) string {
		return fmt.Sprintf(`- {name: fpga, members: [%s], children: [{name: ram, scalar: %d},
    {name: region, members: [%[1]s-r0], attributes: {function: ipsec}, children: [{name: ram, scalar: %[3]d}]},
    {name: region, members: [%[1]s-r1], attributes: {function: zip}, children: [{name: ram, scalar: %[4]d}]}]}`+"\n", name, common, ipsec, other)
	}
	a := fleetWith(t, "", declaring(t, card("x", 1, 1, 8)+card("y", 2, 3, 1)))
	regionAnd := func(ram int) string {
		return claiming(fmt.Sprintf(`constraints: [{sameParent: true}], requests: [{class: ram, count: %d},
			{resourceSelector: [{matchExpressions: [{key: function, operator: Eq, values: [ipsec]}]}]}]`, ram))
	}
	runScenarios(t, a, map[string]scenario{
		"common memory":          {placing(regionAnd(2)), "FITS a:ram*2,y-r0"},
		"the region's own":       {placing(regionAnd(3)), "FITS a:ram*3,y-r0"},
		"not another region's":   {placing(regionAnd(4)), "NO_FIT enough devices are free, but not with the same parent"},
		"no card with a part":    {placing(regionAnd(2), asking("fpga: 1")), "FITS a:ram*2,y-r0 a:x"},
		"no part of a card used": {placing(asking("fpga: 2"), asking("region: 1")), "MAY_FAIL needs 1 of region free; the best has 0"},
	})
}

func TestDeviceThatSeveralNodesReachIsCountedOnce(t *testing.T) {
	a := fleetWith(t, nodeObject("a1")+nodeObject("b1")+nodeObject("b2")+
		slice("rack", "nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: [b]}]}]}", gpu("f0", "8G", ""), gpu("f1", "8G", "")))
	runScenarios(t, a, map[string]scenario{
		"within reach": {placing(times(2, asking("over2: 1, cpu: 5"))), "FITS b1:f0 b2:f1"},
		"once":         {placing(times(3, asking("over2: 1"))), "NO_FIT needs 1 of over2 free; the best has 0"},
		"out of reach": {placing("{nodeSelector: {rack: a}, containers: [{limits: {over2: 1}}]}"), "NO_FIT the node does not match..."},
	})
	wantAvailability(t, a, "over2", "total: 2 free: 2 usable: 2 largest_on_node: 2")
}

// gpuNode has two GPUs of 8G on each NUMA node, but for the sizes given.
func gpuNode(sizes ...string) *headroomv1.NodeSnapshot {
	s := sample.Machine{Cores: 8, MemoryGiB: 16, GPUs: 2, GPUMemory: "8G"}.Snapshot("a")
	for i, size := range sizes {
		s.Devices[i].Attributes["memory"] = size
	}
	return s
}

func TestKubeletChoosesPluginDevices(t *testing.T) {
	const guaranteed = "cpu: 2, memory: 1Gi, "
	like := fleetWith(t, "", gpuNode())
	runScenarios(t, like, map[string]scenario{
		"all are of the class": {placing(asking(guaranteed + "over4: 2")), "FITS a:gpu0,gpu1"},
		"NUMA still decides":   {placing(asking(guaranteed + "over4: 3")), "NO_FIT needs 3 nvidia.com/gpu on one NUMA node; the best has 2"},
		"beside a raw request": {placing(asking("over4: 2, nvidia.com/gpu: 1")), "NO_FIT needs 3 nvidia.com/gpu on one NUMA node; the best has 2"},
		"a constraint":         {placing(claiming("requests: [{class: over4, count: 2}], constraints: [{samePcieRoot: true}]")), "MAY_FAIL a:gpu0,gpu1 (nvidia.com/gpu covers free devices that break..."},
	})
	container := adviseOn(t, like, placing(asking("over4: 1, nvidia.com/gpu: 1"))).GetPlacements()[0].GetContainers()[0]
	if container.GetRawLimits()[sample.GPU] != "2" || container.GetDevices()[0].GetClass().GetName() != "over4" {
		t.Errorf("got %v", container)
	}
	runScenarios(t, fleetWith(t, "", gpuNode("4G")), map[string]scenario{
		"in and out of the class": {
			placing(asking("over4: 1")), "MAY_FAIL a:gpu1 (nvidia.com/gpu covers free devices both in and out of over4, and the kubelet chooses among them itself)",
		},
		"too few in it": {placing(times(4, asking("over4: 1"))), "NO_FIT needs 1 of over4 free; the best has 0"},
	})
	pair := sample.Machine{NUMANodes: 1, Cores: 8, MemoryGiB: 16, GPUs: 2, GPUMemory: "8G"}.Snapshot("a")
	pair.Devices[1].Attributes["memory"] = "4G"
	runScenarios(t, fleetWith(t, "", pair), map[string]scenario{"no choice left": {placing(asking("over2: 1, over4: 1")), "FITS a:gpu1,gpu0"}})

	two := gpuNode("4G", "4G")
	two.Devices[2].Resource, two.Devices[3].Resource = "nvidia.com/large", "nvidia.com/large"
	two.Kubelet.Allocatable[sample.GPU] = "2"
	two.Kubelet.Allocatable["nvidia.com/large"] = "2"
	runScenarios(t, fleetWith(t, "", two), map[string]scenario{
		"the modest resource":          {placing(asking(guaranteed + "over2: 1")), "FITS a:gpu0"},
		"the one beside the free CPUs": {placing(asking("cpu: 16, memory: 1Gi, over2: 1")), "FITS a:gpu2"},
	})
}

func TestTimeSlicedSlots(t *testing.T) {
	s := sample.Machine{NUMANodes: 1, Cores: 8, MemoryGiB: 16, GPUs: 1, GPUMemory: "8G"}.Snapshot("a")
	d := s.Devices[0]
	d.State = headroomv1.DeviceState_DEVICE_STATE_SHARED
	d.Slots = nil
	s.Kubelet.Allocatable[sample.GPU] = "4"
	for i := range 4 {
		d.Slots = append(d.Slots, &headroomv1.DeviceSlot{Id: fmt.Sprint("s", i), State: headroomv1.DeviceState_DEVICE_STATE_FREE})
	}
	d.Slots[0].State = headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE
	a := fleetWith(t, "", s)
	runScenarios(t, a, map[string]scenario{
		"slots":      {placing(times(3, asking("over4: 1"))), "FITS a:s1 a:s2 a:s3"},
		"a fraction": {placing(asking("over4: 0.6")), "FITS a:s1,s2,s3"},
		"too much":   {placing(asking("over4: 0.8")), "NO_FIT needs 0.8 of over4 free in one piece; the best has 0.75"},
	})
	wantAvailability(t, a, "over4", "total: 1 shared: 1 spare: 0.75 slots: 4 free_slots: 3")
}

func TestTotalsAloneCannotVouchForAClass(t *testing.T) {
	counted := object("v1", "Node", "a", "status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110, nvidia.com/gpu: 4}}") +
		object("v1", "Pod", "static", "spec: {nodeName: a, containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]}") +
		object("headroom.dev/v1", "ResourceClass", "plain", "spec: {resourceName: nvidia.com/gpu}") +
		strings.Replace(above("large", "4G"), "spec: {", "spec: {resourceName: nvidia.com/gpu, ", 1)
	a := fleetWith(t, counted)
	runScenarios(t, a, map[string]scenario{
		"by name":       {placing(asking("plain: 3")), "FITS a:*3"},
		"by attributes": {placing(asking("large: 1")), "MAY_FAIL a:*1 (no exporter describes the devices of nvidia.com/gpu, so they may not be of large)"},
	})
	wantAvailability(t, a, "plain", "total: 4 exclusive: 1 free: 3 usable: 3 largest_on_node: 3")
	wantAvailability(t, a, "large", "total: 4 unknown: 4")
	wantAvailability(t, a, "over2", "total: 4 unknown: 4")
}

func TestDRADevicesBesideTheCPUs(t *testing.T) {
	at := func(node int, root string) string {
		return fmt.Sprintf("attributes: {resource.kubernetes.io/numaNode: {int: %d}, resource.kubernetes.io/pcieRoot: {string: %s}}", node, root)
	}
	devices := slice("a", "", gpu("g0", "8G", at(0, "p")), gpu("g1", "8G", at(1, "q")), gpu("g2", "8G", at(1, "r")), gpu("g3", "8G", at(1, "r")))
	a := fleetWith(t, devices, sample.Machine{Cores: 8, MemoryGiB: 16}.Snapshot("a"))
	const onSecond = "cpu: 16, memory: 1Gi, "
	runScenarios(t, a, map[string]scenario{
		"preferred":        {placing(asking(onSecond + "over4: 1")), "FITS a:g1"},
		"not demanded":     {placing(asking("cpu: 2, memory: 1Gi, over4: 2")), "FITS a:g0,g1"},
		"demanded":         {aligned("single-numa", asking("cpu: 2, memory: 1Gi, over4: 2")), "NO_FIT must lie on one NUMA node..."},
		"among themselves": {aligned("single-numa", asking("over4: 2")), "FITS a:g1,g2"},
		"under one root":   {aligned("pcie-root", asking("over4: 2")), "FITS a:g2,g3"},
		"the scheduler's own choice": {
			aligned("single-numa", asking(onSecond+"d.io/gpu: 1")), "MAY_FAIL a:g1 (the scheduler may give any a device on another NUMA node)",
		},
	})

	// The claim in the advice must itself be certain to get devices of the class there.
	manifest := adviseOn(t, a, aligned("single-numa", asking(onSecond+"over4: 2"))).GetPlacements()[0].GetClaimManifest()
	pod := "{containers: [{claims: [c], limits: {cpu: 16, memory: 1Gi}}], claims: [{name: c, resourceClaimTemplateName: pod-devices}]}"
	runScenarios(t, a, map[string]scenario{manifest: {manifest + aligned("single-numa", pod), "FITS a:g1,g2"}})
}

func wantAvailability(t *testing.T, a *aggregator.Aggregator, name, text string) *headroomv1.Class {
	t.Helper()
	want := &headroomv1.Availability{}
	if err := prototext.Unmarshal([]byte(text), want); err != nil {
		t.Fatal(err)
	}
	class, err := a.Classes().GetClass(t.Context(), &headroomv1.GetClassRequest{Name: name})
	if diff := cmp.Diff(want, class.GetAvailability(), protocmp.Transform()); err != nil || diff != "" {
		t.Errorf("%s: %v %s", name, err, diff)
	}
	return class
}

func TestUsableLeavesOutStrandedDevices(t *testing.T) {
	s := sample.Machine{Cores: 8, MemoryGiB: 16, GPUs: 4, GPUMemory: "8G"}.Snapshot("a")
	s.Devices[6].Attributes["memory"] = "4G"
	s.Devices[7].State, s.Devices[7].Slots[0].State = headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY, headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY
	sample.Start(s, sample.Pod{Namespace: "ml", Name: "all-cpus-of-0", CPUs: 14, MemoryGiB: 1, GPUs: 1})
	a := fleetWith(t, "", s)
	class := wantAvailability(t, a, "over2", "total: 8 exclusive: 1 unhealthy: 1 free: 6 usable: 3 largest_on_node: 3 largest_on_numa_node: 3")
	want := &headroomv1.Class{}
	if err := prototext.Unmarshal([]byte(`kind: "ResourceClass" name: "over2" accelerator: true namespaces {namespace: "ml" exclusive: 1} nodes {node: "a"}
		overlaps [{class {kind: "Resource" name: "nvidia.com/gpu"} total: 8 free: 6}, {class {kind: "ResourceClass" name: "over4"} total: 7 free: 5}]`), want); err != nil {
		t.Fatal(err)
	}
	want.UsableFor = "pods of one device, one core and 1Gi of memory"
	want.Availability, want.Nodes[0].Availability = class.GetAvailability(), class.GetAvailability()
	if diff := cmp.Diff(want, class, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
	hungry, err := a.Classes().GetClass(t.Context(), &headroomv1.GetClassRequest{Name: "over2", Companion: &headroomv1.Companion{Cpu: "8"}})
	if err != nil || hungry.GetAvailability().GetUsable() != 2 || hungry.GetAvailability().GetLargestOnNumaNode() != 3 {
		t.Errorf("with 8 CPUs each: got %v, %v", hungry.GetAvailability(), err)
	}
	if _, err := a.AddObjects(strings.NewReader(object("v1", "Node", "a", "spec: {unschedulable: true}")), "cordon"); err != nil {
		t.Fatal(err)
	}
	wantAvailability(t, a, "over2", "total: 8 exclusive: 1 unhealthy: 1 free: 6")
}
