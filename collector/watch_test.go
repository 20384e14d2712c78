package collector_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/headroom/headroom/collector"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

type watcher struct {
	t        *testing.T
	readings chan *headroomv1.NodeSnapshot
}

func watch(t *testing.T, c *collector.Collector) watcher {
	w := watcher{t, make(chan *headroomv1.NodeSnapshot, 1000)}
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.Watch(t.Context(), func(reading collector.Reading) { w.readings <- reading.Snapshot })
	}()
	t.Cleanup(func() { <-done })
	return w
}

// next gives up well before the idle poll, which therefore cannot pass for a watch.
func (w watcher) next(what string, differs func(*headroomv1.NodeSnapshot) string) {
	w.t.Helper()
	deadline := time.After(15 * time.Second)
	diff := "no reading"
	for diff != "" {
		select {
		case snapshot := <-w.readings:
			diff = differs(snapshot)
		case <-deadline:
			w.t.Fatalf("%s (-want +got):\n%s", what, diff)
		}
	}
}

func (w watcher) until(what string, want account) {
	w.t.Helper()
	w.next(what, want.diff)
}

// watchIdle returns once Watch has no reading due but the idle poll's.
func watchIdle(t *testing.T, c *collector.Collector) watcher {
	c.SkipFollowUps()
	w := watch(t, c)
	<-w.readings
	return w
}

func TestWatchIsWokenByEachKindOfChange(t *testing.T) {
	confined := func(cpus string) node {
		return node{unmanaged: true, pods: []pod{bestEffort("be", "0-3"), {name: "rt", containers: []container{{enforced: cpus}}}}}
	}
	rt := confined("8-9").pods[1]
	onlyState := func(n node) files { return n.files().without("root/var/log", "root/sys/fs") }
	for name, c := range map[string]struct {
		before files
		change func(*host)
		want   account
	}{
		"a grant": {onlyState(node{gpus: fourGPUs}), func(h *host) { h.become(onlyState(busyNode)) }, allKnown},
		"a device's health": {
			busyNode.files(), func(h *host) { h.become(node{gpus: fourGPUs[:3], pods: busyNode.pods}.files()) }, account{"gpu3": "unhealthy[1]"},
		},
		"a deletion that leaves the state files alone": {
			busyNode.files(), func(h *host) { h.become(node{gpus: fourGPUs, pods: []pod{gone(trainer), busyNode.pods[1]}}.files()) },
			account{"pods": "web", "gpu2": "free[1]"},
		},
		"a cpuset": {
			confined("8-9").files().put(rt.leaf("app")+"cpuset.cpus", "8-9").without(rt.leaf("app") + "cpuset.cpus.effective"),
			func(h *host) { check(os.WriteFile(h.path(rt.leaf("app")+"cpuset.cpus"), []byte("8-11"), 0o644)) }, account{"rt/app": "exclusive=8-11"},
		},
		"a resized pod": {
			busyNode.files().put(trainer.cgroup()+"memory.max", "max"),
			func(h *host) { check(os.WriteFile(h.path(trainer.cgroup()+"memory.max"), []byte("3221225472"), 0o644)) },
			account{"job limits": "map[cpu:2 memory:3Gi]"},
		},
		"a container on a plain host": {
			machine(), func(h *host) {
				h.become(machine().put("root/sys/fs/cgroup/docker/"+idOf("c")+"/cpuset.cpus.effective", "8"))
			}, account{"cpus": "exclusive=8 shared=0-7,9-15"},
		},
		"the kubelet's socket": {
			busyNode.files(), func(h *host) { check(os.Remove(h.path(socketFile))) }, ownersOnly,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := startHost(t, c.before)
			w := watchIdle(t, h.open(collector.Options{}))
			c.change(h)
			w.until("after the change", c.want)
		})
	}
}

func TestWatchPollsWhenTheKubeletsFilesAreOutOfSight(t *testing.T) {
	t.Parallel()
	onlySocket := func(n node) files { return n.files().without("root/var", "root/sys/fs") }
	h := startHost(t, onlySocket(node{}))
	w := watchIdle(t, h.open(collector.Options{}))
	h.become(onlySocket(node{pods: []pod{pinned("web", "2-3")}}))
	w.until("after an admission", account{"web/app": "exclusive=2-3"})
}

func TestWatchStaysWithinTheRateLimitThroughAStormOfChanges(t *testing.T) {
	t.Parallel()
	h := startHost(t, node{}.files())
	start := time.Now()
	w := watch(t, h.open(collector.Options{}))
	for i := 0; time.Since(start) < time.Second; i++ {
		h.become(node{pods: []pod{pinned("web", fmt.Sprint(2+i%10))}}.files())
	}
	h.become(node{pods: []pod{pinned("web", "15")}}.files())
	w.until("the last change", account{"web/app": "exclusive=15"})
	// The kubelet allows 100 calls a second. A reading makes at most 4, and there are 5 readings a second after the first
	// reading and a burst of 10.
	if calls, took := h.calls.Load(), time.Since(start); float64(calls) > 4*(11+5*took.Seconds()) {
		t.Errorf("%d calls in %s", calls, took)
	}
}

func TestUsageNeverCallsTheKubelet(t *testing.T) {
	h := startHost(t, busyNode.files())
	c := h.open(collector.Options{})
	c.Read(t.Context())
	for range 20 {
		assertEqual(t, "owners", 2, len(c.Usage().Owners))
	}
	assertEqual(t, "calls", int64(2), h.calls.Load())
}

func TestWatchReportsNothingOnceCutOff(t *testing.T) {
	h := startHost(t, busyNode.files())
	ctx, cancel := context.WithCancel(t.Context())
	h.onList(func(call context.Context) error {
		cancel()
		<-call.Done()
		return call.Err()
	})
	h.open(collector.Options{}).Watch(ctx, func(reading collector.Reading) { t.Errorf("it reported %v", reading.Snapshot.Sources) })
}

func TestResourcesFileIsReloaded(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "resources.yaml")
	write := func(text string) { check(os.WriteFile(file, []byte(text), 0o644)) }
	declares := func(want string) func(*headroomv1.NodeSnapshot) string {
		return func(s *headroomv1.NodeSnapshot) string {
			got := summarize(s)["failed"]
			for _, resource := range s.DeclaredResources {
				got += fmt.Sprintf(" %s=%s", resource.Name, resource.Scalar)
			}
			if got == want {
				return ""
			}
			return fmt.Sprintf("-%q\n+%q", want, got)
		}
	}
	write("bandwidth:1")
	w := watchIdle(t, startHost(t, machine()).open(collector.Options{Resources: []string{"licences:4"}, ResourcesFile: file}))
	write("resources:\n- {name: bandwidth, scalar: 2.5, numaNode: 0}\n- {name: bandwidth, scalar: 10, numaNode: 1}\n")
	w.next("a name that repeats", declares(" licences=4 bandwidth=2.5 bandwidth=10"))
	check(os.WriteFile(file+"~", []byte("bandwidth:{"), 0o644))
	check(os.Rename(file+"~", file))
	w.next("a broken file keeps the last good one", declares("declared licences=4 bandwidth=2.5 bandwidth=10"))
}
