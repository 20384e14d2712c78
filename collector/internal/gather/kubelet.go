package gather

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/headroom/headroom/collector/internal/checkpoint"
	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/kubeletconfig"
	"github.com/headroom/headroom/collector/internal/podresources"
	"github.com/headroom/headroom/collector/internal/source"
)

// findKubelet notices by its socket that the kubelet has restarted. The configuration is read again only then, since
// its files may be edited long before the kubelet restarts and reads them.
func (g *Gatherer) findKubelet(r *reading) {
	// This step has a timeout like a source, but the snapshot does not list it.
	const step = "kubelet_process"
	known := g.kubelet
	found := readSource(r, step, func(context.Context) (kubeletRun, error) {
		if !known.started.IsZero() && g.socketTime(known.dir).Equal(known.started) {
			return known, nil
		}
		found := kubeletRun{dir: cmp.Or(g.KubeletDir, g.usualKubeletDir())}
		found.flags = kubeletconfig.FindFlags(g.Root, found.dir)
		if dir, given := found.flags.Path("root-dir"); given && g.KubeletDir == "" {
			found.dir = dir
		}
		found.started = g.socketTime(found.dir)
		return found, nil
	})
	if r.errors[step] == nil {
		g.kubelet = found
	}
	delete(r.errors, step)
	g.kubelet.dir = cmp.Or(g.kubelet.dir, g.KubeletDir, DefaultKubeletDir)
	if g.kubelet.started.IsZero() || !g.kubelet.started.Equal(known.started) {
		g.configz.at = time.Time{}
		g.config.at = time.Time{}
		g.allocatable.at = time.Time{}
	}
}

// usualKubeletDirs are the kubelet's folders on most distributions, on k0s and on MicroK8s.
var usualKubeletDirs = []string{DefaultKubeletDir, "var/lib/k0s/kubelet", "var/snap/microk8s/common/var/lib/kubelet"}

// usualKubeletDir returns the first of the usual folders that a kubelet has run in.
func (g *Gatherer) usualKubeletDir() string {
	for _, file := range []string{podresources.SocketFile, checkpoint.CPUFile} {
		for _, dir := range usualKubeletDirs {
			if _, err := fs.Stat(g.Root, path.Join(dir, file)); err == nil {
				return dir
			}
		}
	}
	return DefaultKubeletDir
}

func (g *Gatherer) socketTime(kubeletDir string) time.Time {
	info, err := fs.Stat(g.Root, path.Join(kubeletDir, podresources.SocketFile))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (g *Gatherer) readConfig(r *reading) *kubeletconfig.Config {
	if served := g.configz.get(r, source.Configz, forever, g.Services.Configz); served != nil {
		r.record(source.KubeletConfig, 0, g.Failures[source.KubeletConfig])
		return served
	}
	kubelet := g.kubelet
	return g.config.get(r, source.KubeletConfig, forever, func(context.Context) (*kubeletconfig.Config, error) {
		return kubeletconfig.Read(g.Root, kubelet.dir, kubelet.flags)
	})
}

// readAllocatable asks the kubelet what it can grant, unless an answer that is younger than maxAge is at hand.
func (g *Gatherer) readAllocatable(r *reading, socket string, maxAge time.Duration) *podresources.Allocatable {
	allocatable := g.allocatable.get(r, source.Allocatable, maxAge, func(ctx context.Context) (*podresources.Allocatable, error) {
		return g.Services.Allocatable(ctx, socket)
	})
	if r.errorOf(source.Allocatable) != nil {
		return nil
	}
	return allocatable
}

// readLongAllocatable is for a node with an id for each unit of a card, whose kubelet needs a second for the answer.
// It asks again only now and then, or when the Device Manager's state shows other healthy ids.
func (g *Gatherer) readLongAllocatable(r *reading, socket string, devices *checkpoint.Devices) *podresources.Allocatable {
	if devices == nil || !maps.EqualFunc(devices.Registered, g.lastRegistered, slices.Equal) {
		g.allocatable.at = time.Time{}
	}
	if devices != nil {
		g.lastRegistered = devices.Registered
	}
	return g.readAllocatable(r, socket, largeListInterval)
}

// noteDeviceChanges remembers when the allocatable devices last changed. The Node object and NVML change soon after.
func (g *Gatherer) noteDeviceChanges(now *podresources.Allocatable) {
	if now == nil {
		return
	}
	sameSlot := func(a, b grant.Device) bool { return a.Slot == b.Slot }
	if g.lastAllocatable != nil && !slices.EqualFunc(now.Devices, g.lastAllocatable.Devices, sameSlot) {
		g.devicesChangedAt = time.Now()
	}
	g.lastAllocatable = now
}
