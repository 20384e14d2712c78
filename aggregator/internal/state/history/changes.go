package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	inventory = headroomv1.ChangeKind_CHANGE_KIND_INVENTORY
	health    = headroomv1.ChangeKind_CHANGE_KIND_HEALTH
	policy    = headroomv1.ChangeKind_CHANGE_KIND_POLICY
)

type subject struct {
	kind headroomv1.ChangeKind
	name string
}

// facts is a node in words. One that is empty is left out.
type facts map[subject]string

// Changes compares a node, which may be nil, at two times. One last heard before the time beside it is silent.
func Changes(before *model.Node, staleThen time.Time, after *model.Node, staleNow time.Time) (changes []*headroomv1.Change) {
	name := cmp.Or(before, after).Name
	if before == nil || after == nil {
		size := func(n *model.Node) string {
			if n == nil {
				return ""
			}
			return cmp.Or(amount.Describe(n.Allocatable), "present")
		}
		return []*headroomv1.Change{{
			Node:   name,
			Kind:   headroomv1.ChangeKind_CHANGE_KIND_NODE,
			Before: size(before),
			After:  size(after),
		}}
	}
	was := factsOf(before, staleThen)
	is := factsOf(after, staleNow)
	all := maps.Clone(was)
	maps.Copy(all, is)
	for _, s := range slices.SortedFunc(maps.Keys(all), func(a, b subject) int { return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name)) }) {
		if was[s] != is[s] {
			changes = append(changes, &headroomv1.Change{
				Node:    name,
				Kind:    s.kind,
				Subject: s.name,
				Before:  was[s],
				After:   is[s],
			})
		}
	}
	return changes
}

func factsOf(n *model.Node, staleBefore time.Time) facts {
	f := facts{{policy, "kubelet"}: n.KubeletVersion, {health, "scheduling"}: strings.Join(n.Summary().GetConditions(), ", ")}
	for key, value := range n.Labels {
		f[subject{headroomv1.ChangeKind_CHANGE_KIND_LABEL, key}] = cmp.Or(value, `""`)
	}
	for _, taint := range n.Taints {
		f[subject{policy, "taint " + taint.Key + ":" + string(taint.Effect)}] = cmp.Or(taint.Value, "set")
	}
	for resource, total := range n.Allocatable {
		f[subject{inventory, "allocatable " + resource}] = amount.Format(resource, total)
	}
	for i := range n.Devices {
		if it := &n.Devices[i]; !it.Opaque {
			name := strings.ReplaceAll(it.Resource+" "+it.Pool+" "+it.ID, "  ", " ")
			f[subject{inventory, name}] = cmp.Or(it.Attributes["model"], "present")
			f[subject{health, name}] = map[class.Status]string{class.Unhealthy: "unhealthy", class.Unknown: "unknown"}[it.Status]
		}
	}
	for _, pod := range n.Pods {
		f[subject{headroomv1.ChangeKind_CHANGE_KIND_POD, pod.Name}] = "running"
	}
	if n.Report != nil {
		f[subject{health, "exporter"}] = map[bool]string{false: "reporting", true: "silent"}[n.StaleAt(staleBefore)]
		s, _ := n.Report.Snapshot() // NewReport encoded it.
		f.addSnapshot(s)
	}
	return f
}

func (f facts) addSnapshot(s *headroomv1.NodeSnapshot) {
	f[subject{inventory, "online CPUs"}] = s.GetMachine().GetOnlineCpus()
	for _, m := range s.GetMemory() {
		f[subject{inventory, fmt.Sprintf("%s on NUMA node %d", m.GetResource(), m.GetNumaNode())}] = amount.Short(m.GetResource(), m.GetTotalBytes())
	}
	for _, source := range s.GetSources() {
		if source.GetState() == headroomv1.SourceState_SOURCE_STATE_FAILED {
			f[subject{health, "source " + source.GetName()}] = "failed"
		}
	}
	s.GetKubelet().GetPolicy().ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if !field.IsMap() {
			f[subject{policy, field.JSONName()}] = value.String()
			return true
		}
		value.Map().Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
			f[subject{policy, field.JSONName() + "." + key.String()}] = value.String()
			return true
		})
		return true
	})
	for _, pod := range s.GetPods() {
		cpus, _, devices := holdings(nil, pod)
		words := []string{"running"}
		if !cpus.IsEmpty() {
			words = append(words, "on CPUs "+cpus.String())
		}
		for i, d := range devices {
			words = append(words, map[bool]string{true: "with "}[i == 0]+d.GetId())
		}
		f[subject{headroomv1.ChangeKind_CHANGE_KIND_POD, pod.GetNamespace() + "/" + pod.GetName()}] = strings.Join(words, " ")
	}
}
