package manifest

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// This file works out what Spark requests for its own container.

const (
	mebibyte = 1 << 20
	// sparkMinOverhead is the least memory that Spark adds to the heap, in MiB.
	sparkMinOverhead = 384
)

// resources returns the requests and limits of the main container of one role.
func (s *sparkSpec) resources(role string, pod *sparkPod) (corev1.ResourceRequirements, *Error) {
	path := "spec." + role
	memory, bad := s.memoryMiB(role, pod)
	memoryLimit, badLimit := sparkSetting{pod.MemoryLimit, path + ".memoryLimit"}.mebibytes(memory, mebibyte)
	bad = cmp.Or(bad, badLimit)
	resources := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")},
		Limits:   corev1.ResourceList{},
	}
	resources.Requests[corev1.ResourceMemory] = *resource.NewQuantity(memory*mebibyte, resource.BinarySI)
	resources.Limits[corev1.ResourceMemory] = *resource.NewQuantity(memoryLimit*mebibyte, resource.BinarySI)
	set := func(list corev1.ResourceList, name corev1.ResourceName, setting sparkSetting) {
		if setting.value != "" && bad == nil {
			list[name], bad = parseQuantity(setting.value, setting.path)
		}
	}
	// A request for CPUs takes precedence over the number of cores.
	set(resources.Requests, corev1.ResourceCPU, s.setting(numberText(pod.Cores), path+".cores", "spark."+role+".cores"))
	set(resources.Requests, corev1.ResourceCPU, s.setting(pod.CoreRequest, path+".coreRequest", "spark.kubernetes."+role+".request.cores"))
	set(resources.Limits, corev1.ResourceCPU, s.setting(pod.CoreLimit, path+".coreLimit", "spark.kubernetes."+role+".limit.cores"))
	if vendor := s.Conf["spark."+role+".resource.gpu.vendor"]; vendor != "" {
		set(resources.Limits, corev1.ResourceName(vendor+"/gpu"), s.setting("", "", "spark."+role+".resource.gpu.amount"))
	}
	if pod.GPU.Name != "" && pod.GPU.Quantity > 0 {
		resources.Limits[corev1.ResourceName(pod.GPU.Name)] = *resource.NewQuantity(pod.GPU.Quantity, resource.DecimalSI)
	}
	return resources, bad
}

// memoryMiB returns the heap and its overhead and, for an executor, the memory that it has outside the JVM's heap.
func (s *sparkSpec) memoryMiB(role string, pod *sparkPod) (int64, *Error) {
	path := "spec." + role
	heap, badHeap := s.setting(pod.Memory, path+".memory", "spark."+role+".memory").mebibytes(1024, mebibyte)
	factor, badFactor := s.overheadFactor(role)
	least, badLeast := s.setting("", "", "spark."+role+".minMemoryOverhead").mebibytes(sparkMinOverhead, mebibyte)
	usualOverhead := max(int64(factor*float64(heap)), least)
	overhead, badOverhead := s.setting(pod.MemoryOverhead, path+".memoryOverhead", "spark."+role+".memoryOverhead").mebibytes(usualOverhead, mebibyte)
	total := heap + overhead
	bad := cmp.Or(badHeap, badFactor, badLeast, badOverhead)
	if role != "executor" {
		return total, bad
	}
	if s.Conf["spark.memory.offHeap.enabled"] == "true" {
		offHeap, badOffHeap := s.setting("", "", "spark.memory.offHeap.size").mebibytes(0, 1)
		total += offHeap
		bad = cmp.Or(bad, badOffHeap)
	}
	if s.Type == "Python" {
		python, badPython := s.setting("", "", "spark.executor.pyspark.memory").mebibytes(0, mebibyte)
		total += python
		bad = cmp.Or(bad, badPython)
	}
	return total, bad
}

// overheadFactor returns the share of the heap that Spark adds to it.
func (s *sparkSpec) overheadFactor(role string) (float64, *Error) {
	const maxFactor = 100
	setting := s.setting("", "", "spark."+role+".memoryOverheadFactor")
	if setting.value == "" {
		setting = s.setting(s.MemoryOverheadFactor, "spec.memoryOverheadFactor", "spark.kubernetes.memoryOverheadFactor")
	}
	switch {
	case setting.value != "":
	case s.Type == "Python" || s.Type == "R":
		return 0.4, nil
	default:
		return 0.1, nil
	}
	factor, err := strconv.ParseFloat(setting.value, 64)
	isInRange := factor >= 0 && factor <= maxFactor
	if err != nil || !isInRange {
		return 0, wrongType(setting.path, "a number from 0 to 100, such as 0.1", setting.value)
	}
	return factor, nil
}

var jvmSize = regexp.MustCompile(`^(\d{1,15})([kmgt]b?|b)?$`)

// mebibytes reads a size as the JVM writes it, in which each suffix is a power of 1,024. A bare number counts units of so many bytes.
func (s sparkSetting) mebibytes(absent, unit int64) (int64, *Error) {
	const maxBytes = 1 << 50
	if s.value == "" {
		return absent, nil
	}
	parts := jvmSize.FindStringSubmatch(strings.ToLower(strings.TrimSpace(s.value)))
	if parts == nil {
		return 0, wrongType(s.path, "a size such as 512m or 4g", s.value)
	}
	if suffix := parts[2]; suffix != "" {
		unit = 1 << (10 * strings.IndexByte("bkmgt", suffix[0]))
	}
	number, _ := strconv.ParseInt(parts[1], 10, 64) // Fifteen digits always fit.
	if number > maxBytes/unit {
		return 0, outOfRange(s.value, s.path)
	}
	return number * unit / mebibyte, nil
}
