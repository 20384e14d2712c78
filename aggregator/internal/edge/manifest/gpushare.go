package manifest

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A pod asks the KAI scheduler for part of a GPU with these annotations.
const (
	gpuFractionAnnotation = "gpu-fraction"
	gpuMemoryAnnotation   = "gpu-memory"
	gpuDevicesAnnotation  = "gpu-fraction-num-devices"
)

// podGPUShare returns nil for a pod that asks for no part of a GPU.
func podGPUShare(pod *corev1.Pod) *headroomv1.GPUShare {
	share, _ := parseGPUShare(pod, "") // validateAnnotations reports malformed annotations.
	return share
}

// parseGPUShare reads KAI's annotations, which lie at path, and refuses what KAI's webhook refuses.
// They mean nothing to a scheduler that is known to be another one. KAI itself can be installed under any name.
func parseGPUShare(pod *corev1.Pod, path string) (*headroomv1.GPUShare, *Error) {
	fraction, hasFraction := pod.Annotations[gpuFractionAnnotation]
	memory, hasMemory := pod.Annotations[gpuMemoryAnnotation]
	devices, hasDevices := pod.Annotations[gpuDevicesAnnotation]
	hasAny := hasFraction || hasMemory || hasDevices
	if !hasAny || isKnownScheduler(pod) {
		return nil, nil
	}
	if hasFraction == hasMemory {
		return nil, badField(path, "a share of a GPU needs exactly one of %s and %s", gpuFractionAnnotation, gpuMemoryAnnotation)
	}
	if asksForWholeGPUs(&pod.Spec) {
		return nil, badField(path, "a pod cannot ask for both part of a GPU and %s", model.SharedGPUResource)
	}

	share := &headroomv1.GPUShare{}
	var err error
	if hasFraction {
		share.Fraction, err = strconv.ParseFloat(fraction, 64)
		if err != nil || !isFraction(share.Fraction) {
			return nil, badField(member(path, gpuFractionAnnotation), "%.40q is not a number above 0 and below 1", fraction)
		}
	}
	if hasMemory {
		share.MemoryMib, err = strconv.ParseInt(memory, 10, 64)
		if err != nil || share.MemoryMib < 1 {
			return nil, badField(member(path, gpuMemoryAnnotation), "%.40q is not a whole number of MiB, written without a unit", memory)
		}
	}
	if hasDevices {
		count, err := strconv.ParseInt(devices, 10, 32)
		if err != nil || count < 1 {
			return nil, badField(member(path, gpuDevicesAnnotation), "%.40q is not a whole number from 1", devices)
		}
		share.Devices = int32(count)
	}
	return share, nil
}

func isFraction(number float64) bool { return number > 0 && number < 1 }

func asksForWholeGPUs(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(c corev1.Container) bool {
		_, hasLimit := c.Resources.Limits[model.SharedGPUResource]
		return hasLimit
	})
}

// checkGPUShare validates the share of a pod in a PlacementRequest.
func checkGPUShare(share *headroomv1.GPUShare, path string) *Error {
	switch {
	case share == nil:
		return nil
	case (share.Fraction == 0) == (share.MemoryMib == 0):
		return badField(path, "needs exactly one of fraction and memoryMib")
	case share.Fraction != 0 && !isFraction(share.Fraction):
		return badField(path+".fraction", "%v is not above 0 and below 1", share.Fraction)
	case share.MemoryMib < 0:
		return badField(path+".memoryMib", "%d is negative", share.MemoryMib)
	case share.Devices < 0:
		return badField(path+".devices", "%d is negative", share.Devices)
	}
	return nil
}
