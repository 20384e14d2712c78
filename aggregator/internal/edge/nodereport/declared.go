package nodereport

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// DeclaredDevices returns an item for each amount, member and list of ranges, at any depth.
func DeclaredDevices(resources []*headroomv1.DeclaredResource) (class.Inventory, error) {
	return appendDeclared(nil, resources, nil)
}

// appendDeclared appends the items of declared resources and of their children. parent is nil at the top level.
func appendDeclared(inventory class.Inventory, resources []*headroomv1.DeclaredResource, parent *class.Device) (class.Inventory, error) {
	for _, r := range resources {
		items, err := declaredItems(r, parent)
		if err != nil {
			return inventory, fmt.Errorf("declared resource %.60q: %w", r.GetName(), err)
		}
		if len(inventory)+len(items) > model.MaxDevices {
			return inventory, fmt.Errorf("declared resources are past the limit of %d", model.MaxDevices)
		}
		if len(items) == 0 {
			continue
		}
		for _, item := range items {
			if parent != nil {
				item.Family = parent.Family
			} else {
				item.Family = fmt.Sprint(item.Resource, " ", len(inventory))
			}
			inventory = append(inventory, item)
		}
		inventory, err = appendDeclared(inventory, r.GetChildren(), items[0].Device)
		if err != nil {
			return inventory, err
		}
	}
	return inventory, nil
}

// declaredItems returns the items of one declared resource, without its children.
func declaredItems(r *headroomv1.DeclaredResource, parent *class.Device) (items class.Inventory, _ error) {
	device := func(id string, form class.Form, units int64) *class.Device {
		d := &class.Device{
			Resource:    r.GetName(),
			ID:          id,
			Origin:      class.Declared,
			Form:        form,
			Units:       units,
			Parent:      parent,
			Attributes:  r.GetAttributes(),
			Root:        r.GetAttributes()["pcieRoot"],
			MemoryBytes: class.Bytes(r.GetAttributes()["memory"]),
		}
		if r.NumaNode != nil {
			d.NUMA = []int32{r.GetNumaNode()}
		}
		if parent != nil {
			d.Pool = strings.TrimPrefix(parent.Pool+"/"+parent.Resource+"/"+parent.ID, "/")
			d.Root = cmp.Or(d.Root, parent.Root)
			if d.NUMA == nil {
				d.NUMA = parent.NUMA
			}
		}
		return d
	}
	for _, member := range r.GetMembers() {
		items = append(items, class.Item{Device: device(member, class.Whole, 1)})
	}
	if text := r.GetScalar(); text != "" {
		scalar, _, ok := class.ParseNumber(text)
		if !ok {
			return nil, fmt.Errorf("%.60q is not an amount", text)
		}
		items = append(items, class.Item{Device: device(r.GetName(), class.Amount, class.Thousandths(scalar))})
	}
	var numbers []class.Span
	var count int64
	for _, span := range r.GetRanges() {
		const limit = class.MaxAmount / class.One
		backwards := span.GetFirst() < 0 || span.GetLast() < span.GetFirst()
		tooLarge := span.GetLast() >= limit || count >= limit
		if backwards || tooLarge {
			return nil, fmt.Errorf("the range %d-%d is backwards or too large", span.GetFirst(), span.GetLast())
		}
		numbers = append(numbers, class.Span{First: span.GetFirst(), Last: span.GetLast()})
		count += span.GetLast() - span.GetFirst() + 1
	}
	if numbers != nil {
		items = append(items, class.Item{Device: device(r.GetName(), class.Many, count), Numbers: numbers})
	}
	return items, nil
}
