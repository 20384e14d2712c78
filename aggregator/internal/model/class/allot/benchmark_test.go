package allot

import (
	"fmt"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// BenchmarkSolve chooses 4 of 16 devices, which lie under 4 PCIe roots.
func BenchmarkSolve(b *testing.B) {
	var devices class.Inventory
	for id := range 16 {
		device := item(id, class.Whole, 1)
		device.Root = fmt.Sprint("root", id/4)
		devices = append(devices, device)
	}
	root := func(d *class.Device) []class.Value { return []class.Value{{Text: d.Root}} }
	for _, c := range []struct {
		name        string
		constraints []*Constraint
	}{
		{"any", nil},
		{"same-root", []*Constraint{{Values: root}}},
		{"distinct-roots", []*Constraint{{Values: root, Distinct: true}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			problem := Problem{
				Inventory:    devices,
				Requests:     []DeviceRequest{{Amount: 4 * one, Constraints: c.constraints}},
				DeviceCounts: &class.DeviceCounts{},
			}
			b.ReportAllocs()
			for b.Loop() {
				if got := Solve(problem, budget.Of(1e6)); len(got.Picks) != 4 {
					b.Fatalf("got %+v, want 4 picks", got)
				}
			}
		})
	}
}
