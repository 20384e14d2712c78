package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	nodeTypeKind = "NodeType"
	// maxNodeTypeCPUs and maxNodeTypeDevices are far above what any machine has.
	maxNodeTypeCPUs    = 4096
	maxNodeTypeDevices = 256
	maxNodeTypeNUMA    = 8
)

// NodeType is a checked description of hardware that a fleet need not have.
type NodeType struct {
	Name string
	// Spec has its defaults filled in.
	Spec        *headroomv1.NodeTypeSpec
	MemoryBytes int64
	Taints      []corev1.Taint
}

// NodeTypes reads a file of NodeType objects. Any other kind in it is an error.
func NodeTypes(data []byte, source string) (types []NodeType, _ error) {
	if err := checkRequestSize(data, source); err != nil {
		return nil, err
	}
	err := Decode(bytes.NewReader(data), source, func(o Object) error {
		nodeType, bad := o.nodeType()
		if bad != nil {
			return bad.at(o.Place)
		}
		types = append(types, nodeType)
		return nil
	})
	if err == nil && types == nil {
		err = fmt.Errorf("%s has no %s", source, nodeTypeKind)
	}
	return types, err
}

func (o Object) nodeType() (NodeType, *Error) {
	t := NodeType{Name: o.Name, Spec: &headroomv1.NodeTypeSpec{}}
	if o.Kind != nodeTypeKind {
		return t, badField("kind", "is %s, and must be %s", clip(o.Kind), nodeTypeKind)
	}
	// An instance type can have capitals and underscores, as Azure's do.
	if o.Name == "" || len(validation.IsValidLabelValue(o.Name)) > 0 {
		return t, badField("metadata.name", "needs 1 to 63 letters, digits, dashes, underscores and dots")
	}
	if bad := o.intoHeadroomKind("spec", t.Spec); bad != nil {
		return t, bad
	}
	spec := t.Spec
	spec.NumaNodes = cmp.Or(spec.GetNumaNodes(), 1)
	spec.ThreadsPerCore = cmp.Or(spec.GetThreadsPerCore(), 2)
	spec.TopologyManagerPolicy = cmp.Or(spec.GetTopologyManagerPolicy(), "none")
	if bad := cmp.Or(checkNodeTypeCPUs(spec), checkNodeTypeDevices(spec), checkNodeTypeLabels(spec.GetLabels())); bad != nil {
		return t, bad
	}
	memory, err := resource.ParseQuantity(spec.GetMemory())
	leastGiB := 2 * int64(spec.GetNumaNodes())
	if err != nil || memory.CmpInt64(leastGiB<<30) < 0 || memory.CmpInt64(1<<50) > 0 {
		return t, badField("spec.memory", "%q is not a quantity from %dGi to 1Pi, such as 512Gi", clip(spec.GetMemory()), leastGiB)
	}
	t.MemoryBytes = memory.Value()
	for i, text := range spec.GetTaints() {
		taint, isValid := parseTaint(text)
		if !isValid {
			return t, badField(element("spec.taints", i), "%q is not KEY[=VALUE]:EFFECT, such as nvidia.com/gpu:NoSchedule", clip(text))
		}
		t.Taints = append(t.Taints, taint)
	}
	return t, nil
}

func checkNodeTypeCPUs(spec *headroomv1.NodeTypeSpec) *Error {
	policies := []string{"none", "best-effort", "restricted", "single-numa-node"}
	threads := spec.GetThreadsPerCore()
	switch {
	case spec.GetNumaNodes() < 1 || spec.GetNumaNodes() > maxNodeTypeNUMA:
		return badField("spec.numaNodes", "must be from 1 to %d", maxNodeTypeNUMA)
	case threads != 1 && threads != 2:
		return badField("spec.threadsPerCore", "must be 1 or 2")
	case spec.GetCpus() < 2*threads || spec.GetCpus() > maxNodeTypeCPUs:
		return badField("spec.cpus", "must be from %d to %d", 2*threads, maxNodeTypeCPUs)
	case spec.GetCpus()%(threads*spec.GetNumaNodes()) != 0:
		return badField("spec.cpus", "%d cannot be divided into %d NUMA nodes with cores of %d threads", spec.GetCpus(), spec.GetNumaNodes(), threads)
	case !slices.Contains(policies, spec.GetTopologyManagerPolicy()):
		return badField("spec.topologyManagerPolicy", "must be one of %s", strings.Join(policies, ", "))
	}
	return nil
}

func checkNodeTypeDevices(spec *headroomv1.NodeTypeSpec) *Error {
	total := int32(0)
	for i, devices := range spec.GetDevices() {
		field := element("spec.devices", i)
		isQualified := len(validation.IsQualifiedName(devices.GetResource())) == 0
		switch {
		case !isQualified || !strings.Contains(devices.GetResource(), "/"):
			return badField(field+".resource", "%q is not the name of an extended resource, such as nvidia.com/gpu", clip(devices.GetResource()))
		case devices.GetCount() < 1 || devices.GetCount() > maxNodeTypeDevices-total:
			return badField(field+".count", "must be at least 1, with at most %d devices in all", maxNodeTypeDevices)
		}
		total += devices.GetCount()
	}
	return nil
}

func checkNodeTypeLabels(labels map[string]string) *Error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if faults := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(labels[key])); len(faults) > 0 {
			return badField(member("spec.labels", clip(key)), "is not a valid label: %s", faults[0])
		}
	}
	return nil
}

func parseTaint(text string) (_ corev1.Taint, isValid bool) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	isValidPair := len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0
	return taint, isValidPair && slices.Contains(effects, taint.Effect)
}
