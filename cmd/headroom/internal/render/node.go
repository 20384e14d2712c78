package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Node draws one node: its settings, each NUMA node, and who holds what.
func (s Style) Node(node *headroomv1.Node) string {
	p := &page{style: s}
	p.heading(node.Name, span{when(node.Sample, " (sample: made-up data)"), yellow})
	p.overview(node)
	p.heldPods(node.GetHeldPods())
	p.vgpuCards(node.GetVgpuCards())
	snapshot := node.Snapshot
	if snapshot == nil {
		p.line()
		p.line(text("No exporter has described this node, so only its totals are known."))
		return p.out.String()
	}
	var failed []string
	for _, source := range snapshot.Sources {
		if source.State == headroomv1.SourceState_SOURCE_STATE_FAILED {
			failed = append(failed, source.Name+": "+source.Message)
		}
	}
	p.list("Failed sources (what they would tell is unknown)", failed)
	p.numaNodes(snapshot)
	p.devices(snapshot, node.GetHeldPods())
	p.deviceAmounts(snapshot.GetKubelet().GetDeviceAmounts())
	p.list("Declared resources", declared(snapshot.DeclaredResources, ""))
	p.owners(snapshot)
	return p.out.String()
}

func (p *page) overview(node *headroomv1.Node) {
	var rows [][]span
	add := func(title string, values ...string) {
		for _, value := range values {
			if value != "" {
				rows = append(rows, []span{text(title), text(value)})
				title = " "
			}
		}
	}
	rows = append(rows, []span{text("Status"), status(node)})
	if node.LastSeen != nil {
		add("Last seen", node.LastSeen.AsTime().Format(time.RFC3339))
	}
	snapshot := node.GetSnapshot()
	if kubelet := snapshot.GetKubelet(); kubelet != nil {
		add("Kubelet", join(", ", kubelet.Version, when(kubelet.Policy == nil, "policy unknown")))
		if policy := kubelet.Policy; policy != nil {
			scope := wrap("", policy.TopologyManagerScope, " scope")
			options := join(", ", pairs(policy.TopologyManagerOptions)...)
			add("Topology policy", join(", ", policy.TopologyManagerPolicy, scope, options))
			add("CPU policy", join(", ", policy.CpuManagerPolicy, join(", ", pairs(policy.CpuManagerOptions)...)))
			add("Memory policy", policy.MemoryManagerPolicy)
		}
	}
	add("Requested", requestedOf(node.Summary, func(name string) bool { return !strings.Contains(name, "/") }))
	add("Requested devices", requestedOf(node.Summary, func(name string) bool { return strings.Contains(name, "/") }))
	add("Held", when(node.Summary.GetHeldPods() > 0, "room for "+count(node.Summary.GetHeldPods(), "pod")+", counted as requested"))
	add("Shared pool", snapshot.GetSharedPoolCpus())
	add("Offline CPUs", snapshot.GetMachine().GetOfflineCpus())
	add("Isolated CPUs", snapshot.GetMachine().GetIsolatedCpus())
	add("Split cores", join("  ", snapshot.GetSplitCores()...))
	var taints []string
	for _, taint := range snapshot.GetScheduling().GetTaints() {
		taints = append(taints, join("=", taint.Key, taint.Value)+":"+taint.Effect)
	}
	add("Taints", taints...)
	add("Labels", pairs(node.Labels)...)
	p.table("  ", nil, rows)
}

var deviceStates = map[headroomv1.DeviceState]span{
	headroomv1.DeviceState_DEVICE_STATE_FREE:      {"free", green},
	headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE: {"exclusive", magenta},
	headroomv1.DeviceState_DEVICE_STATE_SHARED:    {"shared", cyan},
	headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY: {"unhealthy", red},
}

// deviceState says who has a device. Holds keep heldSlots of its slots, which its exporter reports as free.
func deviceState(d *headroomv1.Device, heldSlots int) span {
	state := cmp.Or(deviceStates[d.State], text("unknown"))
	if heldSlots > 0 && d.State == headroomv1.DeviceState_DEVICE_STATE_FREE {
		state = span{"held", yellow}
	}
	if len(d.Slots) <= 1 || d.State == headroomv1.DeviceState_DEVICE_STATE_UNKNOWN {
		return state
	}

	free := -heldSlots
	for _, slot := range d.Slots {
		if slot.State == headroomv1.DeviceState_DEVICE_STATE_FREE {
			free++
		}
	}
	state.text += fmt.Sprintf(", %d of %d slots free", max(free, 0), len(d.Slots))
	return state
}

func (p *page) devices(snapshot *headroomv1.NodeSnapshot, heldPods []*headroomv1.HeldPod) {
	hidden := snapshot.GetKubelet().GetHiddenDevices()
	if len(snapshot.Devices)+len(hidden) == 0 {
		return
	}
	type key struct{ resource, pool, id string }
	holders := map[key][]string{}
	addHolder := func(name string, devices []*headroomv1.DeviceAllocation) {
		for _, d := range devices {
			k := key{d.Resource, d.Pool, cmp.Or(d.Device, d.Id)}
			if !slices.Contains(holders[k], name) {
				holders[k] = append(holders[k], name)
			}
		}
	}
	for _, o := range allOwners(snapshot) {
		addHolder(o.name, o.container.Devices)
	}
	heldSlots := map[key]int{}
	for _, pod := range heldPods {
		addHolder("hold "+pod.GetHold(), pod.GetDevices())
		for _, d := range pod.GetDevices() {
			heldSlots[key{d.Resource, d.Pool, cmp.Or(d.Device, d.Id)}]++
		}
	}

	var rows [][]span
	for _, d := range snapshot.Devices {
		rows = append(rows, []span{
			text(d.Resource),
			text(join("/", d.Pool, d.Id)),
			text(cmp.Or(numbers(d.NumaNodes, ","), "unknown")),
			deviceState(d, heldSlots[key{d.Resource, d.Pool, d.Id}]),
			text(when(d.PciAddress != d.Id, d.PciAddress)),
			text(d.Attributes["model"]),
			text(join(", ", holders[key{d.Resource, d.Pool, d.Id}]...)),
		})
	}
	p.heading("Devices")
	p.table("  ", []string{"RESOURCE", "ID", "NUMA", "STATE", "PCI", "MODEL", "OWNERS"}, rows)
	for _, name := range slices.Sorted(maps.Keys(hidden)) {
		p.line(span{fmt.Sprintf("  %s: %s that the kubelet no longer describes", name, count(hidden[name], "unhealthy device")), red})
	}
}

func declared(resources []*headroomv1.DeclaredResource, indent string) []string {
	var lines []string
	for _, r := range resources {
		var ranges []string
		for _, part := range r.Ranges {
			ranges = append(ranges, fmt.Sprintf("%d-%d", part.First, part.Last))
		}
		lines = append(lines, indent+join("  ", r.Name, r.Scalar, join(",", r.Members...), join(",", ranges...),
			when(r.NumaNode != nil, fmt.Sprint("on NUMA node ", r.GetNumaNode())), join(" ", pairs(r.Attributes)...)))
		lines = append(lines, declared(r.Children, indent+"  ")...)
	}
	return lines
}
