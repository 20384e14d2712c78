package cgroups

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
)

// ReadFunc reads a file below the host's root. The returned bytes are valid until the next call.
type ReadFunc func(name string) ([]byte, error)

// Usage is what a container has used. A counter that the host does not have is nil.
type Usage struct {
	CPUSeconds, ThrottledSeconds, PressureSeconds *float64
	// Resident is in order of NUMA node.
	Resident []Resident
}

// Resident is memory in use on one NUMA node.
type Resident struct {
	NUMANode int
	Bytes    int64
}

// Usage reads the container's counters. pageBytes is the page size, in which cgroup v1 counts memory per NUMA node.
func (c *Container) Usage(read ReadFunc, pageBytes int64) Usage {
	file := func(controller, name string) []byte {
		if controller != "" {
			name = Mount + "/" + controller + "/" + cmp.Or(c.controllerPaths[controller], c.Path) + "/" + name
		} else {
			name = Mount + "/" + c.Path + "/" + name
		}
		data, _ := read(name) // The container may have ended, or its cgroup may lack the controller.
		return data
	}
	var usage Usage
	if c.v2 {
		stat := file("", "cpu.stat")
		usage.CPUSeconds = seconds(lineAfter(stat, "usage_usec "), 1e6)
		usage.ThrottledSeconds = seconds(lineAfter(stat, "throttled_usec "), 1e6)
		usage.PressureSeconds = pressure(file("", "cpu.pressure"))
		stat = file("", "memory.numa_stat")
		usage.Resident = addResident(nil, lineAfter(stat, "anon "), 1)
		usage.Resident = addResident(usage.Resident, lineAfter(stat, "file "), 1)
		return usage
	}
	usage.CPUSeconds = seconds(file("cpuacct", "cpuacct.usage"), 1e9)
	usage.ThrottledSeconds = seconds(lineAfter(file("cpu", "cpu.stat"), "throttled_time "), 1e9)
	usage.PressureSeconds = pressure(file("unified", "cpu.pressure"))
	usage.Resident = addResident(nil, lineAfter(file("memory", "memory.numa_stat"), "hierarchical_total="), pageBytes)
	return usage
}

func lineAfter(data []byte, prefix string) []byte {
	for line := range bytes.Lines(data) {
		if rest, ok := bytes.CutPrefix(line, []byte(prefix)); ok {
			return rest
		}
	}
	return nil
}

func seconds(text []byte, perSecond float64) *float64 {
	if len(text) == 0 {
		return nil
	}
	count, err := strconv.ParseUint(string(bytes.TrimSpace(text)), 10, 64)
	if err != nil {
		return nil
	}
	return new(float64(count) / perSecond)
}

func pressure(data []byte) *float64 {
	_, total, _ := bytes.Cut(lineAfter(data, "some "), []byte("total="))
	return seconds(total, 1e6)
}

// addResident adds a line such as "N0=12 N1=0".
func addResident(resident []Resident, line []byte, unit int64) []Resident {
	for field := range bytes.FieldsSeq(line) {
		field, isNode := bytes.CutPrefix(field, []byte("N"))
		key, value, _ := bytes.Cut(field, []byte("="))
		if !isNode {
			continue
		}
		node, errNode := strconv.Atoi(string(key))
		amount, errAmount := strconv.ParseInt(string(value), 10, 64)
		if errNode != nil || errAmount != nil {
			continue
		}
		at, found := slices.BinarySearchFunc(resident, node, func(r Resident, node int) int { return r.NUMANode - node })
		if !found {
			resident = slices.Insert(resident, at, Resident{NUMANode: node})
		}
		resident[at].Bytes += amount * unit
	}
	return resident
}
