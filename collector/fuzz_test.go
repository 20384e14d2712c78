package collector_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/internal/seeded"
)

// fuzzCapture changes one of the files with some prefixes. The capture must be refused as bad input, or give balanced books that can be sent.
func fuzzCapture(f *testing.F, mutations int, whole files, prefixes ...string) {
	chosen := map[string]string{}
	for name, file := range whole {
		if file.Mode.IsRegular() && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			var compact bytes.Buffer // protojson varies its spaces.
			chosen[name] = string(file.Data)
			if json.Compact(&compact, file.Data) == nil {
				chosen[name] = compact.String()
			}
		}
	}
	seeded.FuzzFiles(f, mutations, chosen, func(t *testing.T, name, content string) {
		// An archive is quicker to read than a MapFS, which walks all its files for each that is missing.
		c, err := readArchive(archiveOf(maps.Clone(whole).put(name, content), ""))
		if err != nil && content == chosen[name] {
			t.Fatal(err)
		}
		checkCapture(t, c, err)
	})
}

func checkCapture(t *testing.T, c *collector.Collector, err error) {
	t.Helper()
	if err != nil {
		if !errors.Is(err, collector.ErrBadInput) && !errors.Is(err, collector.ErrNotCapture) || !strings.HasPrefix(err.Error(), "bug/n7.tar.gz: ") {
			t.Fatal(err)
		}
		return
	}
	s := c.Read(t.Context()).Snapshot
	if _, err := proto.Marshal(s); err != nil {
		t.Fatal(err)
	}
	checkBooks(t, s)
	for _, owner := range c.Usage().Owners {
		for _, resident := range owner.Resident {
			if resident.Bytes < 0 || resident.NUMANode < 0 {
				t.Fatalf("%s uses %+v", owner.Pod, resident)
			}
		}
	}
}

var fuzzedNode = node{gpus: fourGPUs, version: "v1.34.3", pods: []pod{withInit, trainer}}

func FuzzSysfs(f *testing.F) {
	const cpu, numa = "root/sys/devices/system/cpu/", "root/sys/devices/system/node/"
	whole := fuzzedNode.files().put(cpu+"present", "0-17").put(cpu+"isolated", "2-3").put(cpu+"cpu0/topology/physical_package_id", "0").
		put(cpu+"cpu0/cache/index3/level", "3").put(cpu+"cpu0/cache/index3/shared_cpu_map", "00ff").put(cpu+"cpu0/cache/index3/id", "0").
		put(numa+"online", "0-1").put(numa+"node0/distance", "10 21").put("root/proc/stat", "cpu 1 2\ncpu2 100 0 0 0 0 0 0\n")
	fuzzCapture(f, 100, whole, cpu+"online", cpu+"present", cpu+"isolated", cpu+"cpu0/", numa, "root/proc/stat")
}

func FuzzCgroupsV1(f *testing.F) {
	fuzzCapture(f, 80, layouts["CRI-O"].files("hybrid", idOf("a")[:32]), cgroupMount)
}

func FuzzCgroupsV2(f *testing.F) {
	fuzzCapture(f, 80, layouts["cgroupfs"].files("v2", idOf("a")[:32]), cgroupMount)
}

func FuzzCheckpoints(f *testing.F) {
	const allocated = kubeletDir + "allocated_pods_state"
	entries := fmt.Sprintf(`{"entries": {%q: {"ContainerResources": {"app": {"requests": {"cpu": "2", "memory": "1Gi"}}}}}}`, trainer.id())
	fuzzCapture(f, 150, fuzzedNode.files().without("pods.json").put(allocated, object{"data": entries}), cpuState, memState, devState, allocated)
}

func FuzzKubeletAnswers(f *testing.F) {
	whole := fuzzedNode.files().put("node.json", `{"metadata": {"name": "n1", "labels": {"a": "b"}}, "spec": {"taints": [{"key": "k"}]},
		"status": {"capacity": {"example.com/gpu": "5"}, "allocatable": {"cpu": "14"}, "conditions": [{"type": "Ready", "status": "True"}]}}`)
	pods := strings.ReplaceAll(string(whole["pods.json"].Data), `{"name":"app"}`, `{"name":"app","ports":[{"hostPort":80}],"resources":{"limits":{"cpu":"2"}}}`)
	fuzzCapture(f, 150, whole.put("pods.json", pods), listFile, offersFile, "pods.json", "node.json")
}

func FuzzRuntimeState(f *testing.F) {
	docker := idOf("docker")
	whole := machine().put(cgroupMount+"db/cpuset.cpus.effective", "12").put(cgroupMount+"docker/"+docker+"/cpuset.cpus.effective", "13").
		put("root/run/runc/db/state.json", object{"id": "db", "cgroup_paths": object{"": "/sys/fs/cgroup/db"}, "config": object{"labels": []string{"a=b"}}}).
		put("root/run/docker/runtime-runc/moby/"+docker+"/state.json", object{"id": docker}).
		put("root/var/lib/docker/containers/"+docker+"/config.v2.json", object{"Name": "/cache"})
	fuzzCapture(f, 80, whole, "root/run", "root/var/lib/docker")
}

// Pods and containers are named by the names of files.
func FuzzFileNames(f *testing.F) {
	whole := node{unmanaged: true, pods: []pod{pinned("a", "")}, without: []string{"pods.json"}}.files()
	other := pinned("b", "")
	id := idOf("b")
	examples := []string{
		"var/log/pods/ns_b_" + other.id() + "/app/0.log", "var/log/containers/a_ns_side-" + idOf(pinned("a", "").id(), "pause") + ".log",
		"sys/fs/cgroup/kubepods.slice/kubepods-pod" + other.id() + ".slice/cri-containerd-" + id + ".scope/cpuset.cpus.effective",
		"sys/devices/system/node/node2/cpulist", "sys/devices/system/node/node0/hugepages/hugepages-2048kB/nr_hugepages",
	}
	seeded.Fuzz(f, 100, examples, func(t *testing.T, name string) {
		if fs.ValidPath(name) && !strings.Contains(name, "\x00") {
			c, err := readArchive(archiveOf(maps.Clone(whole).put("root/"+name, "1"), ""))
			checkCapture(t, c, err)
		}
	})
}

func FuzzArchive(f *testing.F) {
	const cpu = "n/sys/devices/system/cpu/"
	plain := archiveOf(nil, "", member{tar.Header{Name: cpu + "online"}, "0-1"},
		member{Header: tar.Header{Typeflag: tar.TypeLink, Name: cpu + "present", Linkname: cpu + "online"}},
		member{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: cpu + "isolated", Linkname: "../cpu/online"}})
	seeded.Fuzz(f, 200, []string{string(plain), string(zipped(plain))}, func(t *testing.T, archive string) {
		c, err := readArchive([]byte(archive))
		checkCapture(t, c, err)
		c, err = readArchive(resummed([]byte(archive)))
		checkCapture(t, c, err)
	})
}

// resummed mends the checksums of an archive's headers, so that a changed one is read.
func resummed(archive []byte) []byte {
	for block := range slices.Chunk(archive, 512) {
		if len(block) == 512 && string(block[257:262]) == "ustar" {
			copy(block[148:], "        ")
			sum := 0
			for _, b := range block {
				sum += int(b)
			}
			copy(block[148:], fmt.Sprintf("%06o\x00", sum))
		}
	}
	return archive
}
