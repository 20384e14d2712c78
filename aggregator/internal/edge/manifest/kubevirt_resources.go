package manifest

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// This file works out what KubeVirt requests for the container that runs a machine, under KubeVirt's default configuration.

const (
	kubevirtDevicePrefix = "devices.kubevirt.io/"
	// maxVirtualCPUs bounds each factor of a machine's CPUs, so that their product cannot overflow.
	maxVirtualCPUs = 4096
)

type vmDomain struct {
	Resources struct {
		Requests           corev1.ResourceList `json:"requests"`
		Limits             corev1.ResourceList `json:"limits"`
		OvercommitOverhead bool                `json:"overcommitGuestOverhead"`
	} `json:"resources"`
	CPU struct {
		Cores           int64     `json:"cores"`
		Sockets         int64     `json:"sockets"`
		Threads         int64     `json:"threads"`
		Dedicated       bool      `json:"dedicatedCpuPlacement"`
		IsolateEmulator bool      `json:"isolateEmulatorThread"`
		Realtime        *struct{} `json:"realtime"`
		Model           string    `json:"model"`
		Features        []struct {
			Name   string `json:"name"`
			Policy string `json:"policy"`
		} `json:"features"`
	} `json:"cpu"`
	Memory struct {
		Guest     resource.Quantity `json:"guest"`
		HugePages struct {
			PageSize string `json:"pageSize"`
		} `json:"hugepages"`
	} `json:"memory"`
	IOThreads struct {
		Count int64 `json:"supplementalPoolThreadCount"`
	} `json:"ioThreads"`
	LaunchSecurity *struct{} `json:"launchSecurity"`
	Devices        vmDevices `json:"devices"`
}

type vmDevices struct {
	GPUs                []vmHostDevice `json:"gpus"`
	HostDevices         []vmHostDevice `json:"hostDevices"`
	Interfaces          []vmInterface  `json:"interfaces"`
	Filesystems         []struct{}     `json:"filesystems"`
	TPM                 *struct{}      `json:"tpm"`
	AttachPodInterface  *bool          `json:"autoattachPodInterface"`
	AttachGraphics      *bool          `json:"autoattachGraphicsDevice"`
	AttachSerialConsole *bool          `json:"autoattachSerialConsole"`
	LogSerialConsole    *bool          `json:"logSerialConsole"`
	AttachVSOCK         bool           `json:"autoattachVSOCK"`
}

// vmHostDevice names a device plugin's resource, or else one of the machine's claims.
type vmHostDevice struct {
	Resource corev1.ResourceName `json:"deviceName"`
	Claim    string              `json:"claimName"`
}

type vmInterface struct {
	Model string    `json:"model"`
	SRIOV *struct{} `json:"sriov"`
}

func (d *vmDomain) check(path string) *Error {
	numbers := []struct {
		field string
		value int64
	}{
		{"cpu.cores", d.CPU.Cores}, {"cpu.sockets", d.CPU.Sockets}, {"cpu.threads", d.CPU.Threads},
		{"ioThreads.supplementalPoolThreadCount", d.IOThreads.Count},
	}
	for _, number := range numbers {
		if number.value < 0 || number.value > maxVirtualCPUs {
			return badField(member(path, number.field), "%d is not between 0 and %d", number.value, maxVirtualCPUs)
		}
	}
	_, bad := checkAmounts(map[string]string{"guest": d.Memory.Guest.String()}, path+".memory")
	if pageSize := d.Memory.HugePages.PageSize; pageSize != "" && bad == nil {
		_, bad = parseQuantity(pageSize, path+".memory.hugepages.pageSize")
	}
	return cmp.Or(bad, checkResources(amounts(d.Resources.Requests), amounts(d.Resources.Limits), path+".resources"))
}

// guestRequest returns the memory that the machine requests, before overhead.
func (d *vmDomain) guestRequest() *resource.Quantity {
	for _, given := range []*resource.Quantity{d.Resources.Requests.Memory(), d.Resources.Limits.Memory()} {
		if !given.IsZero() {
			return given
		}
	}
	return &d.Memory.Guest
}

func (d *vmDomain) virtualCPUs() int64 {
	cpu := &d.CPU
	if cpu.Cores+cpu.Sockets+cpu.Threads > 0 {
		return max(cpu.Cores, 1) * max(cpu.Sockets, 1) * max(cpu.Threads, 1)
	}
	return cmp.Or(d.Resources.Limits.Cpu().Value(), d.Resources.Requests.Cpu().Value(), 1)
}

// isGuaranteed reports whether KubeVirt makes the pod Guaranteed.
func (d *vmDomain) isGuaranteed() bool {
	requests := d.Resources.Requests
	limits := d.Resources.Limits
	isFixed := func(name corev1.ResourceName) bool {
		limit, hasLimit := limits[name]
		request, hasRequest := requests[name]
		return hasLimit && (!hasRequest || request.Equal(limit))
	}
	return d.CPU.Dedicated || (isFixed(corev1.ResourceCPU) && isFixed(corev1.ResourceMemory))
}

// helperResources returns the resources of a container that KubeVirt adds, which requests its limits in a Guaranteed pod.
func (d *vmDomain) helperResources(requests, limits corev1.ResourceList) corev1.ResourceRequirements {
	if d.isGuaranteed() {
		return guaranteed(limits)
	}
	return corev1.ResourceRequirements{Requests: requests, Limits: limits}
}

// memoryOverhead returns the bytes that the processes around the guest need.
func (d *vmDomain) memoryOverhead(architecture string) int64 {
	const (
		processesMiB      = 248
		perVirtualCPUMiB  = 8
		bytesPerPageTable = 512
	)
	devices := &d.Devices
	hasSRIOV := slices.ContainsFunc(devices.Interfaces, func(i vmInterface) bool { return i.SRIOV != nil })
	extras := []struct {
		applies bool
		mib     int64
	}{
		{ptr.Deref(devices.AttachGraphics, true), 32},
		{architecture == "arm64", 128},
		{hasSRIOV || len(devices.GPUs)+len(devices.HostDevices) > 0, 1024},
		{devices.TPM != nil, 53},
		{d.isGuaranteed(), 100},
	}
	total := processesMiB + perVirtualCPUMiB*d.virtualCPUs()
	for _, extra := range extras {
		if extra.applies {
			total += extra.mib
		}
	}
	return total*mebibyte + d.guestRequest().Value()/bytesPerPageTable
}

// computeResources returns the resources of the container that runs the guest. evenCPUs rounds its dedicated CPUs up to an even number.
func (d *vmDomain) computeResources(architecture string, evenCPUs bool) corev1.ResourceRequirements {
	resources := corev1.ResourceRequirements{
		Requests: mergeInto(corev1.ResourceList{}, d.Resources.Requests),
		Limits:   mergeInto(corev1.ResourceList{}, d.Resources.Limits),
	}
	d.setMemory(&resources, d.memoryOverhead(architecture))
	d.setCPUs(&resources, evenCPUs)
	d.Devices.addTo(&resources)

	const storageOverhead = 50_000_000
	addAmount(resources.Requests, corev1.ResourceEphemeralStorage, storageOverhead)
	if _, limited := resources.Limits[corev1.ResourceEphemeralStorage]; limited {
		addAmount(resources.Limits, corev1.ResourceEphemeralStorage, storageOverhead)
	}
	return resources
}

func addAmount(list corev1.ResourceList, name corev1.ResourceName, amount int64) {
	sum := list[name].DeepCopy()
	sum.Add(*resource.NewQuantity(amount, resource.BinarySI))
	list[name] = sum
}

func (d *vmDomain) setMemory(resources *corev1.ResourceRequirements, overhead int64) {
	request := d.guestRequest().Value()
	inHugePages := int64(0)
	if pageSize := d.Memory.HugePages.PageSize; pageSize != "" {
		inHugePages = min(request, cmp.Or(d.Memory.Guest.Value(), request))
		name := corev1.ResourceName(corev1.ResourceHugePagesPrefix + pageSize)
		addAmount(resources.Requests, name, inHugePages)
		addAmount(resources.Limits, name, inHugePages)
	}
	request -= inHugePages
	if inHugePages > 0 || !d.Resources.OvercommitOverhead {
		request += overhead
	}
	resources.Requests[corev1.ResourceMemory] = *resource.NewQuantity(request, resource.BinarySI)
	if _, limited := resources.Limits[corev1.ResourceMemory]; limited {
		addAmount(resources.Limits, corev1.ResourceMemory, overhead-inHugePages)
	}
	if d.CPU.Dedicated {
		resources.Limits[corev1.ResourceMemory] = resources.Requests[corev1.ResourceMemory]
	}
}

func (d *vmDomain) setCPUs(resources *corev1.ResourceRequirements, evenCPUs bool) {
	// By default, ten virtual CPUs share one CPU of the node.
	const milliCPUsPerSharedCPU = 100
	cpus := d.virtualCPUs() + d.IOThreads.Count
	if !d.CPU.Dedicated {
		if resources.Requests.Cpu().IsZero() && resources.Limits.Cpu().IsZero() {
			resources.Requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(cpus*milliCPUsPerSharedCPU, resource.DecimalSI)
		}
		return
	}
	if d.CPU.IsolateEmulator {
		cpus++
		if evenCPUs {
			cpus += cpus % 2
		}
	}
	overrideResources(resources, guaranteed(corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI)}))
}

// addTo asks for the machine's host devices, and for the devices through which KubeVirt reaches the kernel.
func (d *vmDevices) addTo(resources *corev1.ResourceRequirements) {
	hasDefaultInterface := len(d.Interfaces) == 0 && ptr.Deref(d.AttachPodInterface, true)
	hasVirtio := slices.ContainsFunc(d.Interfaces, func(i vmInterface) bool { return i.Model == "" || i.Model == "virtio" })
	kernelDevices := map[corev1.ResourceName]bool{
		"kvm":         true,
		"tun":         hasDefaultInterface || len(d.Interfaces) > 0,
		"vhost-net":   hasDefaultInterface || hasVirtio,
		"vhost-vsock": d.AttachVSOCK,
	}
	counts := corev1.ResourceList{}
	for name, isNeeded := range kernelDevices {
		if isNeeded {
			addAmount(counts, kubevirtDevicePrefix+name, 1)
		}
	}
	for _, device := range slices.Concat(d.GPUs, d.HostDevices) {
		claim := corev1.ResourceClaim{Name: device.Claim}
		switch {
		case device.Resource != "":
			addAmount(counts, device.Resource, 1)
		case device.Claim != "" && !slices.Contains(resources.Claims, claim):
			resources.Claims = append(resources.Claims, claim)
		}
	}
	overrideResources(resources, guaranteed(counts))
}
