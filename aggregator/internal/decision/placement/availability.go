package placement

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// AvailabilityCache remembers each node's availability, so that only the nodes that have
// changed are looked at again. It is not safe for concurrent use.
type AvailabilityCache struct {
	companion Companion
	nodes     map[*model.Facts]countsByClass
}

// NewAvailabilityCache returns an empty cache for one companion.
func NewAvailabilityCache(companion Companion) *AvailabilityCache {
	return &AvailabilityCache{companion: companion}
}

// Availability returns every class in order. A class for which byNode is true also gets its availability on each node.
func (t *AvailabilityCache) Availability(ctx context.Context, f Fleet, byNode func(*class.Class) bool) ([]*headroomv1.Class, error) {
	p := &prober{Companion: t.companion, clusterResources: nodefit.NewClusterResources(f.Snapshot), pods: map[probeKey]*workload.PodSet{}}
	if err := t.update(ctx, f, p); err != nil {
		return nil, err
	}
	sum := countsByClass{}
	samples := map[className]bool{}
	nodes := map[className][]*headroomv1.NodeAvailability{}
	include := func(node string, own countsByClass, open bool) {
		for name, part := range own {
			total := sum.of(part.class)
			c := part.counts
			if !open {
				c.obtainable = obtainable{}
			}
			total.add(c)
			if byNode(part.class) {
				nodes[name] = append(nodes[name], &headroomv1.NodeAvailability{Node: node, Availability: c.message()})
			}
			for namespace, use := range part.namespaces {
				addTo(total.namespaces, namespace, use)
			}
			for g, common := range part.groups {
				addTo(sum.groups(g.resource), g, common)
			}
		}
	}
	include("", t.countMultiNode(&f, p), true)
	for node := range f.From("") {
		include(node.Name, t.nodes[node.Facts], f.takesPods(node))
		if node.Sample {
			for name := range t.nodes[node.Facts] {
				samples[name] = true
			}
		}
	}
	sum.findOverlaps()
	var classes []*headroomv1.Class
	for _, c := range f.Classes() {
		m := sum.of(c).message(sum)
		m.Sample = samples[nameOf(c)]
		m.Nodes = nodes[nameOf(c)]
		classes = append(classes, m)
	}
	return classes, nil
}

func (t *AvailabilityCache) update(ctx context.Context, f Fleet, p *prober) error {
	type probed struct {
		managers        unique.Handle[string]
		devices, totals string
		class           className
	}
	current := make(map[*model.Facts]countsByClass, f.Len())
	alike := map[probed]obtainable{}
	for node := range f.From("") {
		current[node.Facts] = t.nodes[node.Facts]
		if current[node.Facts] != nil {
			continue
		}
		if err := ctx.Err(); err != nil {
			// What has been done is kept for the next caller.
			maps.DeleteFunc(current, func(_ *model.Facts, own countsByClass) bool { return own == nil })
			maps.Copy(current, t.nodes)
			t.nodes = current
			return err
		}
		own := countInventory(node.Devices)
		devices := node.Devices.Signature(true)
		totals := fmt.Sprint(node.Setting.Totals)
		for name, part := range own {
			key := probed{node.KubeletSignature, devices, totals, name}
			r, known := alike[key]
			if !known && part.free > 0 {
				usable, onNode, onNUMANode := p.probe(node, part.class)
				r = obtainable{float64(usable), float64(onNode), float64(onNUMANode)}
				alike[key] = r
			}
			part.obtainable = r
		}
		current[node.Facts] = own
	}
	t.nodes = current
	return nil
}

// countMultiNode gives each free multi-node device to the first node that reaches the device and
// has a companion left after its own devices.
func (t *AvailabilityCache) countMultiNode(f *Fleet, p *prober) countsByClass {
	multiNode := countInventory(f.MultiNodeDevices)
	ledger := class.NewLedger(f.MultiNodeDevices)
	type host struct {
		object *corev1.Node
		room   func() int
		own    countsByClass
	}
	var hosts []host
	for node := range f.From("") {
		if len(multiNode) > 0 && f.takesPods(node) {
			object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}}
			hosts = append(hosts, host{object, sync.OnceValue(func() int { return p.companions(node, min(model.MaxPods, len(f.MultiNodeDevices)+len(node.Devices))) }), t.nodes[node.Facts]})
		}
	}
	for name, own := range multiNode {
		drawn := class.NewLedger(f.MultiNodeDevices)
		given := map[*corev1.Node]int{}
		reached := map[*corev1.Node]float64{}
		for i := range f.MultiNodeDevices {
			item := &f.MultiNodeDevices[i]
			if item.In(own.class) != class.Yes || !isFree(item, drawn) {
				continue
			}
			free := countItem(item, ledger).free
			nearest := true
			for _, h := range hosts {
				if item.Reach != nil && !item.Reach.Match(h.object) || h.room() == 0 {
					continue
				}
				local := cmp.Or(h.own[name], &classCounts{})
				if nearest && item.Form != class.Amount {
					reached[h.object] += free
				}
				if nearest {
					own.onNode = max(own.onNode, free, reached[h.object]+local.onNode)
					nearest = false
				}
				if given[h.object]+int(local.usable/class.One) < h.room() {
					given[h.object]++
					own.usable += free
					drawn.Draw(item, 1)
					break
				}
			}
		}
	}
	return multiNode
}
