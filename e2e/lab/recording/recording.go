// Package recording holds what a real kubelet decided, and compares advice with it.
//
// A file is gzipped JSON lines: a Header, then one Decision a line.
package recording

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/e2e/lab/hardware"
)

// Run is one kubelet's decisions, in order.
type Run struct {
	Header
	Decisions []Decision
}

// Header describes the node while it is empty and all of its devices are healthy.
type Header struct {
	Name string `json:"run"`
	// Mode is "random", or "repeat" where the same pods meet an empty node again and again.
	Mode string `json:"mode"`
	// Seed fixes the pods drawn, but not the kubelet's pick among equal devices.
	Seed uint64 `json:"seed"`
	// KubeletVersion is as `kubelet --version` prints it.
	KubeletVersion string            `json:"kubelet_version"`
	KubeletConfig  json.RawMessage   `json:"kubelet_config"`
	Machine        hardware.Machine  `json:"machine"`
	Devices        []hardware.Device `json:"devices"`
	// Allocatable is the reply to GetAllocatableResources.
	Allocatable     json.RawMessage     `json:"allocatable"`
	NodeAllocatable corev1.ResourceList `json:"node_allocatable"`
}

// Decision is what the kubelet did with one pod.
type Decision struct {
	Seq    int   `json:"seq"`
	Before State `json:"before"`
	// Pod is as the API server stored it, less the fields that do not bear on admission.
	Pod corev1.Pod `json:"pod"`
	// Admitted means that the kubelet started every container. Otherwise it failed the pod.
	Admitted bool   `json:"admitted"`
	Reason   string `json:"reason"`
	Message  string `json:"message"`
	// After is the pod's entry in List.
	After json.RawMessage `json:"after"`
	// Hints are the merged topology hints in the kubelet's log.
	Hints []Hint `json:"best_hints"`
	// Cpusets has every container, so also the init containers that List leaves out.
	Cpusets map[string]Cpuset `json:"cri,omitempty"`
}

// State is what an exporter could read on the node.
type State struct {
	// Pods are the admitted pods that have not been deleted.
	Pods []corev1.Pod `json:"pods"`
	// List is the reply to PodResources' List.
	List json.RawMessage `json:"list"`
	// The kubelet's files, which can still hold deleted and rejected pods.
	CPUManager    json.RawMessage `json:"cpu_manager_state"`
	MemoryManager json.RawMessage `json:"memory_manager_state"`
	DeviceEntries json.RawMessage `json:"device_checkpoint_entries"`
	// While some device is unhealthy, these replace the header's.
	Unhealthy       []string            `json:"unhealthy,omitempty"`
	Allocatable     json.RawMessage     `json:"allocatable,omitempty"`
	NodeAllocatable corev1.ResourceList `json:"node_allocatable,omitempty"`
}

// Hint is the Topology Manager's choice for a container or, with no container, for the pod.
type Hint struct {
	Container string          `json:"container"`
	Hint      json.RawMessage `json:"hint"`
}

// Cpuset is where the kubelet told the runtime to confine a new container.
type Cpuset struct {
	CPUs string `json:"cpuset_cpus"`
	Mems string `json:"cpuset_mems"`
}

// WentBothWays reports whether the kubelet gave the decision's pod the other verdict too, on an empty node.
func (r *Run) WentBothWays(d Decision) bool {
	return r.Mode == "repeat" && slices.ContainsFunc(r.Decisions, func(other Decision) bool {
		return other.Admitted != d.Admitted && reflect.DeepEqual(other.Pod.Spec, d.Pod.Spec)
	})
}

// Read reads the run in a file.
func Read(path string) (*Run, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	lines := json.NewDecoder(unzipped)
	run := &Run{}
	if err := lines.Decode(&run.Header); err != nil {
		return nil, fmt.Errorf("%s: line 1: %w", path, err)
	}
	for {
		var decision Decision
		if err := lines.Decode(&decision); errors.Is(err, io.EOF) {
			return run, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", path, len(run.Decisions)+2, err)
		}
		run.Decisions = append(run.Decisions, decision)
	}
}

// Write writes the run to a file.
func (r *Run) Write(path string) error {
	var file bytes.Buffer
	zipped, err := gzip.NewWriterLevel(&file, gzip.BestCompression)
	if err != nil {
		return err
	}
	lines := json.NewEncoder(zipped)
	if err := lines.Encode(r.Header); err != nil {
		return err
	}
	for _, decision := range r.Decisions {
		if err := lines.Encode(decision); err != nil {
			return err
		}
	}
	if err := zipped.Close(); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o644)
}
