// Package gather reads every source of a node, so that none can stop another.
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
	// startup is how long after making its socket a kubelet may still list no pods.
	startup = 5 * time.Second
	// slowChange is how often the Node object and NVML are asked while nothing hints at a change.
	slowChange = time.Minute
	// nodeLag is how long a kubelet may take to tell the API server of its devices.
	nodeLag = 15 * time.Second
)

// Services is what a live host is asked for, and a capture keeps beside its files.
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
	// NodeName wins over what the kubelet calls the node, and that over DefaultName.
	NodeName, DefaultName string
	// KubeletDir is below Root. When empty it is found from the kubelet's flags.
	KubeletDir string
	// Timeout is for each source. A capture has none.
	Timeout time.Duration
	// Failures are the sources that failed when a capture was made.
	Failures map[string]error
}

// Gatherer reads one node again and again. It is not safe for concurrent use.
type Gatherer struct {
	Setup
	patience sync.Map // Of *patience, by source.

	machine  sysfs.Reader
	hardware hardware.Reader
	runtimes names.RuntimeReader

	kubelet         incarnation
	configz, config cached[*kubeletconfig.Config]
	node            cached[*objects.Node]
	gpus            cached[[]nvml.GPU]
	lastNode        *objects.Node
	lastDeclared    []*headroomv1.DeclaredResource
	offered         *podresources.Allocatable
	offersChanged   time.Time
}

// incarnation is one run of the kubelet, during which its flags and configuration hold.
type incarnation struct {
	dir     string
	flags   kubeletconfig.Flags
	started time.Time // Zero when there is no socket.
}

// Outcome is one reading of every source.
type Outcome struct {
	Facts     account.Facts
	Durations map[string]time.Duration
	// Folders, below the root, are where a change to the node would show.
	Folders []string
	// Settling says that a source is expected to change without any sign in Folders.
	Settling bool
	// Blind says that a kubelet answers but that its files are out of sight.
	Blind bool
}

// Gather reads every source.
func (g *Gatherer) Gather(ctx context.Context) Outcome {
	r := &round{Gatherer: g, ctx: ctx, errors: map[string]error{}, durations: map[string]time.Duration{}}
	var facts account.Facts
	g.findKubelet(r)
	if g.Timeout > 0 {
		facts.Now = time.Now()
		facts.KubeletIsNew = !g.kubelet.started.IsZero() && facts.Now.Sub(g.kubelet.started).Abs() < startup
	}
	name := cmp.Or(g.NodeName, g.kubelet.flags.NodeName(), g.DefaultName)
	maxAge := slowChange
	if time.Since(g.offersChanged) < nodeLag {
		maxAge = time.Second
	}

	var others sync.WaitGroup
	others.Go(func() { facts.Machine = ask(r, source.Machine, withRoot(g.Root, g.machine.Read)) })
	others.Go(func() { facts.Hardware = ask(r, source.PCI, g.readHardware) })
	// When one GPU fails, NVML still describes the others.
	others.Go(func() { facts.GPUs = g.gpus.get(r, source.NVML, max(maxAge, startup), g.Services.GPUs) })
	others.Go(func() {
		// While a file is being rewritten or the API server is away, what they said last still holds.
		if declared := ask(r, source.Declared, g.Declared); !source.Failed(r.errorOf(source.Declared)) {
			g.lastDeclared = declared
		}
	})
	others.Go(func() {
		read := func(ctx context.Context) (*objects.Node, error) { return g.Services.Node(ctx, name) }
		g.lastNode = cmp.Or(g.node.get(r, source.Node, maxAge, read), g.lastNode)
	})
	socket := path.Join(g.kubelet.dir, podresources.SocketFile)
	others.Go(func() {
		facts.Allocatable = ask(r, source.Allocatable, func(ctx context.Context) (*podresources.Allocatable, error) {
			return g.Services.Allocatable(ctx, socket)
		})
	})
	facts.Config = g.readConfig(r)
	podLogDir := names.PodLogDir
	if facts.Config != nil && facts.Config.PodLogsDir != "" {
		podLogDir = kubeletconfig.BelowRoot(facts.Config.PodLogsDir)
	}
	g.readOwners(r, &facts, socket, podLogDir)
	others.Wait()

	g.noteOffers(facts.Allocatable)
	facts.Node = g.lastNode
	facts.Declared = g.lastDeclared
	facts.Errors = r.errors
	facts.Name = cmp.Or(g.NodeName, reportedName(facts), name)
	folders := []string{podLogDir, names.ContainerLogDir}
	for _, folder := range []string{".", "device-plugins", "pod-resources", "pods"} {
		folders = append(folders, path.Join(g.kubelet.dir, folder))
	}
	if facts.Cgroups != nil {
		folders = append(folders, facts.Cgroups.Folders...)
	}
	if facts.Runtimes != nil {
		folders = append(folders, facts.Runtimes.Folders...)
	}
	settling := facts.KubeletIsNew || facts.Node != nil && time.Since(g.offersChanged) < nodeLag
	blind := facts.List != nil && source.IsAbsent(r.errors[source.CPUManager])
	return Outcome{Facts: facts, Durations: r.durations, Folders: folders, Settling: settling, Blind: blind}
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

// readOwners goes from the kubelet's list to what a pod gets later in its
// life, so that whatever is listed is found in the rest.
func (g *Gatherer) readOwners(r *round, facts *account.Facts, socket, podLogDir string) {
	g.readGrants(r, facts, socket)
	facts.Pods = ask(r, source.Pods, g.Services.Pods)
	facts.Logs = ask(r, source.PodLogs, func(context.Context) (*names.Logs, error) { return names.ReadLogs(g.Root, podLogDir) })
	unnamed := facts.Pods == nil && (facts.Logs == nil || len(facts.Logs.Containers) == 0)
	facts.Runtimes = ask(r, source.Runtimes, func(context.Context) (*names.Runtimes, error) { return g.runtimes.Read(g.Root, unnamed) })
	known := facts.Runtimes.CgroupIDs()
	facts.Cgroups = ask(r, source.Cgroups, func(context.Context) (*cgroups.Tree, error) { return cgroups.Read(g.Root, known) })
}
