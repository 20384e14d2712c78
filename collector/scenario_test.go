package collector_test

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	gocmp "github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/testing/protocmp"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	gi         = int64(1 << 30)
	gpu        = "example.com/gpu"
	kubeletDir = "root/var/lib/kubelet/"
	cpuState   = kubeletDir + "cpu_manager_state"
	memState   = kubeletDir + "memory_manager_state"
	devState   = kubeletDir + "device-plugins/kubelet_internal_checkpoint"
	listFile   = "podresources-list.json"
	offersFile = "podresources-allocatable.json"
)

type object = map[string]any

// node is a Kubernetes node with two NUMA nodes of 8 GiB and 8 CPUs, two threads
// to a core. Unless unmanaged, CPUs 0-1 and 1 GiB of NUMA node 0 are reserved.
type node struct {
	unmanaged bool
	strict    bool
	version   string   // Without one there is no Node object.
	gpus      []string // Healthy ones. Ids with a digit below 2 are on NUMA node 0.
	pods      []pod
	without   []string // Prefixes of files to leave out.
}

// pod is running and Guaranteed unless it says otherwise.
type pod struct {
	name, uid, qos, phase string
	cpus                  string // Granted to the whole pod.
	memory                []block
	containers            []container
	// A gone pod has left only its log folder and its entries in the state files.
	gone, unlisted, stopped bool
}

type container struct {
	name     string // "app" when empty.
	cpus     string
	enforced string // What the kubelet would set when empty.
	memory   []block
	gpus     []string
	claims   []*api.DynamicResource
	init     bool // An init container, finished unless the pod is Pending.
}

type block struct {
	bytes int64
	nodes []int64
}

func pinned(name, cpus string) pod { return pod{name: name, containers: []container{{cpus: cpus}}} }

func bestEffort(name, enforced string) pod {
	return pod{name: name, qos: "BestEffort", containers: []container{{enforced: enforced}}}
}

func on(bytes int64, nodes ...int64) []block { return []block{{bytes, nodes}} }

func idOf(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "/"))))
}

func (p pod) id() string { return cmp.Or(p.uid, idOf(p.name)[:32]) }

func (p pod) cgroup() string {
	level := map[string]string{"Burstable": "burstable/", "BestEffort": "besteffort/"}[p.qos]
	return "root/sys/fs/cgroup/kubepods/" + level + "pod" + p.id() + "/"
}

func (p pod) leaf(container string) string { return p.cgroup() + idOf(p.id(), container) + "/" }

type files fstest.MapFS

func (f files) put(name string, content any) files {
	data, isText := content.(string)
	if !isText {
		encoded, err := json.Marshal(content)
		if err != nil {
			panic(err)
		}
		data = string(encoded)
	}
	f[name] = &fstest.MapFile{Data: []byte(data), Mode: 0o644}
	return f
}

func (f files) mkdir(name string) { f[name] = &fstest.MapFile{Mode: fs.ModeDir | 0o755} }

func (f files) without(prefixes ...string) files {
	for _, prefix := range prefixes {
		maps.DeleteFunc(f, func(name string, _ *fstest.MapFile) bool { return strings.HasPrefix(name, prefix) })
	}
	return f
}

func machine() files {
	const system = "root/sys/devices/system/"
	f := files{}.put(system+"cpu/online", "0-15\n")
	for cpu := range 16 {
		f.put(fmt.Sprintf("%scpu/cpu%d/topology/thread_siblings_list", system, cpu), fmt.Sprintf("%d-%d", cpu&^1, cpu|1))
	}
	for id, cpus := range []string{"0-7", "8-15"} {
		f.put(fmt.Sprintf("%snode/node%d/cpulist", system, id), cpus)
		f.put(fmt.Sprintf("%snode/node%d/meminfo", system, id), fmt.Sprintf("Node %d MemTotal: %d kB\n", id, 8*gi>>10))
	}
	return f.put("root/sys/fs/cgroup/cgroup.controllers", "cpuset cpu memory").put("root/sys/fs/cgroup/cpuset.cpus.effective", "0-15")
}

func ids(list string) (all []int64) {
	for id := range cpuset.MustParse(list).All() {
		all = append(all, int64(id))
	}
	slices.Reverse(all) // The kubelet's order is arbitrary.
	return all
}

func topology(nodes ...int64) *api.TopologyInfo {
	info := &api.TopologyInfo{}
	for _, id := range nodes {
		info.Nodes = append(info.Nodes, &api.NUMANode{ID: id})
	}
	return info
}

func numaOf(id string) int64 { return int64(id[strings.IndexAny(id, "0123456789")]-'0') / 2 }

func apiDevices(gpus []string) (devices []*api.ContainerDevices) {
	for _, id := range gpus {
		devices = append(devices, &api.ContainerDevices{ResourceName: gpu, DeviceIds: []string{id}, Topology: topology(numaOf(id))})
	}
	return devices
}

func apiMemory(blocks []block) (memory []*api.ContainerMemory) {
	for _, b := range blocks {
		memory = append(memory, &api.ContainerMemory{MemoryType: "memory", Size: uint64(b.bytes), Topology: topology(b.nodes...)})
	}
	return memory
}

func (n node) list() *api.ListPodResourcesResponse {
	reply := &api.ListPodResourcesResponse{}
	for _, p := range n.pods {
		listed := &api.PodResources{Namespace: "ns", Name: p.name, CpuIds: ids(p.cpus), Memory: apiMemory(p.memory)}
		for _, c := range p.containers {
			if !c.init {
				listed.Containers = append(listed.Containers, &api.ContainerResources{
					Name: cmp.Or(c.name, "app"), CpuIds: ids(c.cpus), Memory: apiMemory(c.memory), Devices: apiDevices(c.gpus), DynamicResources: c.claims,
				})
			}
		}
		if !p.gone && !p.unlisted {
			reply.PodResources = append(reply.PodResources, listed)
		}
	}
	return reply
}

func (n node) offers() *api.AllocatableResourcesResponse {
	reply := &api.AllocatableResourcesResponse{Devices: apiDevices(n.gpus)}
	if !n.unmanaged {
		reply.CpuIds = ids("2-15")
		reply.Memory = apiMemory([]block{{7 * gi, []int64{0}}, {8 * gi, []int64{1}}})
	}
	return reply
}

func (n node) defaultCPUs() cpuset.Set {
	pool := cpuset.MustParse("0-15")
	if n.strict {
		pool = cpuset.MustParse("2-15")
	}
	for _, p := range n.pods {
		pool = pool.Minus(cpuset.MustParse(p.cpus))
		for _, c := range p.containers {
			pool = pool.Minus(cpuset.MustParse(c.cpus))
		}
	}
	return pool
}

func (n node) files() files {
	f := machine().put(listFile, protojson.Format(n.list())).put(offersFile, protojson.Format(n.offers()))
	config := object{"kind": "KubeletConfiguration"}
	if !n.unmanaged {
		maps.Copy(config, object{
			"cpuManagerPolicy": "static", "reservedSystemCPUs": "0,1", "memoryManagerPolicy": "Static",
			"systemReserved": object{"memory": "924Mi"}, "cpuManagerPolicyOptions": object{"strict-cpu-reservation": strconv.FormatBool(n.strict)},
		})
	}
	f.put(kubeletDir+"config.yaml", config)
	if n.version != "" {
		f.put("node.json", object{"metadata": object{"name": "n1"}, "status": object{"nodeInfo": object{"kubeletVersion": n.version}}})
	}
	n.putState(f)
	f.mkdir("root/var/log/pods")
	items := []object{}
	for _, p := range n.pods {
		f.mkdir("root/var/log/pods/ns_" + p.name + "_" + p.id())
		if !p.gone {
			items = append(items, n.putPod(f, p))
		}
	}
	return f.put("pods.json", object{"items": items}).without(n.without...)
}

func (n node) putPod(f files, p pod) object {
	run := func(name, cpus string) {
		if !p.stopped {
			f.put(p.leaf(name)+"cpuset.cpus.effective", cpus).put(p.leaf(name)+"cgroup.procs", "7\n")
		}
	}
	run("pause", "0-15")
	spec := map[string][]object{}
	for _, c := range p.containers {
		name := cmp.Or(c.name, "app")
		field := "containers"
		if c.init {
			field = "initContainers"
		}
		spec[field] = append(spec[field], object{"name": name})
		f.put(fmt.Sprintf("root/var/log/containers/%s_ns_%s-%s.log", p.name, name, idOf(p.id(), name)), "")
		if c.init == (p.phase == "Pending") {
			run(name, cmp.Or(c.enforced, c.cpus, n.defaultCPUs().String()))
		}
	}
	return object{
		"metadata": object{"namespace": "ns", "name": p.name, "uid": p.id()}, "spec": spec,
		"status": object{"phase": cmp.Or(p.phase, "Running"), "qosClass": cmp.Or(p.qos, "Guaranteed")},
	}
}

func (n node) putState(f files) {
	cpus := map[string]object{}
	memory := map[string]object{}
	devices := []object{}
	free := []int64{7 * gi, 8 * gi}
	blocks := []int{0, 0}
	cells := [][]int64{{0}, {1}}
	for _, p := range n.pods {
		cpus[p.id()] = object{}
		memory[p.id()] = object{}
		for _, c := range p.containers {
			name := cmp.Or(c.name, "app")
			if c.cpus != "" {
				cpus[p.id()][name] = c.cpus
			}
			for _, b := range c.memory {
				memory[p.id()][name] = []object{{"numaAffinity": b.nodes, "type": "memory", "size": b.bytes}}
				for _, id := range b.nodes {
					taken := min(free[id], b.bytes)
					free[id] -= taken
					b.bytes -= taken
					blocks[id]++
					cells[id] = b.nodes
				}
			}
			byNode := map[int64][]string{}
			for _, id := range c.gpus {
				byNode[numaOf(id)] = append(byNode[numaOf(id)], id)
			}
			if len(byNode) > 0 {
				devices = append(devices, object{"PodUID": p.id(), "ContainerName": name, "ResourceName": gpu, "DeviceIDs": byNode, "AllocResp": "hunter2"})
			}
		}
	}
	registered := object{}
	if n.gpus != nil {
		registered[gpu] = n.gpus
	}
	f.put(devState, object{"Data": object{"PodDeviceEntries": devices, "RegisteredDevices": registered}})
	if n.unmanaged {
		f.put(cpuState, object{"policyName": "none", "defaultCpuSet": ""}).put(memState, object{"policyName": "None", "machineState": object{}})
		return
	}
	machineState := object{}
	for id, all := range []int64{7 * gi, 8 * gi} {
		machineState[strconv.Itoa(id)] = object{
			"numberOfAssignments": blocks[id], "cells": cells[id], "memoryMap": object{"memory": object{"allocatable": all, "reserved": all - free[id]}},
		}
	}
	f.put(cpuState, object{"policyName": "static", "defaultCpuSet": n.defaultCPUs().String(), "entries": cpus})
	f.put(memState, object{"policyName": "Static", "machineState": machineState, "entries": memory})
}

func (f files) open(t testing.TB) *collector.Collector {
	t.Helper()
	c, err := collector.OpenCaptureFS(fstest.MapFS(f), "n1", collector.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func (f files) read(t testing.TB) *headroomv1.NodeSnapshot {
	t.Helper()
	return f.open(t).Read(t.Context()).Snapshot
}

// account is a snapshot in a few words for each thing in it.
type account map[string]string

func words(pairs ...any) string {
	var said []string
	for pair := range slices.Chunk(pairs, 2) {
		switch value := fmt.Sprint(pair[1]); value {
		case "", "false", "0Mi", "[]":
		case "true":
			said = append(said, fmt.Sprint(pair[0]))
		default:
			said = append(said, fmt.Sprintf("%s=%s", pair[0], value))
		}
	}
	return strings.Join(said, " ")
}

func states(s *headroomv1.CpuStates) string {
	return words("reserved", s.GetReserved(), "exclusive", s.GetExclusive(), "pooled", s.GetPooled(), "shared", s.GetShared(), "unknown", s.GetUnknown())
}

func known(list *string) string {
	if list == nil {
		return "unknown"
	}
	return *list
}

func lastWord(name fmt.Stringer) string {
	return strings.ToLower(name.String()[strings.LastIndex(name.String(), "_")+1:])
}

func summarize(s *headroomv1.NodeSnapshot) account {
	a := account{"cpus": states(s.Cpus), "pool": known(s.SharedPoolCpus), "split": strings.Join(s.SplitCores, " ")}
	add := func(key, word string) { a[key] = strings.TrimSpace(a[key] + " " + word) }
	mi := func(bytes int64) string { return fmt.Sprint(bytes>>20, "Mi") }
	if k := s.Kubelet; k != nil {
		a["grantable"] = known(k.GrantableCpus)
		a["complete"] = fmt.Sprint(k.PodsKnown)
		a["hidden"] = fmt.Sprint(k.HiddenDevices[gpu])
		for _, group := range k.MemoryGroups {
			add("groups", fmt.Sprintf("%d:%v", group.NumaNode, group.Members))
		}
	}
	for _, m := range s.Memory {
		a[fmt.Sprint(m.Resource, m.NumaNode)] = words("reserved", mi(m.ReservedBytes), "exclusive", mi(m.ExclusiveBytes), "shared", mi(m.SharedBytes), "unknown", mi(m.UnknownBytes))
	}
	for _, d := range s.Devices {
		a[d.Id] = fmt.Sprint(lastWord(d.State), d.NumaNodes)
	}
	for _, pool := range s.CpuPools {
		for _, member := range pool.Members {
			add("pool "+pool.Cpus, member.Pod+"/"+member.Container)
		}
	}
	owners := func(pod string, containers []*headroomv1.Container) {
		for _, c := range containers {
			var held []string
			for _, d := range c.Devices {
				held = append(held, d.Id)
			}
			a[pod+"/"+c.Name] = strings.TrimSpace(states(c.Cpus) + " " + words("devices", held, "finished", c.Finished, "drift", c.Drift, "misaligned", c.Misaligned, "runtime", c.Runtime))
		}
	}
	for _, p := range s.Pods {
		add("pods", p.Name)
		add("uids", p.Uid)
		a[p.Name+" limits"] = fmt.Sprint(p.Limits)
		a[p.Name] = words("exclusive", p.ExclusiveCpus)
		owners(p.Name, p.Containers)
	}
	owners("", s.Containers)
	for _, source := range s.Sources {
		if source.State == headroomv1.SourceState_SOURCE_STATE_FAILED {
			add("failed", source.Name)
		}
	}
	return a
}

// diff compares only what want mentions.
func (want account) diff(s *headroomv1.NodeSnapshot) string {
	all := summarize(s)
	got := account{}
	for key := range want {
		got[key] = all[key]
	}
	return gocmp.Diff(want, got)
}

type scenario struct {
	files files
	want  account
}

func runScenarios(t *testing.T, scenarios map[string]scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			snapshot := s.files.read(t)
			if diff := s.want.diff(snapshot); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			checkBooks(t, snapshot)
		})
	}
}

func assertEqual(t testing.TB, what string, want, got any, options ...gocmp.Option) {
	t.Helper()
	if diff := gocmp.Diff(want, got, append(options, protocmp.Transform())...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
