package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	inventoryChange = headroomv1.ChangeKind_CHANGE_KIND_INVENTORY
	healthChange    = headroomv1.ChangeKind_CHANGE_KIND_HEALTH
	policyChange    = headroomv1.ChangeKind_CHANGE_KIND_POLICY
)

// subject is one property of a node that can change.
type subject struct {
	kind   headroomv1.ChangeKind
	name   string
	origin origin
}

// origin says where a property is read from, and so when the property can be unknown.
type origin int

const (
	// fromAggregator is for whether the exporter reports and whether its sources fail, which is always known.
	fromAggregator origin = iota
	fromNodeObject
	fromExporter
	fromNodeObjectOrExporter
	// fromPodList is for the pods that the watch or the exporter lists.
	fromPodList
)

// description has the value of each property of a node, as text. An empty value is the same as a missing one.
type description map[subject]string

// Changes compares a node at two times. Either before or after may be nil.
// staleThen and staleNow are the times before which the node's last report counts as stale.
func Changes(before *model.Node, staleThen time.Time, after *model.Node, staleNow time.Time) (changes []*headroomv1.Change) {
	name := cmp.Or(before, after).Name
	if before == nil || after == nil {
		return []*headroomv1.Change{{
			Node:   name,
			Kind:   headroomv1.ChangeKind_CHANGE_KIND_NODE,
			Before: describeSize(before),
			After:  describeSize(after),
		}}
	}
	old := describe(before, staleThen)
	current := describe(after, staleNow)
	all := maps.Clone(old)
	maps.Copy(all, current)
	for _, s := range slices.SortedFunc(maps.Keys(all), subject.compare) {
		if old[s] == current[s] {
			continue
		}
		changes = append(changes, &headroomv1.Change{
			Node:    name,
			Kind:    s.kind,
			Subject: s.name,
			Before:  cmp.Or(old[s], missingValue(s, before, after)),
			After:   cmp.Or(current[s], missingValue(s, after, before)),
		})
	}
	return changes
}

// missingValue returns "unknown" if a node may have had a property that its description lacks, and otherwise nothing.
// other is the same node at the other time.
func missingValue(s subject, n, other *model.Node) string {
	lacksObject := other.ObjectKnown && !n.ObjectKnown
	lacksReport := other.Report != nil && n.Report == nil
	hasFailedSource := n.Report != nil && len(n.Report.FailedSources) > 0

	var isUnknown bool
	switch s.origin {
	case fromNodeObject:
		isUnknown = lacksObject
	case fromExporter:
		isUnknown = lacksReport || hasFailedSource
	case fromNodeObjectOrExporter:
		isUnknown = lacksObject || lacksReport || hasFailedSource
	case fromPodList:
		isUnknown = n.MayHaveMorePods || hasFailedSource && !n.Watched
	case fromAggregator:
	}
	if isUnknown {
		return "unknown"
	}
	return ""
}

func (s subject) compare(other subject) int {
	return cmp.Or(cmp.Compare(s.kind, other.kind), cmp.Compare(s.name, other.name))
}

func describeSize(n *model.Node) string {
	if n == nil {
		return ""
	}
	return cmp.Or(wording.Amounts(n.Allocatable), "present")
}

func describe(n *model.Node, staleBefore time.Time) description {
	d := description{
		{policyChange, "kubelet", fromNodeObjectOrExporter}: n.KubeletVersion,
		{healthChange, "scheduling", fromNodeObject}:        strings.Join(nodereport.Summary(n).GetConditions(), ", "),
	}
	for key, value := range n.Labels {
		d[subject{headroomv1.ChangeKind_CHANGE_KIND_LABEL, key, fromNodeObject}] = cmp.Or(value, `""`)
	}
	for _, taint := range n.Taints {
		d[subject{policyChange, "taint " + taint.Key + ":" + string(taint.Effect), fromNodeObject}] = cmp.Or(taint.Value, "set")
	}
	for resource, total := range n.Allocatable {
		d[subject{inventoryChange, "allocatable " + resource, fromNodeObjectOrExporter}] = amount.Format(resource, total)
	}
	for i := range n.Devices {
		if !n.Devices[i].Opaque {
			d.addDevice(&n.Devices[i])
		}
	}
	for _, pod := range n.Pods {
		d[subject{headroomv1.ChangeKind_CHANGE_KIND_POD, pod.Name, fromPodList}] = "running"
	}
	if n.Report != nil {
		exporter := "reporting"
		if n.StaleAt(staleBefore) {
			exporter = "silent"
		}
		d[subject{healthChange, "exporter", fromAggregator}] = exporter
		s, _ := nodereport.Snapshot(n.Report) // nodereport.New encoded it.
		d.addSnapshot(s)
	}
	return d
}

func (d description) addDevice(item *class.Item) {
	name := strings.ReplaceAll(item.Resource+" "+item.Pool+" "+item.ID, "  ", " ")
	d[subject{inventoryChange, name, fromNodeObjectOrExporter}] = cmp.Or(item.Attributes["model"], "present")
	health := ""
	if item.Status == class.Unhealthy {
		health = "unhealthy"
	}
	if item.Status == class.Unknown {
		health = "unknown"
	}
	d[subject{healthChange, name, fromNodeObjectOrExporter}] = health
}

func (d description) addSnapshot(s *headroomv1.NodeSnapshot) {
	d[subject{inventoryChange, "online CPUs", fromExporter}] = s.GetMachine().GetOnlineCpus()
	for _, m := range s.GetMemory() {
		name := fmt.Sprintf("%s on NUMA node %d", m.GetResource(), m.GetNumaNode())
		d[subject{inventoryChange, name, fromExporter}] = wording.Number(m.GetResource(), m.GetTotalBytes())
	}
	for _, source := range s.GetSources() {
		if source.GetState() == headroomv1.SourceState_SOURCE_STATE_FAILED {
			d[subject{healthChange, "source " + source.GetName(), fromAggregator}] = "failed"
		}
	}
	d.addPolicy(s.GetKubelet().GetPolicy())
	for _, pod := range s.GetPods() {
		d[subject{headroomv1.ChangeKind_CHANGE_KIND_POD, pod.GetNamespace() + "/" + pod.GetName(), fromPodList}] = describePod(pod, s.GetKubelet().GetPodsKnown())
	}
}

// addPolicy adds each field of the policy that is set, and each entry of the policy's maps.
func (d description) addPolicy(policy *headroomv1.KubeletPolicy) {
	for field, value := range policy.ProtoReflect().Range {
		if !field.IsMap() {
			d[subject{policyChange, field.JSONName(), fromExporter}] = value.String()
			continue
		}
		for key, entry := range value.Map().Range {
			d[subject{policyChange, field.JSONName() + "." + key.String(), fromExporter}] = entry.String()
		}
	}
}

// describePod says what a pod has. Unless podsKnown is set, the kubelet may have granted it more than is seen.
func describePod(pod *headroomv1.Pod, podsKnown bool) string {
	cpus, _, devices := exclusiveResources(nil, pod)
	if !podsKnown && cpus.IsEmpty() && len(devices) == 0 {
		return "running, with unknown CPUs and devices"
	}
	words := []string{"running"}
	if !cpus.IsEmpty() {
		words = append(words, "on CPUs "+cpus.String())
	}
	if len(devices) > 0 {
		words = append(words, "with")
	}
	for _, device := range devices {
		words = append(words, device.GetId())
	}
	return strings.Join(words, " ")
}
