package lab

import "github.com/headroom/headroom/e2e/lab/hardware"

// Scenario is a node and the pods that test it.
type Scenario struct {
	Name   string
	Shape  hardware.Shape
	Policy Policy
	Mix    Mix
}

var (
	twoNUMA        = hardware.Shape{Sockets: 2, NUMANodes: 2, CoresPerNUMA: 8, Threads: 2}
	fourNUMA       = hardware.Shape{Sockets: 2, NUMANodes: 4, CoresPerNUMA: 4, Threads: 2}
	threeNUMANoSMT = hardware.Shape{Sockets: 3, NUMANodes: 3, CoresPerNUMA: 10, Threads: 1}
	interleaved    = hardware.Shape{Sockets: 2, NUMANodes: 2, CoresPerNUMA: 10, Threads: 2, Interleaved: true}
	unevenFour     = hardware.Shape{
		Sockets:         4,
		NUMANodes:       4,
		CoresPerNUMA:    4,
		Threads:         2,
		UnevenDistances: true,
	}
	unevenSix = hardware.Shape{
		Sockets:         2,
		NUMANodes:       6,
		CoresPerNUMA:    3,
		Threads:         2,
		UnevenDistances: true,
	}
	chiplets        = hardware.Shape{Sockets: 2, NUMANodes: 2, CoresPerNUMA: 12, Threads: 2, CoresPerL3: 3}
	chipletsNoSMT   = hardware.Shape{Sockets: 1, NUMANodes: 2, CoresPerNUMA: 16, Threads: 1, CoresPerL3: 4}
	fourChiplets    = hardware.Shape{Sockets: 2, NUMANodes: 4, CoresPerNUMA: 6, Threads: 2, CoresPerL3: 2}
	cachePerSocket  = hardware.Shape{Sockets: 2, NUMANodes: 4, CoresPerNUMA: 4, Threads: 2, CoresPerL3: 8}
	socketsInNUMA   = hardware.Shape{Sockets: 4, NUMANodes: 2, CoresPerNUMA: 8, Threads: 2, CoresPerL3: 4}
	eightNUMA       = hardware.Shape{Sockets: 2, NUMANodes: 8, CoresPerNUMA: 4, Threads: 2}
	fiveNUMANoSMT   = hardware.Shape{Sockets: 1, NUMANodes: 5, CoresPerNUMA: 7, Threads: 1}
	nineNUMA        = hardware.Shape{Sockets: 3, NUMANodes: 9, CoresPerNUMA: 2, Threads: 2}
	tenNUMA         = hardware.Shape{Sockets: 2, NUMANodes: 4, CPULess: 6, CoresPerNUMA: 4, Threads: 2}
	twelveNUMA      = hardware.Shape{Sockets: 2, NUMANodes: 8, CPULess: 4, CoresPerNUMA: 3, Threads: 2}
	gpusOnOneOfTwo  = hardware.Shape{Sockets: 2, NUMANodes: 2, CoresPerNUMA: 8, Threads: 2, GPUNUMANodes: []int{1}}
	gpusOnTwoOfFour = hardware.Shape{Sockets: 2, NUMANodes: 4, CoresPerNUMA: 4, Threads: 2, GPUNUMANodes: []int{1, 3}}
	cpuLess         = hardware.Shape{Sockets: 2, NUMANodes: 2, CPULess: 2, CoresPerNUMA: 8, Threads: 2}
)

var (
	someDevices = map[string]float64{hardware.GPU: .35, hardware.NIC: .15, hardware.Bridge: .06, hardware.FPGA: .06, hardware.Dongle: .05}
	// The kubelet tries every combination of every resource's sets of NUMA nodes.
	// With many NUMA nodes it answers in seconds only if pods ask for few resources.
	onlyGPUs = map[string]float64{hardware.GPU: .4}
	fewGPUs  = map[string]float64{hardware.GPU: .15}

	everyday = Mix{
		Init:       .35,
		Sidecar:    .45,
		WideCPUs:   .12,
		WideMemory: .08,
		HugePages:  .2,
		Devices:    someDevices,
		WholeCores: .4,
		Unhealthy:  1,
	}
	wide       = Mix{Init: .2, Sidecar: .4, WideCPUs: .5, Devices: fewGPUs, WholeCores: .2}
	wideCores  = Mix{Init: .2, Sidecar: .4, WideCPUs: .5, Devices: fewGPUs, WholeCores: .93}
	most       = Mix{Init: .15, Sidecar: .4, WideCPUs: .2, MostCPUs: .4, WholeCores: .2}
	mostCores  = Mix{Init: .15, Sidecar: .4, WideCPUs: .2, MostCPUs: .4, WholeCores: .93}
	cpus       = Mix{Init: .25, Sidecar: .4, WideCPUs: .2, Devices: fewGPUs, WholeCores: .2}
	cores      = Mix{Init: .25, Sidecar: .4, WideCPUs: .2, Devices: fewGPUs, WholeCores: .93}
	wideAll    = Mix{Init: .2, Sidecar: .4, WideCPUs: .4, WideMemory: .25, Devices: onlyGPUs}
	manyNUMA   = Mix{Init: .2, Sidecar: .4, WideCPUs: .25, Devices: onlyGPUs, Unhealthy: 1}
	manyPinned = Mix{Init: .2, Sidecar: .4, WideCPUs: .2, WideMemory: .25}
	failing    = Mix{
		Init:      .2,
		Sidecar:   .4,
		WideCPUs:  .1,
		Devices:   map[string]float64{hardware.GPU: .8, hardware.NIC: .15},
		Unhealthy: 4,
	}
	oddDevices = Mix{
		Init:      .3,
		Sidecar:   .4,
		WideCPUs:  .1,
		Devices:   map[string]float64{hardware.Bridge: .5, hardware.FPGA: .45, hardware.GPU: .1},
		Unhealthy: 1,
	}
	podLevel = Mix{
		Init:       .3,
		Sidecar:    .5,
		PodLevel:   .6,
		Overhead:   .15,
		WideCPUs:   .12,
		WideMemory: .08,
		HugePages:  .2,
		Devices:    someDevices,
	}
	overhead = Mix{
		Init:       .3,
		Sidecar:    .5,
		Overhead:   .75,
		WideCPUs:   .15,
		WideMemory: .1,
		HugePages:  .1,
		Devices:    someDevices,
	}
	sidecars = Mix{
		Init:       .9,
		Sidecar:    .55,
		WideCPUs:   .08,
		WideMemory: .06,
		HugePages:  .15,
		Devices:    someDevices,
		WholeCores: .9,
	}
	initPages  = Mix{Init: .85, Sidecar: .35, WideCPUs: .05, WideMemory: .08, HugePages: .5, Devices: fewGPUs}
	oddAmounts = Mix{
		Init:        .4,
		Sidecar:     .4,
		WideCPUs:    .1,
		OddMemory:   .3,
		HugePages:   .1,
		Devices:     map[string]float64{hardware.GPU: .6, hardware.NIC: .4, hardware.Dongle: .15},
		ZeroDevices: .5,
		Unhealthy:   1,
	}
	noDevices = Mix{
		Init:        .3,
		Sidecar:     .4,
		WideCPUs:    .3,
		Devices:     map[string]float64{hardware.GPU: .7, hardware.NIC: .5, hardware.FPGA: .2},
		ZeroDevices: .65,
	}
	lopsided = Mix{
		Init:        .2,
		Sidecar:     .4,
		WideCPUs:    .3,
		WideMemory:  .2,
		Devices:     map[string]float64{hardware.GPU: .7, hardware.NIC: .2},
		ZeroDevices: .1,
	}
	podLevelWithoutDevices = Mix{Init: .3, Sidecar: .5, PodLevel: .8, WideCPUs: .1, WideMemory: .08, HugePages: .15}
	memory                 = Mix{
		Init:       .35,
		Sidecar:    .4,
		WideCPUs:   .1,
		WideMemory: .22,
		HugePages:  .35,
		Devices:    someDevices,
	}
)

const (
	none       = "none"
	bestEffort = "best-effort"
	restricted = "restricted"
	singleNUMA = "single-numa-node"

	closest     = "prefer-closest-numa-nodes"
	upTo12NUMA  = "max-allowable-numa-nodes=12"
	fullCores   = "full-pcpus-only"
	acrossNUMA  = "distribute-cpus-across-numa"
	acrossCores = "distribute-cpus-across-cores"
	uncore      = "prefer-align-cpus-by-uncorecache"
	bySocket    = "align-by-socket"
	strict      = "strict-cpu-reservation"
)

func with(options ...string) []string { return options }

// Scenarios returns a spread of policies, options, machines and pods, for the kubelet on PATH.
func Scenarios() []Scenario {
	if kubeletMinor() < 36 {
		return commonScenarios()
	}
	return append(commonScenarios(), podLevelManagerScenarios()...)
}

func podLevelManagerScenarios() []Scenario {
	var scenarios []Scenario
	add := func(name string, shape hardware.Shape, policy Policy, mix Mix) {
		policy.PodLevelManagers = true
		policy.ReservedCPUs = "0,16"
		scenarios = append(scenarios, Scenario{"pod-managers-" + name, shape, policy, mix})
	}
	add("none", twoNUMA, Policy{Topology: none, StaticMemory: true}, podLevel)
	add("single", twoNUMA, Policy{Topology: singleNUMA}, podLevel)
	add("restricted-memory", twoNUMA, Policy{Topology: restricted, StaticMemory: true}, podLevel)
	add("single-pod", twoNUMA, Policy{Topology: singleNUMA, PodScope: true, StaticMemory: true}, podLevelWithoutDevices)
	add("best-effort-pod", fourNUMA, Policy{Topology: bestEffort, PodScope: true, StaticMemory: true}, podLevelWithoutDevices)
	add("restricted-cores-pod", twoNUMA, Policy{Topology: restricted, PodScope: true, CPUOptions: with(fullCores)}, podLevelWithoutDevices)
	return scenarios
}

func commonScenarios() []Scenario {
	return []Scenario{
		{"lopsided-best-effort", gpusOnTwoOfFour, Policy{Topology: bestEffort, ReservedCPUs: "0,16"}, lopsided},
		{"lopsided-best-effort-memory", gpusOnOneOfTwo, Policy{Topology: bestEffort, StaticMemory: true, ReservedCPUs: "0,16"}, lopsided},
		{"lopsided-best-effort-pod", gpusOnTwoOfFour, Policy{Topology: bestEffort, PodScope: true, StaticMemory: true}, lopsided},
		{"lopsided-restricted", gpusOnTwoOfFour, Policy{Topology: restricted, ReservedCPUs: "0,16"}, lopsided},
		{"across-numa-best-effort", fourNUMA, Policy{Topology: bestEffort, CPUOptions: with(acrossNUMA), ReservedCPUs: "0,16"}, wide},
		{"across-numa-none", threeNUMANoSMT, Policy{Topology: none, CPUOptions: with(acrossNUMA)}, wide},
		{"across-numa-cores-restricted", fourNUMA, Policy{Topology: restricted, CPUOptions: with(acrossNUMA, fullCores), ReservedCPUs: "0,16"}, wideCores},
		{"across-numa-cores-none", fourNUMA, Policy{Topology: none, CPUOptions: with(acrossNUMA, fullCores), ReservedCPUs: "0,4,21"}, wideCores},
		{"across-numa4-most-restricted", fourNUMA, Policy{Topology: restricted, CPUOptions: with(acrossNUMA), ReservedCPUs: "0"}, most},
		{"across-numa5-most-none", fiveNUMANoSMT, Policy{Topology: none, CPUOptions: with(acrossNUMA)}, most},
		{"across-numa6-most-cores", unevenSix, Policy{Topology: bestEffort, CPUOptions: with(acrossNUMA, fullCores), ReservedCPUs: "0,18"}, mostCores},
		{"across-numa8-most-none", eightNUMA, Policy{Topology: none, CPUOptions: with(acrossNUMA), ReservedCPUs: "0,9,32"}, most},
		{"across-numa8-most-best-effort", eightNUMA, Policy{Topology: bestEffort, CPUOptions: with(acrossNUMA, strict), ReservedCPUs: "0,32"}, most},
		{"closest-best-effort", unevenSix, Policy{Topology: bestEffort, TopologyOptions: with(closest), ReservedCPUs: "0,18"}, wideAll},
		{"closest-restricted-pod", unevenSix, Policy{Topology: restricted, PodScope: true, TopologyOptions: with(closest)}, wide},
		{"closest-memory", unevenFour, Policy{
			Topology:        bestEffort,
			TopologyOptions: with(closest),
			StaticMemory:    true,
			ReservedCPUs:    "0",
		}, wideAll},
		{"uncore-best-effort", chiplets, Policy{Topology: bestEffort, CPUOptions: with(uncore), ReservedCPUs: "0,24"}, cpus},
		{"uncore-cores-single", chiplets, Policy{Topology: singleNUMA, CPUOptions: with(uncore, fullCores), ReservedCPUs: "0,1,24"}, cores},
		{"uncore-nosmt-none", chipletsNoSMT, Policy{Topology: none, CPUOptions: with(uncore)}, cpus},
		{"uncore-cache-per-numa", fourNUMA, Policy{Topology: none, CPUOptions: with(uncore), ReservedCPUs: "0,16"}, cpus},
		{"uncore-cache-per-numa-restricted", twoNUMA, Policy{Topology: restricted, CPUOptions: with(uncore, fullCores), ReservedCPUs: "0,16"}, cores},
		{"uncore-by-socket-strict", fourChiplets, Policy{Topology: bestEffort, CPUOptions: with(uncore, bySocket, strict), ReservedCPUs: "0,7"}, wide},
		{"uncore-cache-per-socket", cachePerSocket, Policy{Topology: bestEffort, CPUOptions: with(uncore), ReservedCPUs: "0"}, cpus},
		{"by-socket-restricted", fourNUMA, Policy{Topology: restricted, CPUOptions: with(bySocket), ReservedCPUs: "0,16"}, wideAll},
		{"by-socket-across-numa-pod", unevenSix, Policy{Topology: bestEffort, PodScope: true, CPUOptions: with(bySocket, acrossNUMA)}, cpus},
		{"across-cores-best-effort", twoNUMA, Policy{Topology: bestEffort, CPUOptions: with(acrossCores), ReservedCPUs: "0,16"}, cpus},
		{"across-cores-none", interleaved, Policy{Topology: none, CPUOptions: with(acrossCores)}, cpus},
		{"across-cores-by-socket", fourNUMA, Policy{Topology: restricted, CPUOptions: with(acrossCores, bySocket, strict), ReservedCPUs: "0,5"}, wide},
		{"strict-reservation-cores", twoNUMA, Policy{Topology: bestEffort, CPUOptions: with(strict, fullCores), ReservedCPUs: "0,1,8,24"}, cores},
		{"strict-reservation-pod", fourNUMA, Policy{
			Topology:     restricted,
			PodScope:     true,
			CPUOptions:   with(strict),
			StaticMemory: true,
		}, everyday},
		{"numa9-restricted", nineNUMA, Policy{Topology: restricted, TopologyOptions: with(upTo12NUMA), ReservedCPUs: "0"}, manyNUMA},
		{"numa10-cpuless-memory", tenNUMA, Policy{Topology: bestEffort, TopologyOptions: with(upTo12NUMA, closest), StaticMemory: true}, manyPinned},
		{"numa10-cpuless-pod", tenNUMA, Policy{
			Topology:        bestEffort,
			PodScope:        true,
			TopologyOptions: with(upTo12NUMA),
			ReservedCPUs:    "0,16",
		}, manyNUMA},
		{"numa12-cpuless-single", twelveNUMA, Policy{
			Topology:        singleNUMA,
			TopologyOptions: with(upTo12NUMA),
			StaticMemory:    true,
			ReservedCPUs:    "0,24",
		}, everyday},
		{"cpuless-restricted-memory", cpuLess, Policy{Topology: restricted, StaticMemory: true, ReservedCPUs: "0,16"}, memory},
		{"sockets-in-numa-best-effort", socketsInNUMA, Policy{Topology: bestEffort}, cpus},
		{"sockets-in-numa-across-cores", socketsInNUMA, Policy{Topology: none, CPUOptions: with(acrossCores), ReservedCPUs: "5"}, cpus},
		{"unhealthy-restricted", twoNUMA, Policy{Topology: restricted, ReservedCPUs: "0,16"}, failing},
		{"unhealthy-best-effort-pod", fourNUMA, Policy{Topology: bestEffort, PodScope: true, ReservedCPUs: "0"}, failing},
		{"odd-devices-restricted", fourNUMA, Policy{Topology: restricted, ReservedCPUs: "0,16"}, oddDevices},
		{"odd-devices-single-pod", twoNUMA, Policy{Topology: singleNUMA, PodScope: true, ReservedCPUs: "0,16"}, oddDevices},
		{"odd-devices-best-effort", threeNUMANoSMT, Policy{Topology: bestEffort, ReservedCPUs: "0"}, oddDevices},
		{"odd-amounts-single", twoNUMA, Policy{Topology: singleNUMA, StaticMemory: true, ReservedCPUs: "0,16"}, oddAmounts},
		{"odd-amounts-best-effort-pod", twoNUMA, Policy{
			Topology:     bestEffort,
			PodScope:     true,
			StaticMemory: true,
			ReservedCPUs: "0,16",
		}, oddAmounts},
		{"zero-devices-restricted", fourNUMA, Policy{Topology: restricted, ReservedCPUs: "0,16"}, noDevices},
		{"zero-devices-single-pod", fourNUMA, Policy{Topology: singleNUMA, PodScope: true, ReservedCPUs: "0,16"}, noDevices},
		{"pod-level-single", twoNUMA, Policy{Topology: singleNUMA, StaticMemory: true, ReservedCPUs: "0,16"}, podLevel},
		{"pod-level-restricted-pod", twoNUMA, Policy{Topology: restricted, PodScope: true, StaticMemory: true}, podLevel},
		{"overhead-single-pod", twoNUMA, Policy{
			Topology:     singleNUMA,
			PodScope:     true,
			StaticMemory: true,
			ReservedCPUs: "0,16",
		}, overhead},
		{"sidecars-restricted", twoNUMA, Policy{
			Topology:     restricted,
			CPUOptions:   with(fullCores),
			StaticMemory: true,
			ReservedCPUs: "0,16",
		}, sidecars},
		{"init-pages-restricted-pod", twoNUMA, Policy{
			Topology:     restricted,
			PodScope:     true,
			StaticMemory: true,
			ReservedCPUs: "0,16",
		}, initPages},
		{"init-pages-best-effort-pod", fourNUMA, Policy{
			Topology:     bestEffort,
			PodScope:     true,
			StaticMemory: true,
			ReservedCPUs: "0,16",
		}, initPages},
		{"memory-only-restricted", twoNUMA, Policy{Topology: restricted, NoCPUManager: true, StaticMemory: true}, memory},
		{"memory-only-none", threeNUMANoSMT, Policy{
			Topology:     none,
			NoCPUManager: true,
			StaticMemory: true,
			ReservedCPUs: "0",
		}, memory},
	}
}
