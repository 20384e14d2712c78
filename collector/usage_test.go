package collector_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/headroom/headroom/collector"
)

// run rewrites a counter in place, as the kernel does: the collector keeps it open.
func (h *host) run(p pod, seconds int) {
	check(os.WriteFile(h.path(p.leaf("app")+"cpu.stat"), fmt.Appendf(nil, "usage_usec %d000000\n", seconds), 0o644))
}

func TestSharedPoolUsageOnlyRises(t *testing.T) {
	a := bestEffort("a", "")
	b := bestEffort("b", "")
	own := pinned("own", "2-3")
	h := startHost(t, node{pods: []pod{a, b, own}}.files())
	c := h.open(collector.Options{})
	pool := func() *float64 {
		c.Read(t.Context())
		return c.Usage().SharedPool.Seconds
	}
	assertEqual(t, "without counters", (*float64)(nil), pool())
	h.run(a, 10)
	h.run(b, 5)
	h.run(own, 1000)
	assertEqual(t, "at first", new(15.0), pool())
	h.run(a, 12)
	assertEqual(t, "later", new(17.0), pool())

	check(os.RemoveAll(h.path(b.cgroup())))
	h.become(node{pods: []pod{a, own}}.files())
	h.run(a, 13)
	assertEqual(t, "after one has ended", new(18.0), pool())

	cpuset := h.path(a.leaf("app") + "cpuset.cpus.effective")
	check(os.WriteFile(cpuset, []byte("broken"), 0o644))
	assertEqual(t, "while the cgroups cannot be read", (*float64)(nil), pool())
	check(os.WriteFile(cpuset, []byte("0-1,4-15"), 0o644))
	assertEqual(t, "once they can", new(18.0), pool())
}

func TestBusyTimeOfExclusiveCPUs(t *testing.T) {
	h := startHost(t, node{pods: []pod{pinned("a", "2-3"), bestEffort("b", "")}}.files().put("root/proc/stat", ""))
	c := h.open(collector.Options{})
	busy := func(ticks ...int) *float64 {
		stat := "cpu  1 1 1 1 1 1 1 1\n"
		for i, count := range ticks { // Idle, waiting and stolen time do not count.
			stat += fmt.Sprintf("cpu%d %d 0 %d 999 999 0 0 999\n", 2+i, count/2, count/2)
		}
		check(os.WriteFile(h.path("root/proc/stat"), []byte(stat+"intr 5\n"), 0o644))
		c.Read(t.Context())
		owners := c.Usage().Owners
		assertEqual(t, "a shared container's", (*float64)(nil), owners[1].ExclusiveBusySeconds)
		return owners[0].ExclusiveBusySeconds
	}
	assertEqual(t, "at first", new(3.0), busy(100, 200, 5000))
	assertEqual(t, "when idle", new(3.0), busy(100, 200, 6000))
	h.become(node{pods: []pod{pinned("a", "3-4"), bestEffort("b", "")}}.files().put("root/proc/stat", ""))
	assertEqual(t, "on other CPUs", new(5.0), busy(900, 300, 6100))
	assertEqual(t, "when one is not counted", (*float64)(nil), busy(900, 300))
}
