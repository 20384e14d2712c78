package deviceuse

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/collector/internal/nvml"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// dcgmFullScale has the value that each of dcgm-exporter's metrics of utilization has at full load.
// A MIG instance has only the last of these metrics.
var dcgmFullScale = map[string]float64{
	"DCGM_FI_DEV_GPU_UTIL":          100,
	"DCGM_FI_DEV_ENC_UTIL":          100,
	"DCGM_FI_DEV_DEC_UTIL":          100,
	"DCGM_FI_PROF_GR_ENGINE_ACTIVE": 1,
}

const (
	dcgmMemoryMiB = "DCGM_FI_DEV_FB_USED"
	// DCGM gives a number near 2^31, or a larger one, in place of a value that it lacks.
	dcgmMaxMiB = 1 << 24
)

// dcgmDevice is a GPU or a MIG instance, as dcgm-exporter names it.
type dcgmDevice struct {
	// gpuUUID and gpuName are those of the whole GPU, also for a MIG instance. gpuName is such as "nvidia0".
	gpuUUID, gpuName string
	// instance is the id of the GPU instance, and is empty for a whole GPU.
	instance string
	// owner is NAMESPACE/POD/CONTAINER, if dcgm-exporter knows one.
	owner string

	// hasComputeMetric is set once a metric other than those of the video engines has been seen.
	hasComputeMetric         bool
	utilization, memoryBytes *float64
}

type dcgmDevices []*dcgmDevice

func (s Sources) readDCGM(ctx context.Context) (dcgmDevices, error) {
	if s.DCGM == nil {
		return nil, nil
	}
	text, err := s.DCGM(ctx)
	if err != nil {
		return nil, fmt.Errorf("dcgm-exporter: %w", err)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("dcgm-exporter: %w", err)
	}

	var devices dcgmDevices
	for _, name := range slices.Sorted(maps.Keys(families)) {
		if dcgmFullScale[name] == 0 && name != dcgmMemoryMiB {
			continue
		}
		for _, metric := range families[name].GetMetric() {
			devices.deviceOf(metric).add(name, metric.GetGauge().GetValue()+metric.GetUntyped().GetValue())
		}
	}
	for _, device := range devices {
		// Idle video engines do not show that a GPU is idle.
		if !device.hasComputeMetric {
			device.utilization = nil
		}
	}
	return devices, nil
}

// deviceOf returns the device that a series is about. It adds the device if that is new.
func (all *dcgmDevices) deviceOf(metric *dto.Metric) *dcgmDevice {
	labels := map[string]string{}
	for _, pair := range metric.GetLabel() {
		labels[pair.GetName()] = pair.GetValue()
	}
	uuid := cmp.Or(labels["UUID"], labels["uuid"])
	for _, device := range *all {
		if device.gpuUUID == uuid && device.instance == labels["GPU_I_ID"] {
			return device
		}
	}

	device := &dcgmDevice{
		gpuUUID:  uuid,
		gpuName:  labels["device"],
		instance: labels["GPU_I_ID"],
		owner:    path.Join(labels["namespace"], labels["pod"], labels["container"]),
	}
	*all = append(*all, device)
	return device
}

func (d *dcgmDevice) add(metric string, value float64) {
	if metric == dcgmMemoryMiB {
		if value >= 0 && value < dcgmMaxMiB {
			d.memoryBytes = new(value * (1 << 20))
		}
		return
	}

	// A MIG instance's figure can be a little above its full scale.
	share := value / dcgmFullScale[metric]
	isValid := share >= 0 && share < 2
	if !isValid {
		return
	}
	d.utilization = new(max(min(1, share), ptr.Deref(d.utilization, 0)))
	d.hasComputeMetric = d.hasComputeMetric || metric == "DCGM_FI_DEV_GPU_UTIL" || metric == "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
}

// migInstance names a MIG instance as dcgm-exporter does. gpu is the GPU's UUID or its name.
type migInstance struct{ gpu, id string }

// migIDPattern matches the ids "MIG-GPU-UUID/3/0" of older drivers, and "nvidia0/gi3" of GKE.
var migIDPattern = regexp.MustCompile(`^(?:MIG-)?([^/]+)/(?:gi)?(\d+)(?:/\d+)?$`)

// migInstanceOf returns the zero value for a whole GPU, and for an instance that neither its id nor NVML places.
func migInstanceOf(device *headroomv1.Device, fromNVML []nvml.Use) migInstance {
	for _, measured := range fromNVML {
		if measured.UUID == uuidOf(device) && measured.ParentUUID != "" {
			return migInstance{gpu: measured.ParentUUID, id: strconv.Itoa(measured.GPUInstance)}
		}
	}
	if match := migIDPattern.FindStringSubmatch(device.GetId()); match != nil {
		return migInstance{gpu: match[1], id: match[2]}
	}
	return migInstance{}
}

// find returns dcgm-exporter's figures for a device, or nil.
func (all dcgmDevices) find(device *headroomv1.Device, instance migInstance, snapshot *headroomv1.NodeSnapshot) *dcgmDevice {
	// A Service may lead to the dcgm-exporter of another node, whose GPUs have the same names as those here.
	isOfThisNode := func(gpuUUID string) bool {
		return slices.ContainsFunc(snapshot.GetDevices(), func(d *headroomv1.Device) bool { return d.GetUuid() == gpuUUID })
	}
	for _, measured := range all {
		isWholeGPU := measured.instance == "" && measured.gpuUUID == uuidOf(device)
		isOnItsGPU := instance.gpu == measured.gpuUUID || instance.gpu == measured.gpuName && isOfThisNode(measured.gpuUUID)
		if isWholeGPU || instance.id != "" && instance.id == measured.instance && isOnItsGPU {
			return measured
		}
	}
	if instance.id == "" && strings.HasPrefix(device.GetId(), "MIG-") {
		return all.findByOwner(device, snapshot)
	}
	return nil
}

// findByOwner matches a MIG instance by the container that has it, if that container has no other instance.
func (all dcgmDevices) findByOwner(device *headroomv1.Device, snapshot *headroomv1.NodeSnapshot) *dcgmDevice {
	isDevice := func(held *headroomv1.DeviceAllocation) bool { return held.GetDevice() == device.GetId() }
	for _, pod := range snapshot.GetPods() {
		for _, container := range pod.GetContainers() {
			if container.GetFinished() || !slices.ContainsFunc(container.GetDevices(), isDevice) {
				continue
			}
			owner := path.Join(pod.GetNamespace(), pod.GetName(), container.GetName())
			owned := slices.DeleteFunc(slices.Clone(all), func(d *dcgmDevice) bool { return d.instance == "" || d.owner != owner })
			if len(owned) == 1 {
				return owned[0]
			}
		}
	}
	return nil
}
