package sysfs

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// files are below sys/devices/system unless they start with a slash.
type files map[string]string

func (f files) root() fstest.MapFS {
	root := fstest.MapFS{}
	for name, content := range f {
		name, absolute := strings.CutPrefix(name, "/")
		if !absolute {
			name = "sys/devices/system/" + name
		}
		root[name] = &fstest.MapFile{Data: []byte(content + "\n")}
	}
	return root
}

func TestRead(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"core ids repeat across sockets": {
			files{
				"cpu/online":                "0-3",
				"cpu/cpu0/topology/core_id": "0", "cpu/cpu0/topology/physical_package_id": "0", "cpu/cpu0/topology/thread_siblings_list": "0,2",
				"cpu/cpu1/topology/core_id": "0", "cpu/cpu1/topology/physical_package_id": "1", "cpu/cpu1/topology/thread_siblings_list": "1,3",
				"cpu/cpu0/cache/index3/level": "3", "cpu/cpu0/cache/index3/id": "4", "cpu/cpu0/cache/index3/shared_cpu_list": "0,2",
				"cpu/cpu1/cache/index2/level": "3", "cpu/cpu1/cache/index2/id": "9", "cpu/cpu1/cache/index2/shared_cpu_list": "1,3",
				"/proc/meminfo": "MemTotal: 4 kB", // Two sockets without NUMA nodes are not said to be one.
			},
			`online_cpus: "0-3" cores: ["0,2", "1,3"] sockets: [{cpus: "0,2"}, {id: 1 cpus: "1,3"}] l3_groups: [{id: 4 cpus: "0,2"}, {id: 9 cpus: "1,3"}]`,
		},
		"offline, isolated and merely possible CPUs": {
			files{
				"cpu/online": "0,2", "cpu/present": "0-2", "cpu/offline": "1,3-63", "cpu/isolated": "1-2", "cpu/nohz_full": "  (null)",
				"cpu/cpu0/topology/thread_siblings_list": "0-1", "node/node0/cpulist": "0-2",
			},
			`online_cpus: "0,2" offline_cpus: "1" isolated_cpus: "2" cores: ["0", "2"] numa_nodes: {cpus: "0,2"}`,
		},
		"sparse NUMA nodes, without CPUs or memory, and a CPU in none": {
			files{
				"cpu/online": "0-1", "node/online": "0,8,250",
				"node/node0/cpulist": "0", "node/node0/meminfo": "Node 0 MemTotal: 0 kB", "node/node0/distance": "10 40 80",
				"node/node250/cpulist": "", "node/node250/meminfo": "Node 250 MemTotal:  4096 kB", "node/node250/distance": "80 80 10",
				"node/node250/hugepages/hugepages-2048kB/nr_hugepages": "1", "node/node250/hugepages/hugepages-2048kB/free_hugepages": "0",
				"node/node8/distance": "40 10",
			},
			`online_cpus: "0-1" cores: ["0", "1"] numa_nodes: [{cpus: "0" distances: [10, 40, 80]}, {id: 8},
				{id: 250 memory_bytes: 4194304 distances: [80, 80, 10] huge_pages: {page_bytes: 2097152 pages: 1}}]`,
		},
		"masks where an old kernel has no lists": {
			files{
				"cpu/cpu0/topology/thread_siblings": "00000001,00000001", "cpu/cpu32/topology/thread_siblings": "00000001,00000001", "cpu/cpu5/online": "0",
				"cpu/cpu0/cache/index3/level": "3", "cpu/cpu0/cache/index3/shared_cpu_map": "1,00000021", "node/node0/cpumap": "1,00000021",
			},
			`online_cpus: "0,32" offline_cpus: "5" cores: "0,32" l3_groups: {cpus: "0,32"} numa_nodes: {cpus: "0,32"}`,
		},
		"a kernel without NUMA": {
			files{"cpu/online": "0", "cpu/cpu0/topology/physical_package_id": "-1", "/proc/meminfo": "MemTotal: 4 kB"},
			`online_cpus: "0" cores: "0" numa_nodes: {cpus: "0" memory_bytes: 4096 distances: 10}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := &headroomv1.Machine{}
			if err := prototext.Unmarshal([]byte(c.want), want); err != nil {
				t.Fatal(err)
			}
			got, err := new(Reader).Read(c.files.root())
			if diff := cmp.Diff(want, got, protocmp.Transform()); err != nil || diff != "" {
				t.Errorf("error %v, -want +got:\n%s", err, diff)
			}
		})
	}
}

func TestLongInterleavedListIsReadWhole(t *testing.T) {
	var even []string
	for cpu := 0; cpu < 256; cpu += 2 {
		even = append(even, fmt.Sprint(cpu))
	}
	list := strings.Join(even, ",")
	got, err := new(Reader).Read(files{"cpu/online": "0-255", "node/node0/cpulist": list}.root())
	if err != nil || got.NumaNodes[0].Cpus != list {
		t.Errorf("got %v, %v", got.GetNumaNodes(), err)
	}
}

func TestCPUThatComesOnline(t *testing.T) {
	var reader Reader
	for _, online := range []string{"0", "0-1"} {
		got, err := reader.Read(files{"cpu/online": online, "cpu/cpu0/topology/thread_siblings_list": online}.root())
		if err != nil || !cmp.Equal(got.Cores, []string{online}) {
			t.Errorf("with CPUs %s online the cores are %v, %v", online, got.GetCores(), err)
		}
	}
}
