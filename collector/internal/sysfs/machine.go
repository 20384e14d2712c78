// Package sysfs reads a machine's CPUs, caches and NUMA nodes.
package sysfs

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const cpuDir = "sys/devices/system/cpu"

// Reader reads a machine. It reads the files of each CPU again only when the
// online CPUs change. The zero value is ready.
type Reader struct {
	online cpuset.Set
	layout *layout
}

type layout struct {
	sockets, l3Groups []*headroomv1.CpuGroup
	cores             []string
}

// Read describes the machine whose "/" is root.
func (r *Reader) Read(root fs.FS) (*headroomv1.Machine, error) {
	online, offline, err := readOnline(root)
	if err != nil {
		return nil, err
	}
	if err := source.CheckLimit(online.Len(), source.MaxCPUs, "CPUs"); err != nil {
		return nil, err
	}
	if r.layout == nil || !r.online.Equal(online) {
		r.layout, err = readLayout(root, online)
		if err != nil {
			return nil, err
		}
		r.online = online
	}
	isolated, errIsolated := readSet(root, cpuDir, "isolated")
	tickless, errTickless := readSet(root, cpuDir, "nohz_full")
	nodes, errNodes := readNUMANodes(root, online, len(r.layout.sockets))
	if err := errors.Join(errIsolated, errTickless, errNodes); err != nil {
		return nil, err
	}
	return &headroomv1.Machine{
		OnlineCpus:   online.String(),
		OfflineCpus:  offline.String(),
		IsolatedCpus: isolated.Intersect(online).String(),
		TicklessCpus: tickless.Intersect(online).String(),
		NumaNodes:    nodes,
		Sockets:      r.layout.sockets,
		L3Groups:     r.layout.l3Groups,
		Cores:        r.layout.cores,
	}, nil
}

// readOnline leaves out of offline the CPUs that are merely possible: empty
// hot-plug slots, which cpu/offline lists too.
func readOnline(root fs.FS) (online, offline cpuset.Set, err error) {
	online, errOnline := readSet(root, cpuDir, "online")
	present, errPresent := readSet(root, cpuDir, "present")
	if err := errors.Join(errOnline, errPresent); err != nil {
		return online, offline, err
	}
	if online.IsEmpty() || present.IsEmpty() {
		present, err = numberedEntries(root, cpuDir, "cpu")
		if err != nil {
			return online, offline, err
		}
	}
	if online.IsEmpty() {
		for cpu := range present.All() {
			state, _ := readText(root, cpuFolder(cpu)+"/online") // Only CPUs that can go offline have this file.
			_, errTopology := fs.Stat(root, cpuFolder(cpu)+"/topology")
			alwaysOnline := state == "" && errTopology == nil
			if state == "1" || alwaysOnline {
				online = online.Union(cpuset.Of(cpu))
			}
		}
	}
	if online.IsEmpty() {
		return online, offline, fmt.Errorf("%s names no online CPU", cpuDir)
	}
	return online, present.Minus(online), nil
}

func readLayout(root fs.FS, online cpuset.Set) (*layout, error) {
	var found layout
	var inCore, inL3 cpuset.Set
	sockets := map[int]cpuset.Set{}
	for cpu := range online.All() {
		self := cpuset.Of(cpu)
		topology := cpuFolder(cpu) + "/topology"
		if !inCore.Has(cpu) {
			// core_id repeats across sockets, so the siblings identify a core.
			core, err := readSet(root, topology, "thread_siblings_list", "core_cpus_list", "thread_siblings", "core_cpus")
			if err != nil {
				return nil, err
			}
			core = core.Intersect(online).Minus(inCore).Union(self)
			inCore = inCore.Union(core)
			found.cores = append(found.cores, core.String())
			socket, err := readID(root, topology+"/physical_package_id")
			if err != nil {
				return nil, err
			}
			if socket >= 0 {
				sockets[socket] = sockets[socket].Union(core)
			}
		}
		if !inL3.Has(cpu) {
			id, sharers, err := readL3(root, cpu)
			if err != nil {
				return nil, err
			}
			sharers = sharers.Intersect(online).Minus(inL3)
			if !sharers.IsEmpty() {
				inL3 = inL3.Union(sharers)
				found.l3Groups = append(found.l3Groups, &headroomv1.CpuGroup{Id: int32(id), Cpus: sharers.String()})
			}
		}
	}
	for id, cpus := range sockets {
		found.sockets = append(found.sockets, &headroomv1.CpuGroup{Id: int32(id), Cpus: cpus.String()})
	}
	slices.SortFunc(found.sockets, func(a, b *headroomv1.CpuGroup) int { return int(a.Id - b.Id) })
	numberIfUnnamed(found.l3Groups)
	return &found, nil
}

func readL3(root fs.FS, cpu int) (id int, sharers cpuset.Set, err error) {
	for _, index := range []int{3, 2, 4, 1, 0} { // The likeliest index comes first.
		cache := fmt.Sprintf("%s/cache/index%d", cpuFolder(cpu), index)
		if level, _ := readText(root, cache+"/level"); level == "3" {
			id, errID := readID(root, cache+"/id")
			sharers, errSharers := readSet(root, cache, "shared_cpu_list", "shared_cpu_map")
			return id, sharers, errors.Join(errID, errSharers)
		}
	}
	return -1, cpuset.Set{}, nil
}

// numberIfUnnamed numbers groups in order, unless the firmware gave each an id of its own.
func numberIfUnnamed(groups []*headroomv1.CpuGroup) {
	ids := map[int32]bool{}
	for _, group := range groups {
		ids[group.Id] = true
	}
	if ids[-1] || len(ids) < len(groups) {
		for i, group := range groups {
			group.Id = int32(i)
		}
	}
}

func cpuFolder(cpu int) string { return cpuDir + "/cpu" + strconv.Itoa(cpu) }

// readText returns "" for a file that is missing.
func readText(root fs.FS, name string) (string, error) {
	data, err := fs.ReadFile(root, name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.Trim(string(data), " \t\r\n\x00"), err
}

// readID returns -1 for an id that is missing, as Linux does for one that is unknown.
func readID(root fs.FS, name string) (int, error) {
	text, err := readText(root, name)
	if err != nil || text == "" {
		return -1, err
	}
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return -1, fmt.Errorf("%s: %.40q is not a number", name, text)
	}
	return max(-1, int(int32(id))), nil
}

// readSet reads the first of the files that has content, as a list or a mask.
func readSet(root fs.FS, folder string, files ...string) (cpuset.Set, error) {
	for _, file := range files {
		text, err := readText(root, folder+"/"+file)
		if err != nil {
			return cpuset.Set{}, err
		}
		if text == "" || text == "(null)" {
			continue
		}
		parse := cpuset.Parse
		if strings.HasSuffix(file, "map") || file == "thread_siblings" || file == "core_cpus" {
			parse = cpuset.ParseMask
		}
		set, err := parse(text)
		if err != nil {
			return set, fmt.Errorf("%s/%s: %w", folder, file, err)
		}
		return set, nil
	}
	return cpuset.Set{}, nil
}

// numberedEntries returns the N of each entry of folder that is named prefix and N.
func numberedEntries(root fs.FS, folder, prefix string) (cpuset.Set, error) {
	entries, err := fs.ReadDir(root, folder)
	var ids []int
	for _, entry := range entries {
		digits, found := strings.CutPrefix(entry.Name(), prefix)
		if id, err := strconv.ParseUint(digits, 10, 31); found && err == nil {
			if id > cpuset.MaxID {
				return cpuset.Set{}, fmt.Errorf("%s/%s: the id is %w of %d", folder, entry.Name(), source.ErrLimit, cpuset.MaxID)
			}
			ids = append(ids, int(id))
		}
	}
	return cpuset.Of(ids...), err
}
