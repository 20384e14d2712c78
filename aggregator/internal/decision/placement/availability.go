package placement

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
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

// className tells the classes of one view apart.
type className struct{ Kind, Name string }

func nameOf(c *class.Class) className { return className{c.Kind, c.Name} }

// counts is a headroomv1.Availability in thousandths. Sums over a fleet's ranges can pass 64 bits.
type counts struct {
	total, exclusive, shared, held, unhealthy, unknown, blocked, free, spare float64
	reach
}

// reach is what of the free could really be had.
type reach struct{ usable, onNode, onNUMANode float64 }

func (c *counts) add(o counts) {
	c.total = c.total + o.total
	c.exclusive = c.exclusive + o.exclusive
	c.shared = c.shared + o.shared
	c.unhealthy = c.unhealthy + o.unhealthy
	c.unknown = c.unknown + o.unknown
	c.blocked = c.blocked + o.blocked
	c.free = c.free + o.free
	c.spare = c.spare + o.spare
	c.held = c.held + o.held
	c.usable = c.usable + o.usable
	c.onNode = max(c.onNode, o.onNode)
	c.onNUMANode = max(c.onNUMANode, o.onNUMANode)
}

func (c *counts) message() *headroomv1.Availability {
	const one = class.One
	return &headroomv1.Availability{
		Total:             c.total / one,
		Exclusive:         c.exclusive / one,
		Shared:            c.shared / one,
		Unhealthy:         c.unhealthy / one,
		Unknown:           c.unknown / one,
		Held:              c.held / one,
		Blocked:           c.blocked / one,
		Free:              c.free / one,
		Spare:             c.spare / one,
		Usable:            c.usable / one,
		LargestOnNode:     c.onNode / one,
		LargestOnNumaNode: c.onNUMANode / one,
	}
}

// countItem puts each thousandth of an item in one state.
func countItem(it *class.Item, ledger *class.Ledger) counts {
	size := float64(it.Size())
	c := counts{total: size}
	taken := min(size, float64(it.Share(it.Used.Plus(class.Use{Units: it.Due}, 1))))
	allocated := it.Used
	for _, h := range it.Holdings {
		if h.Held {
			allocated = allocated.Plus(h.Use, -1)
		}
	}
	used := min(size, float64(it.Share(allocated)))
	switch {
	case it.Status == class.Unhealthy || it.Tainted(nil):
		c.unhealthy = size
	case it.Status == class.Unknown:
		c.unknown = size
	case allocated.Units > 0 && shareable(it):
		c.shared = size
		c.spare = size - taken
	case it.Used.Units+it.Due > 0 && shareable(it):
		c.held = size
		c.spare = size - taken
	case ledger.Blocks(it, it.Used):
		c.exclusive = used
		c.held = taken - used
		c.blocked = size - taken
	default:
		c.exclusive = used
		c.held = taken - used
		c.free = size - taken
	}
	return c
}

func shareable(it *class.Item) bool {
	return it.Form == class.Consumable || it.Form == class.Whole && it.Units > 1
}

// tally is one class in one stock, or in several.
type tally struct {
	class *class.Class
	counts
	// namespaces uses only exclusive and shared. overlaps is filled only for the whole fleet.
	namespaces map[string]counts
	overlaps   map[className]counts
	groups     map[alikeItems]counts
}

type tallies map[className]*tally

func (t tallies) of(c *class.Class) *tally {
	if t[nameOf(c)] == nil {
		t[nameOf(c)] = &tally{class: c, namespaces: map[string]counts{}}
	}
	return t[nameOf(c)]
}

func addTo[K comparable](sums map[K]counts, key K, c counts) {
	sum := sums[key]
	sum.add(c)
	sums[key] = sum
}

// alikeItems is those of the same classes. Overlaps are worked out once for
// each, since a pair of classes for each node would take too much memory.
type alikeItems struct {
	membership *class.Membership
	resource   string
}

func (g alikeItems) classes() []*class.Class {
	classes := []*class.Class{class.Implicit(g.resource)}
	for _, member := range g.membership.Classes {
		if member.Match == class.Yes {
			classes = append(classes, member.Class)
		}
	}
	return classes
}

// groups returns those of a resource, which its own class keeps.
func (t tallies) groups(resource string) map[alikeItems]counts {
	own := t.of(class.Implicit(resource))
	if own.groups == nil {
		own.groups = map[alikeItems]counts{}
	}
	return own.groups
}

func (t tallies) findOverlaps() {
	for _, own := range t {
		own.overlaps = map[className]counts{}
	}
	for _, resource := range t {
		for g, c := range resource.groups {
			classes := g.classes()
			for _, one := range classes {
				for _, other := range classes {
					if one != other {
						addTo(t[nameOf(one)].overlaps, nameOf(other), c)
					}
				}
			}
		}
	}
}

func tallyStock(stock class.Inventory) tallies {
	t := tallies{}
	ledger := class.NewLedger(stock)
	for i := range stock {
		it := &stock[i]
		c := countItem(it, ledger)
		g := alikeItems{it.Membership, it.Resource}
		for _, member := range it.Classes {
			if member.Match == class.Unsure {
				t.of(member.Class).add(counts{total: c.total, unknown: c.total})
			}
		}
		addTo(t.groups(it.Resource), g, c)
		for _, own := range g.classes() {
			tally := t.of(own)
			tally.add(c)
			for _, h := range it.Holdings {
				if h.Held {
					continue
				}
				use := counts{exclusive: float64(it.Share(h.Use))}
				if shareable(it) {
					use = counts{shared: use.exclusive}
				}
				addTo(tally.namespaces, h.Namespace, use)
			}
		}
	}
	return t
}

// AvailabilityCache remembers each node's availability, so that only the nodes that have
// changed are looked at again. It is not safe for concurrent use.
type AvailabilityCache struct {
	companion Companion
	nodes     map[*model.Facts]tallies
}

// NewAvailabilityCache returns those for one companion.
func NewAvailabilityCache(companion Companion) *AvailabilityCache {
	return &AvailabilityCache{companion: companion}
}

// Availability returns every class in order, and those that byNode picks also node by node.
func (t *AvailabilityCache) Availability(ctx context.Context, f Fleet, byNode func(*class.Class) bool) ([]*headroomv1.Class, error) {
	p := &prober{Companion: t.companion, clusterResources: nodefit.NewClusterResources(f.Snapshot), pods: map[probeKey]*workload.PodSet{}}
	if err := t.update(ctx, f, p); err != nil {
		return nil, err
	}
	sum := tallies{}
	samples := map[className]bool{}
	nodes := map[className][]*headroomv1.NodeAvailability{}
	include := func(node string, own tallies, open bool) {
		for name, part := range own {
			total := sum.of(part.class)
			c := part.counts
			if !open {
				c.reach = reach{}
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
	include("", t.tallyFar(&f, p), true)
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
		managers      unique.Handle[string]
		stock, totals string
		class         className
	}
	current := make(map[*model.Facts]tallies, f.Len())
	alike := map[probed]reach{}
	for node := range f.From("") {
		current[node.Facts] = t.nodes[node.Facts]
		if current[node.Facts] != nil {
			continue
		}
		if err := ctx.Err(); err != nil {
			// What has been done is kept for the next caller.
			maps.DeleteFunc(current, func(_ *model.Facts, own tallies) bool { return own == nil })
			maps.Copy(current, t.nodes)
			t.nodes = current
			return err
		}
		own := tallyStock(node.Devices)
		stock := node.Devices.Signature(true)
		totals := fmt.Sprint(node.Setting.Totals)
		for name, part := range own {
			key := probed{node.KubeletSignature, stock, totals, name}
			r, known := alike[key]
			if !known && part.free > 0 {
				usable, onNode, onNUMANode := p.probe(node, part.class)
				r = reach{float64(usable), float64(onNode), float64(onNUMANode)}
				alike[key] = r
			}
			part.reach = r
		}
		current[node.Facts] = own
	}
	t.nodes = current
	return nil
}

// tallyFar gives each free far device to the first node that reaches it and
// has a companion left after its own devices.
func (t *AvailabilityCache) tallyFar(f *Fleet, p *prober) tallies {
	far := tallyStock(f.MultiNodeDevices)
	ledger := class.NewLedger(f.MultiNodeDevices)
	type host struct {
		object *corev1.Node
		room   func() int
		own    tallies
	}
	var hosts []host
	for node := range f.From("") {
		if len(far) > 0 && f.takesPods(node) {
			object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}}
			hosts = append(hosts, host{object, sync.OnceValue(func() int { return p.companions(node, min(model.MaxPods, len(f.MultiNodeDevices)+len(node.Devices))) }), t.nodes[node.Facts]})
		}
	}
	for name, own := range far {
		drawn := class.NewLedger(f.MultiNodeDevices)
		given := map[*corev1.Node]int{}
		reached := map[*corev1.Node]float64{}
		for i := range f.MultiNodeDevices {
			it := &f.MultiNodeDevices[i]
			if it.In(own.class) != class.Yes || !isFree(it, drawn) {
				continue
			}
			free := countItem(it, ledger).free
			nearest := true
			for _, h := range hosts {
				if it.Reach != nil && !it.Reach.Match(h.object) || h.room() == 0 {
					continue
				}
				local := cmp.Or(h.own[name], &tally{})
				if nearest && it.Form != class.Amount {
					reached[h.object] += free
				}
				if nearest {
					own.onNode = max(own.onNode, free, reached[h.object]+local.onNode)
					nearest = false
				}
				if given[h.object]+int(local.usable/class.One) < h.room() {
					given[h.object]++
					own.usable += free
					drawn.Draw(it, 1)
					break
				}
			}
		}
	}
	return far
}

func (t *tally) message(all tallies) *headroomv1.Class {
	m := &headroomv1.Class{
		Kind:         t.class.Kind,
		Name:         t.class.Name,
		Revision:     t.class.Revision,
		Availability: t.counts.message(),
	}
	for namespace, use := range t.namespaces {
		m.Namespaces = append(m.Namespaces, &headroomv1.NamespaceUse{Namespace: namespace, Exclusive: use.exclusive / class.One, Shared: use.shared / class.One})
	}
	slices.SortFunc(m.Namespaces, func(a, b *headroomv1.NamespaceUse) int {
		return cmp.Or(cmp.Compare(b.GetExclusive()+b.GetShared(), a.GetExclusive()+a.GetShared()), cmp.Compare(a.GetNamespace(), b.GetNamespace()))
	})
	for name, common := range t.overlaps {
		m.Overlaps = append(m.Overlaps, &headroomv1.ClassOverlap{Class: classRef(all[name].class), Total: common.total / class.One, Free: common.free / class.One})
	}
	slices.SortFunc(m.Overlaps, func(a, b *headroomv1.ClassOverlap) int {
		return cmp.Or(cmp.Compare(a.GetClass().GetName(), b.GetClass().GetName()), cmp.Compare(a.GetClass().GetKind(), b.GetClass().GetKind()))
	})
	return m
}
