package collector_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/collector"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const gpuUUID = "GPU-5e1f0a3c-abcd-4f00-beef-0123456789ab"

func (f files) link(name, target string) {
	f[name] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
}

// pci adds a PCI function below a folder of sys/devices, and returns the function's folder.
func (f files) pci(parent, address, class, vendor, driver string) string {
	folder := "root/sys/devices/" + parent + "/" + address + "/"
	f.put(folder+"class", class).put(folder+"vendor", vendor).put(folder+"device", "0x20b0").put(folder+"numa_node", "0")
	f.link(folder+"driver", "../../../bus/pci/drivers/"+driver)
	f.link("root/sys/bus/pci/devices/"+address, "../../../devices/"+parent+"/"+address)
	return folder
}

// everyField is a node that has a value in each field that a capture keeps.
func everyField() files {
	shareID := "3f2a9c1e-0000-4000-8000-0123456789ab"
	claim := &api.DynamicResource{ClaimName: "c", ClaimNamespace: "ns", ClaimResources: []*api.ClaimResource{{
		DriverName: "gpu.nvidia.com", PoolName: "n1", DeviceName: "gpu-0", ShareId: &shareID, CdiDevices: []*api.CDIDevice{{Name: "cdi"}},
	}}}
	p := pod{name: "p", containers: []container{{cpus: "2-3", gpus: []string{"gpu0"}, memory: on(gi, 0), claims: []*api.DynamicResource{claim}}}}
	amounts := object{"cpu": "2", gpu: "1"}
	requirements := object{"requests": amounts, "limits": amounts}
	spec := object{
		"name": "app", "restartPolicy": "Always", "resources": requirements,
		"ports": []object{{"hostPort": 80, "hostIP": "::1%eth0", "protocol": "TCP"}},
	}
	status := object{"name": "app", "containerID": "containerd://" + idOf(p.id(), "app"), "allocatedResources": amounts}
	return node{gpus: fourGPUs, pods: []pod{p}}.files().
		put("pods.json", object{"items": []object{{
			"metadata": object{
				"namespace": "ns", "name": p.name, "uid": p.id(), "generateName": "p-", "labels": object{"headroom.dev/rank": "1"},
				"annotations": object{
					"kubernetes.io/config.hash": p.id(), "kubernetes.io/config.mirror": p.id(),
					"headroom.dev/hold": "train", "batch.kubernetes.io/job-completion-index": "2",
				},
			},
			"spec":   object{"nodeName": "n1", "containers": []object{spec}, "initContainers": []object{spec}, "overhead": amounts, "resources": requirements},
			"status": object{"phase": "Running", "qosClass": "Guaranteed", "containerStatuses": []object{status}, "initContainerStatuses": []object{status}},
		}}}).
		put("node.json", object{
			"metadata": object{"name": "n1", "labels": object{
				"nvidia.com/mig.config": "all-disabled", "nvidia.com/gpu.product": "NVIDIA-A100-SXM4-40GB", "kubernetes.io/arch": "amd64",
				"node.kubernetes.io/instance-type": "p4d.24xlarge", "topology.kubernetes.io/zone": "a", "team": "a",
			}},
			"spec": object{"taints": []object{{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}}},
			"status": object{
				"conditions": []object{{"type": "Ready", "status": "True"}}, "capacity": amounts, "allocatable": amounts,
				"nodeInfo": object{"kubeletVersion": "v1.34.3"},
			},
		}).
		put("configz.json", object{"kubeletconfig": object{
			"kind": "KubeletConfiguration", "cpuManagerPolicy": "static", "memoryManagerPolicy": "Static", "reservedSystemCPUs": "0-1", "podLogsDir": "/var/log/pods",
			"cpuManagerPolicyOptions": object{"full-pcpus-only": "true"}, "topologyManagerPolicyOptions": object{"max-allowable-numa-nodes": "9"},
			"featureGates":   object{"CPUManagerPolicyAlphaOptions": true},
			"systemReserved": object{"memory": "924Mi"}, "kubeReserved": object{"pid": "100"}, "evictionHard": object{"nodefs.available": "10%"},
		}}).
		put(kubeletDir+"allocated_pods_state", object{"entries": object{p.id(): object{"ContainerResources": object{"app": requirements}}}}).
		put("nvml.json", []object{{
			"uuid": gpuUUID, "pciAddress": "0000:af:00.0", "model": "NVIDIA A100-SXM4-40GB", "computeCapability": "8.0", "clique": "1.2",
			"nvlinkPeers": []string{"0000:3b:00.0"}, "mig": []object{{"uuid": "MIG-7c2d9e41-abcd-5f00-beef-0123456789ab", "profile": "1g.5gb"}},
		}}).
		put("capture.json", object{"nodeName": "n1", "labels": object{"rack": "r1"}, "failures": object{"runtimes": "broken"}, "declaredResources": []object{{
			"name": "fpga", "members": []string{"card0"}, "attributes": object{"model": "U250"},
			"children": []object{{"name": "region", "members": []string{"r0"}, "attributes": object{"function": "ipsec"}}},
		}}})
}

// plantings returns a copy of a JSON value for each of its keys and strings, with a company's name added to just that one.
func plantings(value any) (planted []any) {
	switch value := value.(type) {
	case string:
		return []any{value + "-acme", "Acme" + value}
	case []any:
		for i, item := range value {
			for _, changed := range plantings(item) {
				list := slices.Clone(value)
				list[i] = changed
				planted = append(planted, list)
			}
		}
	case object:
		for key, item := range value {
			for _, changed := range plantings(item) {
				fields := maps.Clone(value)
				fields[key] = changed
				planted = append(planted, fields)
			}
			for _, newKey := range plantings(key) {
				fields := maps.Clone(value)
				delete(fields, key)
				fields[newKey.(string)] = item
				planted = append(planted, fields)
			}
		}
	}
	return planted
}

func TestAnonymizingRemovesANameFromEveryField(t *testing.T) {
	original := everyField()
	tried := 0
	for name, file := range original {
		var value any
		if json.Unmarshal(file.Data, &value) != nil {
			continue
		}
		for _, planted := range plantings(value) {
			c, err := collector.OpenCaptureFS(fstest.MapFS(maps.Clone(original).put(name, planted)), "n1", collector.Options{})
			if err != nil {
				continue // The field takes no free text.
			}
			tried++
			text, _ := capture(t, c, true)
			assertLacks(t, strings.ToLower(text), "acme")
		}
	}
	if tried < 400 {
		t.Errorf("only %d changed captures could be opened", tried)
	}
}

// namedByACompany has "acme" in each name of a file that people can choose, and in each file of the kernel that holds text.
func namedByACompany() files {
	static := pod{name: "etcd", uid: "acme-etcd", containers: []container{{cpus: "2-3", gpus: []string{"acme-0::1"}}}}
	f := node{version: "v1.33.1-acme.7", gpus: []string{"acme-0::0", "acme-0::1", "acme2", "acme3"}, pods: []pod{static}}.files()

	card := f.pci("platform/ACME0001:00/pci0000:3a", "0000:3b:00.0", "0x020000", "0x15b3", "acme_nic")
	for _, name := range []string{"acme0", "eth1"} {
		f.put(card+"net/"+name+"/operstate", "up").put(card+"net/"+name+"/speed", "25000").put(card+"net/"+name+"/phys_port_name", "acme")
	}
	f.put(card+"infiniband/acme_ib/ports/1/link_layer", "Ethernet")
	f.mkdir(card + "acme_core.sf.2")
	f.link("root/sys/bus/auxiliary/devices/acme_core.sf.2", "../../../"+strings.TrimPrefix(card, "root/sys/")+"acme_core.sf.2")
	f.put(f.pci("pci0000:4a", "0000:4b:00.0", "0x010802", "0x144d", "nvme")+"nvme/nvme0/model", "ACME Disk 7TB")
	f.put(f.pci("pci0000:5a", "0000:5b:00.0", "0x120000", "0x1002", "amdgpu")+"product_name", "AMD Instinct MI300X for Acme")
	f.pci("pci0000:ae", "0000:af:00.0", "0x030200", "0x10de", "nvidia")
	f.put("root/proc/driver/nvidia/gpus/0000:af:00.0/information", "Model: \t NVIDIA H100 Acme\nGPU UUID: \t "+gpuUUID+"\nVideo BIOS: \t acme\nDevice Minor: \t 0\n")

	const slice = "root/sys/fs/cgroup/acme.slice/acme-kubepods.slice/acme-kubepods-burstable.slice/"
	f.put(slice+"acme-kubepods-burstable-pod"+idOf("other")[:32]+".slice/cri-containerd-"+idOf("a")+".scope/cpuset.cpus.effective", "4-15")
	f.put("root/sys/fs/cgroup/kubepods-besteffort-pod"+idOf("stray")[:32]+".slice:acme:"+idOf("b")+"/cpuset.cpus.effective", "4-15")
	f.put("root/var/log/containers/etcd_ns_app-acme.log", "")
	longName := strings.Repeat("acme", 16)
	f.put("root/sys/fs/cgroup/"+longName+"/cpuset.cpus.effective", "12")
	return f.put("root/run/runc/"+longName+"/state.json", object{"id": longName, "cgroup_paths": object{"": "/sys/fs/cgroup/" + longName}})
}

// figures is what a snapshot says of its devices and containers, without any name.
func figures(s *headroomv1.NodeSnapshot) []string {
	all := []string{states(s.Cpus), known(s.SharedPoolCpus), summarize(s)["failed"], fmt.Sprint(len(s.Pods), len(s.Containers), len(s.CpuPools))}
	for _, d := range s.Devices {
		a := d.Attributes
		all = append(all, fmt.Sprintln(d.Resource, d.State, d.NumaNodes, len(d.Slots), d.PciAddress, d.Uuid, d.Parent, len(a), a["linkSpeed"], a["rdma"], a["pcieRoot"]))
	}
	for _, p := range s.Pods {
		for _, c := range p.Containers {
			all = append(all, fmt.Sprintln(states(c.Cpus), len(c.Devices), c.Finished))
		}
	}
	slices.Sort(all)
	return all
}

func TestAnonymizingRemovesANameFromTheKernelsFilesAndKeepsTheAccount(t *testing.T) {
	c := namedByACompany().open(t)
	plain, _ := capture(t, c, false)
	for _, place := range []string{"net/acme0", "acme_ib", "acme_nic", "acme_core.sf.2", "ACME0001", "ACME Disk", "for Acme", "H100 Acme", "acme-kubepods", ":acme:", "podacme-etcd"} {
		if !strings.Contains(plain, place) {
			t.Errorf("a plain capture lacks %q, so the test shows nothing about it", place)
		}
	}
	text, anonymous := capture(t, c, true)
	assertLacks(t, strings.ToLower(text), "acme")
	snapshot := anonymous.Read(t.Context()).Snapshot
	assertEqual(t, "figures", figures(c.Read(t.Context()).Snapshot), figures(snapshot))
	assertEqual(t, "version", "v1.33.1", snapshot.Kubelet.Version)
}

func TestAnonymizingKeepsWhatIsKnownToBeSafe(t *testing.T) {
	c := everyField().open(t)
	_, anonymous := capture(t, c, true)
	before := c.Read(t.Context()).Snapshot
	after := anonymous.Read(t.Context()).Snapshot
	assertEqual(t, "kubelet", before.Kubelet, after.Kubelet)
	assertEqual(t, "taints", before.Scheduling, after.Scheduling)
	assertEqual(t, "declared resources", before.DeclaredResources, after.DeclaredResources)
	for _, d := range before.Devices {
		d.Pool = strings.Replace(d.Pool, "n1", "node-1", 1)
	}
	assertEqual(t, "devices", before.Devices, after.Devices)
	for _, key := range []string{"nvidia.com/gpu.product", "kubernetes.io/arch", "node.kubernetes.io/instance-type"} {
		assertEqual(t, key, before.Labels[key], after.Labels[key])
	}
}

func TestAnonymizingRemovesAddressesAndNumbers(t *testing.T) {
	for _, secret := range []string{
		"10.42.7.19", "10-42-7-19", "fd12::7", "2001:db8:0:1::5", "00:1b:21:3a:4f:9c", "001b.213a.4f9c", "001b213a4f9c",
		"123456789012", "1234-5678-9012", "9f86d081884c7d659a2feaa0c55ad015", "3M",
	} {
		t.Run(secret, func(t *testing.T) {
			f := node{gpus: []string{secret, "gpu1", "gpu2", "gpu3"}}.files().
				put("node.json", object{
					"metadata": object{"name": "n1", "labels": object{"nvidia.com/owner": "acct-" + secret, "nvidia.com/gpu.product": secret}},
					"spec":     object{"taints": []object{{"key": "nvidia.com/gpu", "value": secret, "effect": "NoSchedule"}}},
				}).
				put("capture.json", object{"declaredResources": []object{{"name": "fpga", "members": []string{secret}, "attributes": object{"owner": secret}}}})
			text, _ := capture(t, f.open(t), true)
			assertLacks(t, text, secret)
		})
	}
}

func TestAnonymizingKeepsANumberOnlyInANumericField(t *testing.T) {
	values := object{"memory": "81920", "driver.version": "550.54.15", "owner": "4711", "tenant": "5e1f0a3c-abcd-4f00-beef-0123456789ab"}
	labels := object{}
	for key, value := range values {
		labels["nvidia.com/"+key] = value
	}
	f := node{gpus: fourGPUs}.files().put("capture.json", object{
		"labels":            labels,
		"declaredResources": []object{{"name": "fpga", "members": []string{"0000:3b:00.0", gpuUUID}, "attributes": values}},
	})
	text, anonymous := capture(t, f.open(t), true)
	assertLacks(t, text, `"4711"`)
	assertLacks(t, text, `"5e1f0a3c`)
	snapshot := anonymous.Read(t.Context()).Snapshot
	declared := snapshot.DeclaredResources[0]
	assertEqual(t, "members", []string{"0000:3b:00.0", gpuUUID}, declared.Members)
	for _, key := range []string{"memory", "driver.version"} {
		assertEqual(t, "label "+key, values[key].(string), snapshot.Labels["nvidia.com/"+key])
		assertEqual(t, "attribute "+key, values[key].(string), declared.Attributes[key])
	}
}
