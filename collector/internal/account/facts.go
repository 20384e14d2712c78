// Package account reconciles what the sources say of a node into one snapshot.
// It is pure: it reads no file and no clock.
package account

import (
	"time"

	"github.com/headroom/headroom/collector/internal/cgroups"
	"github.com/headroom/headroom/collector/internal/checkpoint"
	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/hardware"
	"github.com/headroom/headroom/collector/internal/kubeletconfig"
	"github.com/headroom/headroom/collector/internal/names"
	"github.com/headroom/headroom/collector/internal/nvml"
	"github.com/headroom/headroom/collector/internal/objects"
	"github.com/headroom/headroom/collector/internal/podresources"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Facts is what the sources reported. A source that is absent or failed leaves its field nil, except that GPUs has
// the GPUs that NVML could read.
type Facts struct {
	Name   string
	Labels map[string]string

	Machine  *headroomv1.Machine
	Cgroups  *cgroups.Tree
	Hardware *hardware.Inventory
	GPUs     []nvml.GPU
	Declared []*headroomv1.DeclaredResource
	Logs     *names.Logs
	Runtimes *names.Runtimes

	List        *podresources.List
	Allocatable *podresources.Allocatable
	CPUs        *checkpoint.CPUs
	Memory      *checkpoint.Memory
	Devices     *checkpoint.Devices
	Allocated   *checkpoint.Allocated
	Config      *kubeletconfig.Config
	Pods        *objects.Pods
	// Node is the last Node object that was read, even if its source has failed since.
	Node *objects.Node

	// Errors has an entry for every source: nil, source.Absent or a fault.
	Errors map[string]error
	// Now is zero for a capture, which cannot show how long anything has lasted.
	Now time.Time
	// KubeletIsNew says that the kubelet's socket is only moments old.
	KubeletIsNew bool
}

// History is what one reading hands to the next. The first reading takes the zero value.
type History struct {
	// Slots are the device ids that the kubelet has offered, with their NUMA nodes. They are remembered because the
	// kubelet stops reporting an id that turns unhealthy.
	Slots map[grant.Slot]cpuset.Set
	// mismatches is keyed by container id.
	mismatches map[string]mismatch
}

// Result is what Reconcile makes of one reading.
type Result struct {
	Snapshot *headroomv1.NodeSnapshot
	History  History
	// Owners are the containers and pods whose usage can be measured.
	Owners []Owner
	// RecheckAt is when the snapshot may change although no source does. The zero time means never.
	RecheckAt time.Time
}

// Owner is a container or a pod, with what is needed to measure its usage.
type Owner struct {
	Namespace, Pod, Container string
	// Cgroup is nil for an owner without a cgroup.
	Cgroup    *cgroups.Container
	Exclusive cpuset.Set
	// Shared is true if the owner runs in the default pool and holds no CPUs.
	Shared bool
}
