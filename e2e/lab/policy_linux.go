package lab

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/headroom/headroom/e2e/lab/internal/fakecri"
)

// Policy is the part of a kubelet's configuration that governs admission.
type Policy struct {
	// Topology is the Topology Manager's policy.
	Topology string
	PodScope bool
	// Options are NAME, which is set to true, or NAME=VALUE.
	TopologyOptions, CPUOptions []string
	// NoCPUManager chooses the CPU Manager's policy none in place of static.
	NoCPUManager bool
	// StaticMemory chooses the Memory Manager's policy Static in place of None.
	StaticMemory bool
	// ReservedCPUs is a CPU list. When it is empty, the kubelet reserves 1500m and picks the CPUs.
	ReservedCPUs string
	// PodLevelManagers switches on the feature gate PodLevelResourceManagers, which kubelets have from 1.36.
	PodLevelManagers bool
}

type object = map[string]any

func (p Policy) kubeletConfig(minor, numaNodes int, address string) ([]byte, error) {
	systemReserved := object{"memory": fmt.Sprintf("%dGi", numaNodes)}
	if p.ReservedCPUs == "" {
		systemReserved["cpu"] = "1500m"
	}
	config := object{
		"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		"address": address, "healthzPort": 0, "nodeStatusUpdateFrequency": "1s",
		"containerRuntimeEndpoint": "unix://" + fakecri.Socket, "volumePluginDir": kubeletDir + "/volume-plugins",

		// These keep the kubelet from needing anything of the host.
		"cgroupsPerQOS": false, "enforceNodeAllocatable": []string{}, "cgroupDriver": "cgroupfs",
		"protectKernelDefaults": true, "oomScoreAdj": 0, "makeIPTablesUtilChains": false, "failSwapOn": false,
		"localStorageCapacityIsolation": false, "resolvConf": "",

		"evictionHard": object{"memory.available": "100Mi"}, "systemReserved": systemReserved, "reservedSystemCPUs": p.ReservedCPUs,
		"topologyManagerPolicy": p.Topology, "topologyManagerScope": "container", "topologyManagerPolicyOptions": options(p.TopologyOptions),
		"cpuManagerPolicy": "static", "cpuManagerPolicyOptions": options(p.CPUOptions), "memoryManagerPolicy": "None",
	}
	gates := object{}
	if len(p.CPUOptions) > 0 {
		gates["CPUManagerPolicyAlphaOptions"] = true
	}
	if p.PodLevelManagers {
		gates["PodLevelResourceManagers"] = true
	}
	if minor >= 36 {
		// With this gate, the kubelet reads the cgroup of each pod that has pod-level resources. The lab has no such cgroups.
		gates["InPlacePodLevelResourcesVerticalScaling"] = false
	}
	config["featureGates"] = gates
	if p.PodScope {
		config["topologyManagerScope"] = "pod"
	}
	if p.NoCPUManager {
		config["cpuManagerPolicy"] = "none"
	}
	if p.StaticMemory {
		// These must add up to systemReserved and evictionHard.
		reserved := []object{{"numaNode": 0, "limits": object{"memory": "1124Mi"}}}
		for numa := 1; numa < numaNodes; numa++ {
			reserved = append(reserved, object{"numaNode": numa, "limits": object{"memory": "1Gi"}})
		}
		config["memoryManagerPolicy"] = "Static"
		config["reservedMemory"] = reserved
	}
	return json.Marshal(config)
}

func options(list []string) map[string]string {
	values := map[string]string{}
	for _, option := range list {
		name, value, _ := strings.Cut(option, "=")
		values[name] = cmp.Or(value, "true")
	}
	return values
}
