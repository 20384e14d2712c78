package collector_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const sharedData = "../../shared/data"

func needShared(t *testing.T, pattern string) []string {
	found := must(filepath.Glob(filepath.Join(sharedData, pattern)))
	if len(found) == 0 {
		t.Skip("../shared is absent")
	}
	return found
}

// tourLine is a tour's first line, an admission, or a stop at which the kubelet's state was recorded.
type tourLine struct {
	Version     string            `json:"kubelet_version"`
	Config      json.RawMessage   `json:"kubelet_config"`
	Allocatable map[string]string `json:"node_allocatable"`
	Machine     struct {
		CPUs []struct{ ID, NUMA int }
		NUMA []struct {
			ID        int
			Bytes     int64 `json:"memory_bytes"`
			HugePages map[string]int
		}
	}
	Note  string
	State map[string]json.RawMessage
}

func readTour(name string) (lines []tourLine) {
	file := must(os.Open(name))
	defer file.Close()
	for decoder := json.NewDecoder(must(gzip.NewReader(file))); decoder.More(); {
		var line tourLine
		check(decoder.Decode(&line))
		lines = append(lines, line)
	}
	return lines
}

// filesAt has only the machine and what the kubelet wrote and answered: the tours ran without cgroups.
func (head tourLine) filesAt(stop tourLine) files {
	f := files{}.put("root/sys/devices/system/cpu/online", fmt.Sprint("0-", len(head.Machine.CPUs)-1)).put(kubeletDir+"config.yaml", head.Config)
	for _, numa := range head.Machine.NUMA {
		folder := fmt.Sprint("root/sys/devices/system/node/node", numa.ID)
		var cpus cpuset.Set
		for _, cpu := range head.Machine.CPUs {
			if cpu.NUMA == numa.ID {
				cpus = cpus.Union(cpuset.Of(cpu.ID))
			}
		}
		f.put(folder+"/cpulist", cpus.String()).put(folder+"/meminfo", fmt.Sprintf("MemTotal: %d kB", numa.Bytes>>10))
		for size, pages := range numa.HugePages {
			f.put(fmt.Sprintf("%s/hugepages/hugepages-%dkB/nr_hugepages", folder, new(resource.MustParse(size)).Value()>>10), pages)
		}
	}
	for name, key := range map[string]string{
		listFile: "list", offersFile: "allocatable", cpuState: "cpu_manager_state", memState: "memory_manager_state", devState: "kubelet_internal_checkpoint",
	} {
		f.put(name, stop.State[key])
	}
	return f
}

// podsAt returns what the kubelet's /pods would say. The recordings leave out phases.
func podsAt(stop tourLine, ended []string) object {
	var pods []object
	check(json.Unmarshal(stop.State["pods"], &pods))
	for _, p := range pods {
		p["status"].(object)["phase"] = "Running"
		if slices.Contains(ended, p["metadata"].(object)["name"].(string)) {
			p["status"].(object)["phase"] = "Failed"
		}
	}
	return object{"items": pods}
}

func countDevices(s *headroomv1.NodeSnapshot) string {
	count := map[string]int{}
	for _, d := range s.Devices {
		count[lastWord(d.State)]++
	}
	return strings.TrimSuffix(strings.TrimPrefix(fmt.Sprint(count), "map["), "]")
}

// Each tour is the same script on another kubelet: p001 to p005 stay until all
// are deleted, p007 finishes at once, and p006 and p008 are rejected. Some
// kubelets also rejected p005 when they restarted before its plugin did.
func TestKubeletTours(t *testing.T) {
	const five = "p001 p002 p003 p004 p005"
	type truth struct{ pods, exclusive, memory0, devices string }
	settled := truth{five, "1-5,17-21", "reserved=1124Mi exclusive=4096Mi shared=22428Mi", "exclusive:8 free:9"}
	truths := map[string]truth{
		"idle":                          {"", "", "reserved=1124Mi shared=26524Mi", "free:17"},
		"22s after init container exit": settled,
		"one allocated and one free GPU unhealthy":   {five, settled.exclusive, settled.memory0, "exclusive:7 free:8 unhealthy:2"},
		"pod just Succeeded":                         settled,
		"22s after Succeeded":                        settled,
		"second container rejected, pod not deleted": settled,
		"300 List calls in a row":                    settled,
		"3s later, plugins still not registered":     {five, settled.exclusive, settled.memory0, "exclusive:8 unknown:9"},
		"plugins registered again":                   settled,
		"all pods deleted":                           {"", "", "reserved=1124Mi shared=26524Mi", "free:17"},
		"memory spanning two NUMA nodes":             {"p009", "1,17", "reserved=1124Mi exclusive=26524Mi", "free:17"},
	}
	withoutP005 := map[string]truth{
		"3s later, plugins still not registered": {"p001 p002 p003 p004", "1,17", "reserved=1124Mi exclusive=2048Mi shared=24476Mi", "exclusive:5 unknown:12"},
		"plugins registered again":               {"p001 p002 p003 p004", "1,17", "reserved=1124Mi exclusive=2048Mi shared=24476Mi", "exclusive:5 free:12"},
	}
	for _, name := range needShared(t, "kubelet-tours/*.gz") {
		t.Run(filepath.Base(name), func(t *testing.T) {
			lines := readTour(name)
			head := lines[0]
			managed := !strings.Contains(name, "managers-off")
			stops := slices.DeleteFunc(lines, func(line tourLine) bool { return line.Note == "" })
			h := startHost(t, head.filesAt(stops[0]))
			services := startServices(t, h)
			informed := h.open(services)
			bare := h.open(collector.Options{})
			for _, stop := range stops {
				want, stable := truths[stop.Note]
				ended := []string{"p007"}
				if other, afterRestart := withoutP005[stop.Note]; afterRestart && !strings.Contains(string(stop.State["list"]), "example.com/nic") {
					want = other
					ended = append(ended, "p005")
				}
				h.become(head.filesAt(stop).put("pods.json", podsAt(stop, ended)).put("node.json", object{
					"metadata": object{"name": "n1"}, "status": object{"nodeInfo": object{"kubeletVersion": strings.TrimPrefix(head.Version, "Kubernetes ")}},
				}))
				if !stable {
					h.listen()
					want = settled
				}
				if !managed {
					want.exclusive = ""
					want.memory0 = "shared=27648Mi"
				}
				s := expect(t, informed, stop.Note, account{"pods": want.pods})
				if stable {
					assertEqual(t, stop.Note, []string{want.exclusive, want.memory0, want.devices}, []string{s.Cpus.Exclusive, summarize(s)["memory0"], countDevices(s)})
				} else if s.Kubelet.PodsKnown || s.Cpus.Exclusive != want.exclusive {
					t.Errorf("%s: CPUs are %s, and pods known is %v", stop.Note, states(s.Cpus), s.Kubelet.PodsKnown)
				}
				if stop.Note == "idle" {
					assertEqual(t, "computed allocatable", head.Allocatable, s.Kubelet.Allocatable)
				}
				assertNothingHeldLooksFree(t, stop.Note+", with only the socket and state files", s, expect(t, bare, stop.Note, account{}))
				h.age()
			}
		})
	}
}

func assertNothingHeldLooksFree(t *testing.T, when string, truth, got *headroomv1.NodeSnapshot) {
	t.Helper()
	if cpuset.MustParse(got.Cpus.Shared).Overlap(cpuset.MustParse(truth.Cpus.Exclusive)) > 0 {
		t.Errorf("%s: CPUs are %s, but %s are held", when, states(got.Cpus), truth.Cpus.Exclusive)
	}
	for i, memory := range got.Memory {
		if truth.Memory[i].UnknownBytes == 0 && memory.SharedBytes > truth.Memory[i].SharedBytes {
			t.Errorf("%s: memory is %v, not %v", when, memory, truth.Memory[i])
		}
	}
	states := summarize(truth)
	for _, device := range got.Devices {
		if lastWord(device.State) == "free" && !strings.HasPrefix(states[device.Id], "free") {
			t.Errorf("%s: %s is free, not %s", when, device.Id, states[device.Id])
		}
	}
}
