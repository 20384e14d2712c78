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

// Facts is what the sources said. One that is absent or failed leaves its field
// nil, except that GPUs has those that NVML could read.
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
	// Node is the last one read, even if its source has failed since.
	Node *objects.Node

	// Errors has an entry for every source: nil, source.Absent or a fault.
	Errors map[string]error
	// Now is zero for a capture, which cannot show how long anything has lasted.
	Now time.Time
	// KubeletIsNew says that the kubelet's socket is only moments old.
	KubeletIsNew bool
}

// History is what one reading hands to the next. The zero value is a first reading's.
type History struct {
	// Slots are those that the kubelet has offered, with their NUMA nodes. It
	// stops describing one that turns unhealthy.
	Slots map[grant.Slot]cpuset.Set
	// mismatches is by container id.
	mismatches map[string]mismatch
}

// Result is the account of a node.
type Result struct {
	Snapshot *headroomv1.NodeSnapshot
	History  History
	// Owners are those whose use can be measured.
	Owners []Owner
	// RecheckAt is when time alone may change the account. Zero is never.
	RecheckAt time.Time
}

// Owner ties a name to what can be measured of it.
type Owner struct {
	Namespace, Pod, Container string
	// Cgroup is nil when it has none.
	Cgroup    *cgroups.Container
	Exclusive cpuset.Set
	// Shared says that it runs in the default pool and holds no CPUs.
	Shared bool
}
