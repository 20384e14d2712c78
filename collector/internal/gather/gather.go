// Package gather reads every source of a node, so that a source that fails or hangs does not stop the others.
package gather

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"path"
	"sync"
	"time"

	"github.com/headroom/headroom/collector/internal/account"
	"github.com/headroom/headroom/collector/internal/cgroups"
	"github.com/headroom/headroom/collector/internal/checkpoint"
	"github.com/headroom/headroom/collector/internal/hardware"
	"github.com/headroom/headroom/collector/internal/kubeletconfig"
	"github.com/headroom/headroom/collector/internal/names"
	"github.com/headroom/headroom/collector/internal/nvml"
	"github.com/headroom/headroom/collector/internal/objects"
	"github.com/headroom/headroom/collector/internal/podresources"
	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/collector/internal/sysfs"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// DefaultKubeletDir is where a kubelet keeps its files unless told otherwise.
const DefaultKubeletDir = "var/lib/kubelet"

const (
	forever = time.Duration(math.MaxInt64)
	// kubeletStartup is how long after making its socket a kubelet may still list no pods.
	kubeletStartup = 5 * time.Second
	// slowPoll is how often the Node object and NVML are asked while nothing hints at a change.
	slowPoll = time.Minute
	// largeListInterval is how often the allocatable devices are read on a node that has tens of thousands of device ids.
	// A change in the Device Manager's state causes an earlier reading.
	largeListInterval = 5 * time.Minute
	// nodeLag is how long a kubelet may take to tell the API server of its devices.
	nodeLag = 15 * time.Second
)

// Services are the APIs that a live host answers. A capture stores their replies beside its files.
type Services interface {
	List(ctx context.Context, socket string) (*podresources.List, error)
	Allocatable(ctx context.Context, socket string) (*podresources.Allocatable, error)
	Configz(ctx context.Context) (*kubeletconfig.Config, error)
	Pods(ctx context.Context) (*objects.Pods, error)
	Node(ctx context.Context, name string) (*objects.Node, error)
	GPUs(ctx context.Context) ([]nvml.GPU, error)
}

// Setup says what to read.
type Setup struct {
	// Root is the host's "/".
	Root     fs.FS
	Services Services
	Declared func(context.Context) ([]*headroomv1.DeclaredResource, error)
	// NodeName wins over the kubelet's name for the node. DefaultName is used when there is neither.
	NodeName, DefaultName string
	// KubeletDir is below Root. When empty it is found from the kubelet's flags.
	KubeletDir string
	// Timeout limits the read of each source. It is 0 for a capture.
	Timeout time.Duration
	// Failures are the sources that failed when a capture was made.
	Failures map[string]error
	// ReadsEveryFile also reads the files that another source makes needless, so that a capture has them.
	ReadsEveryFile bool
}

// Gatherer reads one node again and again. It is not safe for concurrent use.
type Gatherer struct {
	Setup
	// sourceStatus maps the name of a source to its *sourceStatus.
	sourceStatus sync.Map

	machine  sysfs.Reader
	hardware hardware.Reader
	runtimes names.RuntimeReader
	cgroups  cgroups.Reader

	cpuState       parsedFile[checkpoint.CPUs]
	memoryState    parsedFile[checkpoint.Memory]
	deviceState    parsedFile[checkpoint.Devices]
	allocatedState parsedFile[checkpoint.Allocated]

	kubelet          kubeletRun
	configz, config  cached[*kubeletconfig.Config]
	node             cached[*objects.Node]
	gpus             cached[[]nvml.GPU]
	allocatable      cached[*podresources.Allocatable]
	lastRegistered   map[string]checkpoint.IDList
	lastNode         *objects.Node
	lastDeclared     []*headroomv1.DeclaredResource
	lastAllocatable  *podresources.Allocatable
	devicesChangedAt time.Time
}

// kubeletRun is one run of the kubelet, during which its flags and configuration do not change.
type kubeletRun struct {
	dir   string
	flags kubeletconfig.Flags
	// started is when the kubelet made its socket. It is zero when there is no socket.
	started time.Time
}

// Outcome is one reading of every source.
type Outcome struct {
	Facts     account.Facts
	Durations map[string]time.Duration
	// Folders, below the root, are where a change to the node would show.
	Folders []string
	// ExpectsChange is true if a source is expected to change without any event in Folders.
	ExpectsChange bool
	// FilesHidden is true if a kubelet answers, but its state files cannot be seen.
	FilesHidden bool
}

// Gather reads every source.
func (g *Gatherer) Gather(ctx context.Context) Outcome {
	r := &reading{Gatherer: g, ctx: ctx, errors: map[string]error{}, durations: map[string]time.Duration{}}
	var facts account.Facts
	g.findKubelet(r)
	if g.Timeout > 0 {
		facts.Now = time.Now()
		facts.KubeletIsNew = !g.kubelet.started.IsZero() && facts.Now.Sub(g.kubelet.started).Abs() < kubeletStartup
	}
	name := cmp.Or(g.NodeName, g.kubelet.flags.NodeName(), g.DefaultName)
	maxAge := slowPoll
	if time.Since(g.devicesChangedAt) < nodeLag {
		maxAge = time.Second
	}

	var others sync.WaitGroup
	others.Go(func() { facts.Machine = readSource(r, source.Machine, withRoot(g.Root, g.machine.Read)) })
	others.Go(func() { facts.Hardware = readSource(r, source.PCI, g.readHardware) })
	// When one GPU fails, NVML still describes the others.
	others.Go(func() { facts.GPUs = g.gpus.get(r, source.NVML, max(maxAge, kubeletStartup), g.Services.GPUs) })
	others.Go(func() {
		// While a file is being rewritten or the API server is away, the last good value still holds.
		declared := readSource(r, source.Declared, g.Declared)
		if !source.Failed(r.errorOf(source.Declared)) {
			g.lastDeclared = declared
		}
	})
	others.Go(func() {
		read := func(ctx context.Context) (*objects.Node, error) { return g.Services.Node(ctx, name) }
		g.lastNode = cmp.Or(g.node.get(r, source.Node, maxAge, read), g.lastNode)
	})
	socket := path.Join(g.kubelet.dir, podresources.SocketFile)
	allocatableIsLong := g.lastAllocatable.HasAmounts()
	if !allocatableIsLong {
		others.Go(func() { facts.Allocatable = g.readAllocatable(r, socket, 0) })
	}
	facts.Config = g.readConfig(r)
	podLogDir := names.PodLogDir
	if facts.Config != nil && facts.Config.PodLogsDir != "" {
		podLogDir = kubeletconfig.BelowRoot(facts.Config.PodLogsDir)
	}
	g.readOwners(r, &facts, socket, podLogDir)
	if allocatableIsLong {
		facts.Allocatable = g.readLongAllocatable(r, socket, facts.Devices)
	}
	others.Wait()

	g.noteDeviceChanges(facts.Allocatable)
	facts.Node = g.lastNode
	facts.Declared = g.lastDeclared
	facts.Errors = r.errors
	facts.Name = cmp.Or(g.NodeName, reportedName(facts), name)
	nodeIsBehind := facts.Node != nil && time.Since(g.devicesChangedAt) < nodeLag
	return Outcome{
		Facts:         facts,
		Durations:     r.durations,
		Folders:       g.foldersToWatch(facts, podLogDir),
		ExpectsChange: facts.KubeletIsNew || nodeIsBehind,
		FilesHidden:   facts.List != nil && source.IsAbsent(r.errors[source.CPUManager]),
	}
}

func (g *Gatherer) foldersToWatch(facts account.Facts, podLogDir string) []string {
	folders := []string{podLogDir, names.ContainerLogDir, path.Dir(deviceFile)}
	for _, folder := range []string{".", "pod-resources", "pods"} {
		folders = append(folders, path.Join(g.kubelet.dir, folder))
	}
	if facts.Cgroups != nil {
		folders = append(folders, facts.Cgroups.Folders...)
	}
	if facts.Runtimes != nil {
		folders = append(folders, facts.Runtimes.Folders...)
	}
	return folders
}

func withRoot[T any](root fs.FS, read func(fs.FS) (T, error)) func(context.Context) (T, error) {
	return func(context.Context) (T, error) { return read(root) }
}

func reportedName(facts account.Facts) string {
	if facts.Node != nil {
		return facts.Node.Metadata.Name
	}
	if facts.Pods != nil {
		if nodes := facts.Pods.NodeNames(); len(nodes) == 1 {
			return nodes[0]
		}
	}
	return ""
}

func (g *Gatherer) readHardware(context.Context) (*hardware.Inventory, error) {
	inventory, err := g.hardware.Read(g.Root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, source.Absent("this host has no PCI bus")
	}
	return inventory, err
}

// readOwners reads the kubelet's list first, and then the sources in which a pod appears later in its life. That way,
// every listed pod is found in the other sources.
func (g *Gatherer) readOwners(r *reading, facts *account.Facts, socket, podLogDir string) {
	g.readGrants(r, facts, socket)
	facts.Pods = readSource(r, source.Pods, g.Services.Pods)
	facts.Logs = readSource(r, source.PodLogs, func(context.Context) (*names.Logs, error) {
		return names.ReadLogs(g.Root, podLogDir)
	})
	unnamed := facts.Pods == nil && (facts.Logs == nil || len(facts.Logs.Containers) == 0)
	facts.Runtimes = readSource(r, source.Runtimes, func(context.Context) (*names.Runtimes, error) {
		return g.runtimes.Read(g.Root, unnamed)
	})
	known := facts.Runtimes.CgroupIDs()
	skipLimits := g.podsWithExactLimits(facts.Pods)
	facts.Cgroups = readSource(r, source.Cgroups, func(context.Context) (*cgroups.Tree, error) {
		return g.cgroups.Read(g.Root, known, skipLimits)
	})
}

// podsWithExactLimits returns the UIDs of the pods that have a Pod object. The limits on a pod's cgroup only stand in
// for that object, so they need not be read.
func (g *Gatherer) podsWithExactLimits(pods *objects.Pods) map[string]bool {
	if pods == nil || g.ReadsEveryFile {
		return nil
	}
	uids := make(map[string]bool, len(pods.Items))
	for _, pod := range pods.Items {
		uids[pod.UID()] = true
	}
	return uids
}
