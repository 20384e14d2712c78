package collector_test

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/internal/cpuset"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// checkBooks holds what is true of every snapshot: the states sum to capacity, and nothing is counted twice.
func checkBooks(t rapid.TB, s *headroomv1.NodeSnapshot) {
	t.Helper()
	splits := func(what, whole string, parts ...string) {
		t.Helper()
		var all cpuset.Set
		for _, part := range parts {
			if all.Overlap(cpuset.MustParse(part)) > 0 {
				t.Errorf("%s: %q overlap", what, parts)
			}
			all = all.Union(cpuset.MustParse(part))
		}
		if all.String() != whole {
			t.Errorf("%s: %q do not make %q", what, parts, whole)
		}
	}
	splits("CPU states", s.Machine.OnlineCpus, s.Cpus.Reserved, s.Cpus.Exclusive, s.Cpus.Pooled, s.Cpus.Shared, s.Cpus.Unknown)
	var exclusive, pooled []string
	containers := slices.Clone(s.Containers)
	for _, p := range s.Pods {
		exclusive = append(exclusive, p.ExclusiveCpus)
		containers = append(containers, p.Containers...)
	}
	owners := map[[2]string]int{}
	for _, c := range containers {
		exclusive = append(exclusive, c.Cpus.Exclusive)
		for _, d := range c.Devices {
			if d.Claim == "" {
				owners[[2]string{d.Resource, d.Id}]++
			}
		}
	}
	for _, pool := range s.CpuPools {
		pooled = append(pooled, pool.Cpus)
	}
	splits("owners' CPUs", s.Cpus.Exclusive, exclusive...)
	splits("pools", s.Cpus.Pooled, pooled...)

	total := map[int32]int64{}
	for _, m := range s.Memory {
		total[m.NumaNode] += m.TotalBytes
		if m.ReservedBytes+m.ExclusiveBytes+m.SharedBytes+m.UnknownBytes != m.TotalBytes || min(m.ReservedBytes, m.ExclusiveBytes, m.SharedBytes, m.UnknownBytes) < 0 {
			t.Errorf("memory does not add up: %v", m)
		}
	}
	for _, numa := range s.Machine.NumaNodes {
		if total[numa.Id] != numa.MemoryBytes {
			t.Errorf("NUMA node %d has %d bytes, and its accounts %d", numa.Id, numa.MemoryBytes, total[numa.Id])
		}
	}

	seen := map[string]bool{}
	once := func(key ...string) {
		if seen[fmt.Sprint(key)] {
			t.Errorf("%v is there twice", key)
		}
		seen[fmt.Sprint(key)] = true
	}
	for _, d := range s.Devices {
		once("device", d.Resource, d.Pool, d.Id)
		for _, slot := range d.Slots {
			once("slot", d.Resource, slot.Id)
			key := [2]string{d.Resource, slot.Id}
			held := slot.State == headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE
			if owners[key] > 1 || slot.State != headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY && held != (owners[key] == 1) {
				t.Errorf("slot %v is %v with %d owners", key, slot.State, owners[key])
			}
			delete(owners, key)
		}
	}
	if len(owners) > 0 {
		t.Errorf("held slots %v are of no device", owners)
	}
}

var anySlot = []string{"gpu0", "gpu1", "gpu2::0", "gpu2::1", "gpu3::0", "gpu3::1"}

func drawMissing(t *rapid.T) []string {
	sources := []string{"pods.json", "root/var/log", "root/sys/fs", cpuState, memState, devState, listFile, offersFile, kubeletDir + "config.yaml"}
	return rapid.SliceOfNDistinct(rapid.SampledFrom(sources), 0, 5, rapid.ID).Draw(t, "missing")
}

// The sources here contradict each other freely.
func TestBooksBalanceWhateverTheSourcesSay(t *testing.T) {
	span := rapid.Custom(func(t *rapid.T) string {
		if rapid.Bool().Draw(t, "none") {
			return ""
		}
		first := rapid.IntRange(0, 17).Draw(t, "first")
		return fmt.Sprintf("%d-%d", first, first+rapid.IntRange(0, 4).Draw(t, "more"))
	})
	slots := rapid.SliceOfNDistinct(rapid.SampledFrom(anySlot), 0, 4, rapid.ID)
	seeded.Check(t, func(r *rapid.T) {
		n := node{unmanaged: rapid.Bool().Draw(r, "unmanaged"), strict: rapid.Bool().Draw(r, "strict"), gpus: slots.Draw(r, "healthy"), without: drawMissing(r)}
		for i := range rapid.IntRange(0, 6).Draw(r, "pods") {
			fate := rapid.IntRange(0, 7).Draw(r, "fate")
			p := pod{
				name: rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(r, "name"), uid: fmt.Sprint("uid", i), cpus: span.Draw(r, "pod CPUs"),
				qos:   rapid.SampledFrom([]string{"", "Burstable", "BestEffort"}).Draw(r, "QoS"),
				phase: rapid.SampledFrom([]string{"", "Pending", "Failed"}).Draw(r, "phase"), gone: fate == 7, unlisted: fate == 6, stopped: fate == 5,
			}
			for j := range rapid.IntRange(1, 3).Draw(r, "containers") {
				p.containers = append(p.containers, container{
					name: fmt.Sprint("c", j), init: rapid.Bool().Draw(r, "init"), cpus: span.Draw(r, "CPUs"), enforced: span.Draw(r, "enforced"), gpus: slots.Draw(r, "held"),
					memory: rapid.SampledFrom([][]block{nil, on(gi, 0), on(9*gi, 1), on(5*gi, 0, 1)}).Draw(r, "memory"),
				})
			}
			n.pods = append(n.pods, p)
		}
		c := n.files().open(t)
		first := c.Read(t.Context()).Snapshot
		checkBooks(r, first)
		if second := c.Read(t.Context()).Snapshot; !proto.Equal(first, second) {
			r.Errorf("a first reading gave\n%v\nand a second\n%v", first, second)
		}
	})
}

// The node here is one that a kubelet could have made, so the truth is known.
func TestMissingSourcesNeverFreeWhatIsHeld(t *testing.T) {
	seeded.Check(t, func(r *rapid.T) {
		n := node{gpus: anySlot}
		freeCPUs := cpuset.MustParse("2-15")
		freeSlots := slices.Clone(anySlot)
		var heldCPUs cpuset.Set
		var heldSlots []string
		var heldBytes int64
		for i := range rapid.IntRange(0, 5).Draw(r, "pods") {
			p := pod{name: fmt.Sprint("p", i), gone: rapid.IntRange(0, 3).Draw(r, "fate") == 3}
			for _, name := range rapid.SampledFrom([][]string{{"app"}, {"setup", "app"}}).Draw(r, "containers") {
				cpus := freeCPUs.Lowest(rapid.IntRange(0, 2).Draw(r, "CPUs"))
				count := rapid.IntRange(0, min(1, len(freeSlots))).Draw(r, "slots")
				c := container{name: name, init: name == "setup", cpus: cpus.String(), gpus: freeSlots[:count]}
				if !c.init {
					c.memory = on(gi, 1)
				}
				freeCPUs = freeCPUs.Minus(cpus)
				freeSlots = freeSlots[count:]
				p.containers = append(p.containers, c)
				if !p.gone {
					heldCPUs = heldCPUs.Union(cpus)
					heldSlots = append(heldSlots, c.gpus...)
					heldBytes += gi * int64(len(c.memory))
				}
			}
			n.pods = append(n.pods, p)
		}
		n.without = drawMissing(r)
		s := n.files().read(t)
		if s.Kubelet == nil {
			return
		}
		checkBooks(r, s)
		grantable := cpuset.MustParse("2-15").Minus(heldCPUs)
		if !cpuset.MustParse(s.Cpus.Shared).Within(grantable) || !cpuset.MustParse(s.Cpus.Exclusive).Within(heldCPUs) {
			r.Errorf("CPUs are %s, but live pods hold %s", states(s.Cpus), heldCPUs)
		}
		if got := s.Kubelet.GrantableCpus; got != nil && *got != grantable.String() || got == nil && len(n.without) == 0 {
			r.Errorf("grantable CPUs are %s, want %s", known(got), grantable)
		}
		if m := s.Memory[1]; m.ExclusiveBytes > heldBytes || m.UnknownBytes == 0 && m.ExclusiveBytes != heldBytes {
			r.Errorf("memory is %v, but live pods hold %d", m, heldBytes)
		}
		for _, d := range s.Devices {
			for _, slot := range d.Slots {
				if state, held := lastWord(slot.State), slices.Contains(heldSlots, slot.Id); state != "unknown" && (state == "exclusive") != held {
					r.Errorf("slot %s is %s, but live pods hold %v", slot.Id, state, heldSlots)
				}
			}
		}
	})
}
