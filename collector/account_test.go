package collector_test

import (
	"io/fs"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/encoding/protojson"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var (
	fourGPUs = []string{"gpu0", "gpu1", "gpu2", "gpu3"}
	withInit = pod{name: "a", containers: []container{
		{name: "setup", init: true, cpus: "2-5", gpus: []string{"gpu0", "gpu1"}},
		{cpus: "2-3", gpus: []string{"gpu0"}, memory: on(gi, 0)},
	}}
	onlyList = []string{"pods.json", "root/var/log", "root/sys/fs"}
)

func with[T any](value T, change func(*T)) T {
	change(&value)
	return value
}

func gone(p pod) pod { return with(p, func(p *pod) { p.gone = true }) }

func TestGrantedCPUs(t *testing.T) {
	wholePool := node{pods: []pod{pinned("a", "2-3"), bestEffort("b", "")}}
	oldList := wholePool.list()
	oldList.PodResources[1].Containers[0].CpuIds = ids("0-1,4-15")
	runScenarios(t, map[string]scenario{
		"shared containers run on the reserved CPUs too, and pause containers are not drift": {
			wholePool.files(),
			account{
				"cpus": "reserved=0-1 exclusive=2-3 shared=4-15", "pool": "0-1,4-15", "grantable": "4-15", "split": "", "failed": "",
				"a/app": "exclusive=2-3", "b/app": "reserved=0-1 shared=4-15",
			},
		},
		"a strict reservation keeps them off": {
			node{strict: true, pods: wholePool.pods}.files(),
			account{"pool": "4-15", "b/app": "shared=4-15"},
		},
		"a strict reservation shows in the configuration too": {
			node{strict: true, pods: wholePool.pods, without: []string{cpuState}}.files(),
			account{"pool": "4-15", "grantable": "4-15"},
		},
		"a Guaranteed container with a fraction of a CPU is shared, with pinned memory": {
			node{pods: []pod{{name: "a", containers: []container{{memory: on(gi, 1)}}}}}.files(),
			account{"a/app": "reserved=0-1 shared=2-15", "memory1": "exclusive=1024Mi shared=7168Mi"},
		},
		"kubelets 1.21 and 1.22 list the pool for a shared container": {
			wholePool.files().put(listFile, protojson.Format(oldList)),
			account{"cpus": "reserved=0-1 exclusive=2-3 shared=4-15", "b/app": "reserved=0-1 shared=4-15"},
		},
		"a finished init container holds what it did not pass on": {
			node{gpus: fourGPUs, pods: []pod{withInit}}.files(),
			account{
				"a/setup": "exclusive=4-5 devices=[gpu1] finished", "a/app": "exclusive=2-3 devices=[gpu0]",
				"grantable": "6-15", "gpu1": "exclusive[0]", "gpu2": "free[1]",
			},
		},
		"the cgroups show that it has finished": {
			node{gpus: fourGPUs, pods: []pod{withInit}, without: []string{"pods.json"}}.files(),
			account{"a/setup": "exclusive=4-5 devices=[gpu1] finished"},
		},
		"a running one has not": {
			node{gpus: fourGPUs, pods: []pod{with(withInit, func(p *pod) { p.phase = "Pending" })}}.files(),
			account{"a/setup": "exclusive=4-5 devices=[gpu1]"},
		},
		"without the state files it could hold anything": {
			node{gpus: fourGPUs, pods: []pod{withInit}, without: []string{cpuState, devState}}.files(),
			account{"cpus": "reserved=0-1 exclusive=2-3 unknown=4-15", "grantable": "unknown", "pool": "unknown", "gpu0": "exclusive[0]", "gpu1": "unknown[0]"},
		},
		"but pods without init containers hide nothing": {
			node{gpus: fourGPUs, pods: wholePool.pods, without: []string{cpuState, devState, memState}}.files(),
			account{"grantable": "4-15", "gpu1": "free[0]", "memory1": "shared=8192Mi"},
		},
		"a state file in an unknown layout fails": {
			node{pods: []pod{withInit}}.files().put(cpuState, `{"version": 9, "cpus": []}`),
			account{"failed": "cpu_manager", "cpus": "reserved=0-1 exclusive=2-3 unknown=4-15"},
		},
		"one that embeds its data is read": {
			node{}.files().put(cpuState, object{"data": `{"policyName":"static","defaultCpuSet":"0-15"}`, "checksum": 1}),
			account{"failed": "", "grantable": "2-15"},
		},
		"CPUs that the state file gives to no one are unknown": {
			node{}.files().put(cpuState, object{"policyName": "static", "defaultCpuSet": "0-11"}),
			account{"cpus": "reserved=0-1 shared=2-11 unknown=12-15", "grantable": "unknown"},
		},
		"kubelets before 1.23 refuse GetAllocatableResources": {
			wholePool.files().put("capture.json", object{"failures": object{"pod_resources_allocatable": "disabled"}}),
			account{"cpus": "reserved=0-1 exclusive=2-3 shared=4-15", "grantable": "4-15"},
		},
		"a pod's own CPUs include its containers'": {
			node{pods: []pod{{name: "a", cpus: "2-7", containers: []container{{cpus: "2-3"}, {name: "helper", enforced: "4-7"}}}}}.files(),
			account{"cpus": "reserved=0-1 exclusive=2-7 shared=8-15", "a": "exclusive=4-7", "a/app": "exclusive=2-3", "a/helper": "", "grantable": "8-15"},
		},
		"CPUs listed for sibling containers are the pod's": {
			node{pods: []pod{{name: "a", containers: []container{{cpus: "4-7"}, {name: "helper", cpus: "4-7"}}}}}.files(),
			account{"a": "exclusive=4-7", "a/app": "", "a/helper": ""},
		},
		"cores split between owners, and with the pool": {
			node{pods: []pod{pinned("a", "2"), pinned("b", "3-4"), pinned("c", "6-7")}}.files(),
			account{"split": "2-3 4-5"},
		},
		"a cpuset that is not the kubelet's is drift": {
			node{pods: []pod{{name: "a", containers: []container{{cpus: "2-3", enforced: "2-5"}}}, bestEffort("b", "0-15")}}.files(),
			account{"a/app": "exclusive=2-3 shared=4-5 drift", "b/app": "reserved=0-1 shared=4-15 drift", "cpus": "reserved=0-1 exclusive=2-3 shared=4-15"},
		},
		"a configuration that the state files contradict is not used": {
			node{}.files().put(kubeletDir+"config.yaml", "kind: KubeletConfiguration"),
			account{"failed": "kubelet_config", "grantable": "2-15"},
		},
	})
}

func TestLiveness(t *testing.T) {
	job := pod{name: "job", containers: []container{{cpus: "8-9", gpus: []string{"gpu2"}, memory: on(2*gi, 1)}}}
	finished := with(job, func(p *pod) {
		p.phase = "Succeeded"
		p.stopped = true
	})
	web := pinned("web", "2-3")
	freed := account{"pods": "web", "grantable": "4-15", "gpu2": "free[1]", "memory1": "shared=8192Mi", "groups": "", "complete": "true"}
	held := account{"pods": "job web", "grantable": "4-7,10-15", "gpu2": "exclusive[1]", "memory1": "exclusive=2048Mi shared=6144Mi"}
	small := func(name string) pod { return pod{name: name, containers: []container{{memory: on(gi, 0)}}} }
	initOnly := pod{name: "a", containers: []container{{name: "setup", init: true, cpus: "4-5", gpus: []string{"gpu1"}}, {}}}
	runScenarios(t, map[string]scenario{
		"a deleted pod's entries count for nothing": {node{gpus: fourGPUs, pods: []pod{web, gone(job)}}.files(), freed},
		"even with nothing but List to tell":        {node{gpus: fourGPUs, pods: []pod{web, gone(job)}, without: onlyList}.files(), freed},
		"and its CPUs missing from the pool are not drift": {
			node{pods: []pod{bestEffort("b", ""), gone(job)}}.files(), account{"b/app": "reserved=0-1 shared=2-7,10-15", "pool": "0-15"},
		},
		"an old kubelet lists a finished pod":   {node{gpus: fourGPUs, pods: []pod{web, finished}}.files(), freed},
		"whose cgroup is gone, if nothing else": {node{gpus: fourGPUs, pods: []pod{web, finished}, without: []string{"pods.json"}}.files(), freed},
		"a kubelet from 1.34 lists only pods that count": {
			node{version: "v1.34.3", gpus: fourGPUs, pods: []pod{web, finished}, without: []string{"pods.json"}}.files(), held,
		},
		"unless that is switched off": {
			node{version: "v1.34.3", gpus: fourGPUs, pods: []pod{web, finished}, without: []string{"pods.json"}}.files().put(kubeletDir+"config.yaml", object{
				"kind": "KubeletConfiguration", "cpuManagerPolicy": "static", "memoryManagerPolicy": "Static",
				"featureGates": object{"KubeletPodResourcesListUseActivePods": false},
			}),
			freed,
		},
		"an old kubelet lists a finished pod with CPUs that another has now": {
			node{pods: []pod{with(pinned("job", "2-3"), func(p *pod) { p.stopped = true }), web}, without: []string{"pods.json", "root/var/log/pods"}}.files(),
			account{"web/app": "exclusive=2-3", "job/app": ""},
		},
		"a pod that waits for its cgroup is alive": {
			node{gpus: fourGPUs, pods: []pod{web, with(job, func(p *pod) {
				p.phase = "Pending"
				p.stopped = true
			})}}.files(), held,
		},
		"a pod that replaced one of its name is not taken for it": {
			node{gpus: fourGPUs, without: []string{"pods.json", "root/var/log/pods/ns_job_new"}, pods: []pod{
				web, gone(pinned("job", "12-13")), with(job, func(p *pod) {
					p.uid = "new"
					p.stopped = true
				}),
			}}.files(),
			held,
		},
		"a UID is found from what the pod holds": {
			node{gpus: fourGPUs, pods: []pod{withInit}, without: onlyList}.files(),
			account{"uids": withInit.id(), "a/setup": "exclusive=4-5 devices=[gpu1]", "grantable": "6-15"},
		},
		"pods that look alike need no UID": {
			node{pods: []pod{small("a"), small("b"), gone(small("c"))}, without: onlyList}.files(),
			account{"memory0": "reserved=1024Mi exclusive=2048Mi shared=5120Mi"},
		},
		"and none is given a UID that may be another's": {
			node{pods: []pod{small("a"), small("b")}, without: onlyList}.files(), account{"uids": "", "memory0": "reserved=1024Mi exclusive=2048Mi shared=5120Mi"},
		},
		"an entry that may or may not be a listed pod's is unknown": {
			node{gpus: fourGPUs, pods: []pod{initOnly}, without: onlyList}.files(),
			account{"cpus": "reserved=0-1 shared=2-3,6-15 unknown=4-5", "grantable": "unknown", "gpu1": "unknown[0]", "gpu0": "free[0]"},
		},
		"an empty List beside running pods is a failure": {
			node{gpus: fourGPUs, pods: []pod{web, job}}.files().put(listFile, "{}"),
			account{
				"failed": "pod_resources", "complete": "false", "pods": "job web", "cpus": "reserved=0-1 exclusive=2-3,8-9 unknown=4-7,10-15",
				"gpu2": "exclusive[1]", "gpu3": "unknown[1]", "memory1": "exclusive=2048Mi unknown=6144Mi", "grantable": "unknown",
			},
		},
		"so is one beside no allocatable CPUs": {
			node{pods: []pod{web}, without: onlyList}.files().put(listFile, "{}").put(offersFile, "{}"),
			account{"failed": "pod_resources pod_resources_allocatable", "cpus": "reserved=0-1 unknown=2-15"},
		},
		"a List with only some of the running pods is incomplete": {
			node{gpus: fourGPUs, pods: []pod{web, with(job, func(p *pod) { p.unlisted = true })}}.files(),
			account{"complete": "false", "grantable": "unknown", "job/app": "exclusive=8-9 devices=[gpu2]", "gpu3": "unknown[1]"},
		},
		"a node whose kubelet is down is not a plain host": {
			node{pods: []pod{web}, without: []string{listFile, offersFile, "pods.json", "root/var/lib"}}.files(),
			account{"failed": "pod_resources", "cpus": "unknown=0-15", "memory0": "unknown=8192Mi", "pods": "web"},
		},
		"an empty node is empty": {node{gpus: fourGPUs}.files(), account{"failed": "", "grantable": "2-15", "complete": "true"}},
	})
}

func TestSidecarThatAnOldKubeletDoesNotList(t *testing.T) {
	p := pod{name: "a", containers: []container{{name: "proxy", init: true, cpus: "4-5"}, {cpus: "2-3"}}}
	s := node{pods: []pod{p}}.files().without("pods.json").put(p.leaf("proxy")+"cpuset.cpus.effective", "4-5").read(t)
	assertEqual(t, "its CPUs and kind", []string{"exclusive=4-5", "sidecar"}, []string{summarize(s)["a/proxy"], lastWord(s.Pods[0].Containers[1].Kind)})
}

func TestStaticPodGoesByItsConfigHash(t *testing.T) {
	f := node{gpus: fourGPUs, pods: []pod{withInit}, without: onlyList}.files().put("pods.json", object{"items": []object{{
		"metadata": object{"namespace": "ns", "name": "a", "uid": "of-the-mirror", "annotations": object{"kubernetes.io/config.hash": withInit.id()}},
	}}})
	assertEqual(t, "UID", withInit.id(), f.read(t).Pods[0].Uid)
}

func TestPodReportsItsHoldAndRank(t *testing.T) {
	f := node{gpus: fourGPUs, pods: []pod{withInit}, without: onlyList}.files().put("pods.json", object{"items": []object{{
		"metadata": object{
			"namespace": "ns", "name": "a", "uid": withInit.id(), "generateName": "train-3-",
			"labels":      object{"headroom.dev/rank": "first", "apps.kubernetes.io/pod-index": "7"},
			"annotations": object{"headroom.dev/hold": "train", "batch.kubernetes.io/job-completion-index": "3"},
		},
	}}})
	reported := f.read(t).Pods[0]
	assertEqual(t, "hold", "train", reported.GetHold())
	assertEqual(t, "rank", int32(3), reported.GetRank())
	assertEqual(t, "generateName", "train-3-", reported.GetGenerateName())
}

func TestMemory(t *testing.T) {
	wide := func(name string, bytes int64) pod {
		return pod{name: name, containers: []container{{memory: on(bytes, 0, 1)}}}
	}
	runScenarios(t, map[string]scenario{
		"the state file splits a block over NUMA nodes": {
			node{pods: []pod{wide("a", 9*gi)}}.files(),
			account{"memory0": "reserved=1024Mi exclusive=7168Mi", "memory1": "exclusive=2048Mi shared=6144Mi", "groups": "0:[0 1] 1:[0 1]"},
		},
		"List alone does not": {
			node{pods: []pod{wide("a", 9*gi)}, without: []string{memState}}.files(),
			account{"memory0": "reserved=1024Mi unknown=7168Mi", "memory1": "unknown=8192Mi"},
		},
		"a dead pod's comes back to the lowest NUMA node first": {
			node{pods: []pod{wide("a", 9*gi), gone(wide("b", 3*gi))}}.files(),
			account{"memory0": "reserved=1024Mi exclusive=4096Mi shared=3072Mi", "memory1": "exclusive=5120Mi shared=3072Mi", "groups": "0:[0 1] 1:[0 1]"},
		},
		"an emptied group dissolves": {
			node{pods: []pod{gone(wide("a", 9*gi))}}.files(),
			account{"memory0": "reserved=1024Mi shared=7168Mi", "groups": ""},
		},
		"a pod's own memory includes its containers'": {
			node{pods: []pod{{name: "a", memory: on(3*gi, 1), containers: []container{{memory: on(gi, 1)}}}}, without: []string{memState}}.files(),
			account{"memory1": "exclusive=3072Mi shared=5120Mi"},
		},
		"nothing is reserved without the Static policy": {node{unmanaged: true}.files(), account{"memory0": "shared=8192Mi", "cpus": "shared=0-15"}},
		"huge pages are apart from memory, and allocated ones need not be in use": {
			node{unmanaged: true}.files().put("root/sys/devices/system/node/node1/hugepages/hugepages-1048576kB/nr_hugepages", "2"),
			account{"memory1": "shared=6144Mi", "hugepages-1Gi1": "shared=2048Mi"},
		},
	})
}

func TestPoolsFromCgroups(t *testing.T) {
	confined := func(name, cpus string) pod { return pod{name: name, containers: []container{{enforced: cpus}}} }
	balloons := []pod{bestEffort("be", "0-3"), confined("a", "4-7"), confined("b", "4-7"), confined("c", "4-7"), confined("rt", "8-9"), confined("mixed", "0-3,10")}
	plain := func(cpusets map[string]string) files {
		f := machine()
		for name, cpus := range cpusets {
			f.put("root/sys/fs/cgroup/work/"+name+"/cpuset.cpus.effective", cpus).put("root/sys/fs/cgroup/work/"+name+"/cgroup.procs", "9")
			f.put("root/run/runc/"+name+"/state.json", object{"id": name, "cgroup_paths": object{"": "/sys/fs/cgroup/work/" + name}})
		}
		return f
	}
	docker := idOf("docker")
	runScenarios(t, map[string]scenario{
		"an NRI policy": {
			node{unmanaged: true, pods: balloons}.files(),
			account{
				"cpus": "exclusive=8-10 pooled=4-7 shared=0-3,11-15", "pool 4-7": "a/app b/app c/app", "split": "10-11",
				"rt/app": "exclusive=8-9", "mixed/app": "exclusive=10 shared=0-3", "a/app": "pooled=4-7", "be/app": "shared=0-3", "grantable": "unknown",
			},
		},
		"without BestEffort pods the largest crowd is the default pool": {
			node{unmanaged: true, pods: balloons[1:5]}.files(), account{"cpus": "exclusive=8-9 shared=0-7,10-15"},
		},
		"a pool of one pod": {
			node{unmanaged: true, pods: []pod{{name: "a", containers: []container{{enforced: "4-7"}, {name: "helper", enforced: "4-7"}}}}}.files(),
			account{"pool 4-7": "a/app a/helper"},
		},
		"one unconfined container opens every CPU": {
			node{unmanaged: true, pods: []pod{confined("rt", "8-9"), bestEffort("be", "0-15")}}.files(),
			account{"cpus": "shared=0-15", "rt/app": "shared=8-9"},
		},
		"confined containers without names make their CPUs unknown": {
			node{unmanaged: true, pods: balloons[:5], without: []string{"pods.json", "root/var/log"}}.files(),
			account{"cpus": "shared=0-3,10-15 unknown=4-9", "pool": "unknown"},
		},
		"unreadable cgroups make all unknown": {
			node{unmanaged: true, pods: balloons}.files().put(balloons[0].leaf("app")+"cpuset.cpus.effective", "zero"),
			account{"failed": "cgroups", "cpus": "unknown=0-15"},
		},
		"plain runc containers, with overlapping cpusets": {
			plain(map[string]string{"db": "2-5", "cache": "4-7"}),
			account{
				"cpus": "exclusive=2-3,6-7 pooled=4-5 shared=0-1,8-15", "pool 4-5": "/cache /db",
				"/db": "exclusive=2-3 pooled=4-5 runtime=runc", "complete": "", "failed": "",
			},
		},
		"Docker's, by name": {
			machine().put("root/sys/fs/cgroup/system.slice/docker-"+docker+".scope/cpuset.cpus.effective", "8").
				put("root/run/docker/runtime-runc/moby/"+docker+"/state.json", object{"id": docker}).
				put("root/var/lib/docker/containers/"+docker+"/config.v2.json", object{"Name": "/redis"}),
			account{"/redis": "exclusive=8 runtime=docker"},
		},
		"or by id": {
			machine().put("root/sys/fs/cgroup/docker/"+docker+"/cpuset.cpus.effective", "8"),
			account{"/" + docker[:12]: "exclusive=8 runtime=docker"},
		},
		"runc's state that cannot be read may hide containers": {
			machine().put("root/run/runc/db/state.json", "{"), account{"failed": "runtimes", "cpus": "unknown=0-15"},
		},
	})
}

func TestDevices(t *testing.T) {
	holding := func(name string, gpus ...string) pod { return pod{name: name, containers: []container{{gpus: gpus}}} }
	claiming := func(name, device string, share *string) pod {
		return pod{name: name, containers: []container{{claims: []*api.DynamicResource{{
			ClaimNamespace: "ns", ClaimName: device, ClaimResources: []*api.ClaimResource{{DriverName: "dra.example.com", PoolName: "n1", DeviceName: device, ShareId: share}},
		}}}}}
	}
	bridge := &api.AllocatableResourcesResponse{Devices: []*api.ContainerDevices{
		{ResourceName: gpu, DeviceIds: []string{"bridge"}, Topology: topology(1)},
		{ResourceName: gpu, DeviceIds: []string{"bridge"}, Topology: topology(0)},
		{ResourceName: gpu, DeviceIds: []string{"nowhere"}, Topology: topology(-1)},
	}}
	runScenarios(t, map[string]scenario{
		"replicas are one shared device with every owner": {
			node{gpus: []string{"gpu0::0", "gpu0::1", "gpu0::2", "gpu2::0", "gpu2::1"}, pods: []pod{holding("a", "gpu0::0"), holding("b", "gpu0::2")}}.files(),
			account{"gpu0": "shared[0]", "gpu2": "free[1]", "b/app": "reserved=0-1 shared=2-15 devices=[gpu0::2]"},
		},
		"a device on two NUMA nodes is one, and -1 is no NUMA node": {
			node{unmanaged: true}.files().put(offersFile, protojson.Format(bridge)), account{"bridge": "free[0 1]", "nowhere": "free[]"},
		},
		"an unhealthy device keeps its owner": {
			node{gpus: fourGPUs[:2], pods: []pod{holding("a", "gpu3")}}.files(),
			account{"gpu3": "unhealthy[1]", "a/app": "reserved=0-1 shared=2-15 devices=[gpu3]"},
		},
		"a plugin that has not registered again leaves its devices unknown": {
			node{unmanaged: true, gpus: fourGPUs, pods: []pod{holding("a", "gpu3")}}.files().put(offersFile, "{}"),
			account{"gpu3": "exclusive[1]", "gpu0": "unknown[]", "hidden": "0"},
		},
		"capacity tells of devices that nothing describes": {
			node{gpus: fourGPUs}.files().put("node.json", object{"metadata": object{"name": "n1"}, "status": object{"capacity": object{gpu: "6"}}}),
			account{"hidden": "2"},
		},
		"so does the checkpoint": {node{gpus: fourGPUs[:3], pods: []pod{gone(holding("a", "gpu3"))}}.files(), account{"hidden": "1", "gpu3": ""}},
		"DRA devices": {
			node{pods: []pod{claiming("a", "own", nil), claiming("b", "joint", nil), claiming("c", "joint", nil), claiming("d", "sliced", new("s1"))}}.files(),
			account{"own": "exclusive[]", "joint": "shared[]", "sliced": "shared[]", "c/app": "reserved=0-1 shared=2-15 devices=[joint]"},
		},
		"misalignment": {
			node{gpus: fourGPUs, pods: []pod{
				{name: "near", containers: []container{{cpus: "2-3", memory: on(gi, 0), gpus: []string{"gpu0"}}}},
				{name: "gpu", containers: []container{{cpus: "4-5", gpus: []string{"gpu2"}}}},
				{name: "memory", containers: []container{{cpus: "10-11", memory: on(gi, 0)}}},
				pinned("wide", "6-9"),
			}}.files(),
			account{
				"near/app": "exclusive=2-3 devices=[gpu0]", "gpu/app": "exclusive=4-5 devices=[gpu2] misaligned",
				"memory/app": "exclusive=10-11 misaligned", "wide/app": "exclusive=6-9",
			},
		},
	})
}

func TestPluginsDeviceIsJoinedToItsHardwareAndTheNodesLabels(t *testing.T) {
	const address, folder = "0000:3b:00.0", "root/sys/devices/pci0000:3a/0000:3b:00.0/"
	f := node{unmanaged: true, pods: []pod{{name: "a", containers: []container{{gpus: []string{"GPU-2a::1"}}}}}, gpus: []string{"GPU-2a::0", "GPU-2a::1"}}.files().
		put(folder+"class", "0x030200").put(folder+"vendor", "0x10de").put(folder+"device", "0x20b0").put(folder+"numa_node", "1").
		put("root/proc/driver/nvidia/gpus/"+address+"/information", "GPU UUID: \t GPU-2a\n").
		put("node.json", object{"metadata": object{"name": "n1", "labels": object{"nvidia.com/gpu.product": "A100", "nvidia.com/gpu.memory": "40960"}}})
	f["root/sys/bus/pci/devices/"+address] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../../../devices/pci0000:3a/" + address)}
	devices := f.read(t).Devices
	assertEqual(t, "devices", 1, len(devices))
	got := devices[0]
	assertEqual(t, "device", []string{gpu, "shared", address, "GPU-2a", "40960Mi", "gpu-feature-discovery"},
		[]string{got.Resource, lastWord(got.State), got.PciAddress, got.Uuid, got.Attributes["memory"], got.Attributes["memorySource"]})
}

func TestAllocatableIsComputedWithoutANodeObject(t *testing.T) {
	n := node{gpus: fourGPUs}
	assertEqual(t, "allocatable", map[string]string{"cpu": "14", "memory": "15Gi", "pods": "110", gpu: "4"}, n.files().read(t).Kubelet.Allocatable)
	if got := n.files().without(kubeletDir + "config.yaml").read(t).Kubelet; got.Allocatable != nil || got.Policy != nil {
		t.Errorf("without a configuration the kubelet is %v", got)
	}
	early := n.offers()
	early.Devices = nil
	if got := n.files().put(offersFile, protojson.Format(early)).read(t).Kubelet.Allocatable; got != nil {
		t.Errorf("before the plugin has registered, allocatable is %v", got)
	}
}

func TestNodeObject(t *testing.T) {
	snapshot := node{}.files().put("node.json", `{"metadata": {"name": "big", "labels": {"rack": "r1"}},
		"spec": {"unschedulable": true, "taints": [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]},
		"status": {"allocatable": {"cpu": 13}, "conditions": [{"type": "Ready", "status": "Unknown"}], "nodeInfo": {"kubeletVersion": "v1.34.3"}}}`).read(t)
	assertEqual(t, "name, labels, version and allocatable",
		[]any{"big", map[string]string{"rack": "r1"}, "v1.34.3", map[string]string{"cpu": "13"}},
		[]any{snapshot.Name, snapshot.Labels, snapshot.Kubelet.Version, snapshot.Kubelet.Allocatable})
	assertEqual(t, "scheduling", &headroomv1.Scheduling{
		Cordoned: true, NotReady: true, Taints: []*headroomv1.Taint{{Key: "gpu", Value: "yes", Effect: "NoSchedule"}},
	}, snapshot.Scheduling)
}

func TestPodListedBeforeItsGrantsIsAdmitting(t *testing.T) {
	for _, c := range []struct {
		granted, phase string
		want           bool
	}{{"", "Pending", true}, {"2-3", "Pending", false}, {"", "Running", false}} {
		p := pod{name: "a", phase: c.phase, containers: []container{{cpus: c.granted, memory: on(gi, 0)}}}
		f := node{pods: []pod{p}}.files()
		f.put("pods.json", object{"items": []object{{
			"metadata": object{"namespace": "ns", "name": p.name, "uid": p.id()}, "status": object{"phase": c.phase, "qosClass": "Guaranteed"},
			"spec": object{"containers": []object{{"name": "app", "resources": object{"limits": object{"cpu": "2", "memory": "1Gi"}}}}},
		}}})
		if got := f.read(t).GetPods()[0].GetAdmitting(); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
