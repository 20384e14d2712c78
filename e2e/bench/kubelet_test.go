//go:build bench

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/internal/cpuset"
)

const (
	podCount       = 110
	guaranteedPods = 30
	burstablePods  = 65
	containerBytes = 8 << 30
	reservedBytes  = 1 << 30
	gpuResource    = "nvidia.com/gpu"
	kubeletDir     = "var/lib/kubelet"
)

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
cpuManagerPolicy: static
reservedSystemCPUs: "0,128"
memoryManagerPolicy: Static
topologyManagerPolicy: single-numa-node
systemReserved: {memory: 1Gi}
evictionHard: {memory.available: 1Gi}
reservedMemory:
- {numaNode: 0, limits: {memory: 1Gi}}
- {numaNode: 1, limits: {memory: 1Gi}}`

// kubelet keeps a host's files and a PodResources server in step with its pods.
type kubelet struct {
	podresources.UnimplementedPodResourcesListerServer
	tree
	pods    []pod
	listing atomic.Pointer[podresources.ListPodResourcesResponse]
	calls   atomic.Int64
	// unitIDs is the ids of cardMemoryResource. It is set before an exporter starts.
	unitIDs []string
	// podObjects is the body of /pods, and podJSON each pod's part of it.
	podObjects atomic.Pointer[[]byte]
	podJSON    map[pod]json.RawMessage
}

func startKubelet(t *testing.T) *kubelet {
	k := &kubelet{tree: tree{t, t.TempDir(), rand.New(rand.NewPCG(1, 1))}, podJSON: map[pod]json.RawMessage{}}
	k.writeMachine()
	k.makeSystemCgroups()
	k.write(kubeletDir, map[string]any{"config.yaml": kubeletConfig})
	for place := range podCount {
		k.start(pod{place: place})
	}
	k.reconcile()

	listener, err := net.Listen("unix", k.path(kubeletDir+"/pod-resources/kubelet.sock"))
	k.must(err)
	limiter := rate.NewLimiter(100, 10)
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		k.calls.Add(1)
		if !limiter.Allow() {
			return nil, status.Error(codes.ResourceExhausted, "rejected by rate limit")
		}
		return handle(ctx, request)
	}))
	podresources.RegisterPodResourcesListerServer(server, k)
	go server.Serve(listener) //nolint:errcheck // It ends with Stop.
	t.Cleanup(server.Stop)
	return k
}

// start admits a pod and then runs it, in a real kubelet's order.
func (k *kubelet) start(p pod) {
	k.pods = append(k.pods, p)
	if p.guaranteed() {
		k.checkpoint()
	}
	k.recordAllocations()
	k.list()
	var limits cgroup
	for _, container := range p.containers() {
		limits.millis += p.millis(container)
		if p.guaranteed() {
			limits.limitBytes += containerBytes
		}
	}
	k.makeCgroup(p.cgroup(), limits)
	k.makeCgroup(p.containerCgroup("pause"), cgroup{hasProcesses: true})
	for _, container := range p.containers() {
		cpus := p.exclusive(container)
		if cpus.IsEmpty() {
			cpus = k.sharedPool()
		}
		k.makeCgroup(p.containerCgroup(container), cgroup{cpus: cpus, hasProcesses: true})
		k.write(p.logFolder(), map[string]any{container + "/0.log": ""})
		k.must(os.Symlink(path.Join("/", p.logFolder(), container, "0.log"), k.path(p.logLink(container))))
	}
}

// finish ends a pod. As on a real node, the state files keep it until the next admission.
func (k *kubelet) finish(p pod) {
	k.pods = slices.DeleteFunc(k.pods, func(other pod) bool { return other == p })
	k.list()
	k.removeCgroup(p.cgroup())
	k.must(os.RemoveAll(k.path(p.logFolder())))
	for _, container := range p.containers() {
		k.must(os.Remove(k.path(p.logLink(container))))
	}
}

func (k *kubelet) sharedPool() cpuset.Set {
	pool := threadsOf(0, coreCount)
	for _, p := range k.pods {
		pool = pool.Minus(p.exclusive("app"))
	}
	return pool
}

func (k *kubelet) reconcile() {
	for _, p := range k.pods {
		for _, container := range p.containers() {
			if p.exclusive(container).IsEmpty() {
				k.pin(p.containerCgroup(container), k.sharedPool())
			}
		}
	}
}

type object = map[string]any

func (k *kubelet) encode(state object) []byte {
	text, err := json.Marshal(state)
	k.must(err)
	return text
}

func (k *kubelet) save(name string, state object) {
	k.replace(path.Join(kubeletDir, name), k.encode(state))
}

func (k *kubelet) recordAllocations() {
	entries := object{}
	for _, p := range k.pods {
		containers := object{}
		for _, name := range p.containers() {
			containers[name] = p.resources(name)
		}
		entries[p.uid()] = object{"ContainerResources": containers}
	}
	k.save("allocated_pods_state", object{"data": string(k.encode(object{"entries": entries})), "checksum": 1})
}

func (k *kubelet) checkpoint() {
	cpus := object{}
	memory := object{}
	devices := []object{}
	var pinned [numaCount]int
	for _, p := range k.pods {
		if !p.guaranteed() {
			continue
		}
		cpus[p.uid()] = object{"app": p.exclusive("app").String()}
		blocks := object{}
		for _, container := range p.containers() {
			blocks[container] = []object{{"numaAffinity": []int{p.numa()}, "type": "memory", "size": containerBytes}}
			pinned[p.numa()]++
		}
		memory[p.uid()] = blocks
		if uuid, has := p.gpu("app"); has {
			devices = append(devices, object{
				"PodUID": p.uid(), "ContainerName": "app", "ResourceName": gpuResource,
				"DeviceIDs": object{fmt.Sprint(p.numa()): []string{uuid}}, "AllocResp": make([]byte, 600),
			})
		}
	}
	machine := object{}
	for numa, count := range pinned {
		machine[fmt.Sprint(numa)] = object{"numberOfAssignments": count, "cells": []int{numa}, "memoryMap": object{"memory": object{
			"total": numaBytes, "systemReserved": reservedBytes, "allocatable": numaBytes - reservedBytes,
			"reserved": count * containerBytes, "free": numaBytes - reservedBytes - count*containerBytes,
		}}}
	}
	var registered []string
	for gpu := range gpuCount {
		registered = append(registered, gpuUUID(gpu))
	}
	byResource := object{gpuResource: registered}
	if k.unitIDs != nil {
		byResource[cardMemoryResource] = k.unitIDs
	}
	k.save("device-plugins/kubelet_internal_checkpoint", object{"Data": object{"PodDeviceEntries": devices, "RegisteredDevices": byResource}, "Checksum": 1})
	k.save("cpu_manager_state", object{"policyName": "static", "defaultCpuSet": k.sharedPool().String(), "entries": cpus, "checksum": 1})
	k.save("memory_manager_state", object{"policyName": "Static", "machineState": machine, "entries": memory, "checksum": 1})
}

func (k *kubelet) list() {
	listing := &podresources.ListPodResourcesResponse{}
	for _, p := range k.pods {
		entry := &podresources.PodResources{Name: p.name(), Namespace: p.namespace()}
		for _, name := range p.containers() {
			container := &podresources.ContainerResources{Name: name, CpuIds: cpuIDs(p.exclusive(name))}
			if p.guaranteed() {
				container.Memory = append(container.Memory, memoryOn(p.numa(), containerBytes))
			}
			if uuid, has := p.gpu(name); has {
				container.Devices = append(container.Devices, gpuOn(p.numa(), uuid))
			}
			entry.Containers = append(entry.Containers, container)
		}
		listing.PodResources = append(listing.PodResources, entry)
	}
	k.listing.Store(listing)
	k.publishPodObjects()
}

// List shuffles the pods, since a real kubelet takes them from a map.
func (k *kubelet) List(context.Context, *podresources.ListPodResourcesRequest) (*podresources.ListPodResourcesResponse, error) {
	pods := slices.Clone(k.listing.Load().PodResources)
	rand.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	return &podresources.ListPodResourcesResponse{PodResources: pods}, nil
}

func (k *kubelet) GetAllocatableResources(context.Context, *podresources.AllocatableResourcesRequest) (*podresources.AllocatableResourcesResponse, error) {
	reply := &podresources.AllocatableResourcesResponse{CpuIds: cpuIDs(threadsOf(1, coreCount-1))}
	for numa := range numaCount {
		reply.Memory = append(reply.Memory, memoryOn(numa, numaBytes-reservedBytes))
	}
	for gpu := range gpuCount {
		reply.Devices = append(reply.Devices, gpuOn(numaOfGPU(gpu), gpuUUID(gpu)))
	}
	for _, id := range k.unitIDs {
		reply.Devices = append(reply.Devices, &podresources.ContainerDevices{ResourceName: cardMemoryResource, DeviceIds: []string{id}})
	}
	return reply, nil
}

func cpuIDs(cpus cpuset.Set) (ids []int64) {
	for cpu := range cpus.All() {
		ids = append(ids, int64(cpu))
	}
	return ids
}

func topology(numa int) *podresources.TopologyInfo {
	return &podresources.TopologyInfo{Nodes: []*podresources.NUMANode{{ID: int64(numa)}}}
}

func memoryOn(numa int, bytes uint64) *podresources.ContainerMemory {
	return &podresources.ContainerMemory{MemoryType: "memory", Size: bytes, Topology: topology(numa)}
}

func gpuOn(numa int, uuid string) *podresources.ContainerDevices {
	return &podresources.ContainerDevices{ResourceName: gpuResource, DeviceIds: []string{uuid}, Topology: topology(numa)}
}
