//go:build bench

package bench

import (
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/headroom/headroom/internal/cpuset"
)

const cgroupMount = "sys/fs/cgroup"

// Listing a cgroup and reading its statistics cost what their sizes do, so
// both have the kernel's entries.
var (
	otherCgroupFiles = strings.Fields(`cgroup.freeze cgroup.kill cgroup.max.depth cgroup.max.descendants cgroup.pressure cgroup.stat
		cgroup.subtree_control cgroup.threads cgroup.type cpu.idle cpu.max.burst cpu.uclamp.max cpu.uclamp.min cpu.weight.nice
		cpuset.cpus.partition hugetlb.1GB.current hugetlb.1GB.events hugetlb.1GB.events.local hugetlb.1GB.max hugetlb.1GB.numa_stat
		hugetlb.1GB.rsvd.current hugetlb.1GB.rsvd.max hugetlb.2MB.current hugetlb.2MB.events hugetlb.2MB.events.local hugetlb.2MB.max
		hugetlb.2MB.numa_stat hugetlb.2MB.rsvd.current hugetlb.2MB.rsvd.max io.max io.pressure io.stat io.weight memory.current
		memory.events memory.events.local memory.high memory.low memory.min memory.oom.group memory.peak memory.pressure memory.reclaim
		memory.stat memory.swap.current memory.swap.events memory.swap.high memory.swap.max memory.zswap.current memory.zswap.max
		pids.current pids.events pids.max`)
	numaStatRows = strings.Fields(`anon file kernel_stack pagetables sec_pagetables shmem file_mapped file_dirty file_writeback swapcached
		anon_thp file_thp shmem_thp inactive_anon active_anon inactive_file active_file unevictable slab_reclaimable slab_unreclaimable
		workingset_refault_anon workingset_refault_file workingset_activate_anon workingset_activate_file workingset_restore_anon
		workingset_restore_file workingset_nodereclaim`)
)

type cgroup struct {
	// cpus is empty when the cgroup is not pinned.
	cpus               cpuset.Set
	millis, limitBytes int
	hasProcesses       bool
}

// makeCgroup makes it appear with all its files at once, as the kernel does.
func (tr tree) makeCgroup(name string, c cgroup) {
	effective := c.cpus
	if effective.IsEmpty() {
		effective = threadsOf(0, coreCount)
	}
	var numaStat []string
	for _, row := range numaStatRows {
		numaStat = append(numaStat, fmt.Sprintf("%s N0=%d N1=%d", row, 4096*tr.random.IntN(1e6), 4096*tr.random.IntN(1e6)))
	}
	files := map[string]any{
		"cgroup.controllers": "cpuset cpu io memory hugetlb pids", "cgroup.events": "populated 1\nfrozen 0",
		"cpuset.cpus": c.cpus, "cpuset.cpus.effective": effective, "cpuset.mems": "", "cpuset.mems.effective": "0-1",
		"cpu.weight": 1 + (max(c.millis*1024/1000, 2)-2)*9999/262142, "cpu.max": "max 100000", "memory.max": "max",
		"cpu.stat": fmt.Sprintf("usage_usec %d\nuser_usec 88943\nsystem_usec 350543\nnr_periods 13\nnr_throttled 4\nthrottled_usec %d\nnr_bursts 0\nburst_usec 0",
			tr.random.Int64N(1e12), tr.random.Int64N(1e9)),
		"cpu.pressure":     fmt.Sprintf("some avg10=0.00 avg60=0.09 avg300=0.04 total=%d\nfull avg10=0.00 avg60=0.09 avg300=0.04 total=199047", tr.random.Int64N(1e9)),
		"memory.numa_stat": strings.Join(numaStat, "\n"),
		"cgroup.procs":     "",
	}
	if c.hasProcesses {
		files["cgroup.procs"] = 1513
	}
	if c.limitBytes > 0 {
		files["memory.max"] = c.limitBytes
		files["cpu.max"] = fmt.Sprint(c.millis*100, " 100000")
	}
	for _, file := range otherCgroupFiles {
		files[file] = 0
	}
	tr.write("unmounted", files)
	tr.must(os.Rename(tr.path("unmounted"), tr.path(path.Join(cgroupMount, name))))
}

func (tr tree) removeCgroup(name string) {
	tr.must(os.Rename(tr.path(path.Join(cgroupMount, name)), tr.path("removed")))
	tr.must(os.RemoveAll(tr.path("removed")))
}

// pin overwrites in place: a cgroup's file is never replaced, and never empty.
func (tr tree) pin(name string, cpus cpuset.Set) {
	for _, file := range []string{"cpuset.cpus", "cpuset.cpus.effective"} {
		f, err := os.OpenFile(tr.path(path.Join(cgroupMount, name, file)), os.O_WRONLY, 0)
		tr.must(err)
		_, err = fmt.Fprintf(f, "%-63s\n", cpus)
		tr.must(err)
		tr.must(f.Close())
	}
}

func (tr tree) makeSystemCgroups() {
	for _, name := range []string{
		"", "init.scope", "system.slice", "user.slice",
		"kubepods.slice", "kubepods.slice/kubepods-burstable.slice", "kubepods.slice/kubepods-besteffort.slice",
	} {
		tr.makeCgroup(name, cgroup{})
	}
	for i := range 40 {
		tr.makeCgroup(fmt.Sprintf("system.slice/daemon%d.service", i), cgroup{hasProcesses: true})
	}
}
