//go:build bench

package bench

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"github.com/headroom/headroom/internal/cpuset"
)

// pod is what runs in one of the node's 110 places. The place decides its
// shape: Guaranteed with two cores of its own (eight of those with a GPU),
// Burstable or BestEffort. Every third has a second container.
type pod struct {
	place, serial int
}

func (p pod) name() string      { return fmt.Sprintf("workload-%d-%.10s", p.place, p.hash("name")) }
func (p pod) namespace() string { return fmt.Sprint("team-", p.place%7) }
func (p pod) guaranteed() bool  { return p.place < guaranteedPods }
func (p pod) bestEffort() bool  { return p.place >= guaranteedPods+burstablePods }
func (p pod) firstCore() int    { return p.place%numaCount*coreCount/numaCount + 1 + p.place/numaCount*2 }
func (p pod) numa() int         { return numaOfCore(p.firstCore()) }

func (p pod) hash(salt string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, p.place, p.serial, salt)))
}

func (p pod) uid() string {
	h := p.hash("uid")
	return strings.Join([]string{h[:8], h[8:12], h[12:16], h[16:20], h[20:32]}, "-")
}

func (p pod) containers() []string {
	if p.place%3 == 0 {
		return []string{"app", "proxy"}
	}
	return []string{"app"}
}

func (p pod) exclusive(container string) cpuset.Set {
	if p.guaranteed() && container == "app" {
		return threadsOf(p.firstCore(), 2)
	}
	return cpuset.Set{}
}

func (p pod) millis(container string) int {
	if p.bestEffort() {
		return 0
	}
	return max(1000*p.exclusive(container).Len(), 500)
}

func (p pod) gpu(container string) (uuid string, has bool) {
	return gpuUUID(p.numa()*gpuCount/numaCount + p.place/numaCount), p.place < gpuCount && container == "app"
}

func (p pod) resources(container string) object {
	amounts := object{"cpu": fmt.Sprint(p.millis(container), "m"), "memory": fmt.Sprint(containerBytes)}
	if _, has := p.gpu(container); has {
		amounts[gpuResource] = "1"
	}
	switch {
	case p.guaranteed():
		return object{"requests": amounts, "limits": amounts}
	case p.bestEffort():
		return object{}
	}
	return object{"requests": amounts}
}

func (p pod) qos() string {
	switch {
	case p.guaranteed():
		return "Guaranteed"
	case p.bestEffort():
		return "BestEffort"
	}
	return "Burstable"
}

func (p pod) cgroup() string {
	uid := strings.ReplaceAll(p.uid(), "-", "_")
	if p.guaranteed() {
		return "kubepods.slice/kubepods-pod" + uid + ".slice"
	}
	return fmt.Sprintf("kubepods.slice/kubepods-%s.slice/kubepods-%[1]s-pod%s.slice", strings.ToLower(p.qos()), uid)
}

func (p pod) containerCgroup(container string) string {
	return path.Join(p.cgroup(), "cri-containerd-"+p.hash(container)+".scope")
}

func (p pod) logFolder() string {
	return fmt.Sprintf("var/log/pods/%s_%s_%s", p.namespace(), p.name(), p.uid())
}

func (p pod) logLink(container string) string {
	return fmt.Sprintf("var/log/containers/%s_%s_%s-%s.log", p.name(), p.namespace(), container, p.hash(container))
}
