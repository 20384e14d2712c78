package collector_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/collector"
)

var (
	trainer  = pod{name: "job", containers: []container{{cpus: "8-9", gpus: []string{"gpu2"}, memory: on(2*gi, 1)}}}
	busyNode = node{gpus: fourGPUs, pods: []pod{trainer, pinned("web", "2-3")}}
	// allKnown and ownersOnly are busyNode with and without the kubelet's List.
	allKnown = account{
		"failed": "", "complete": "true", "pods": "job web", "cpus": "reserved=0-1 exclusive=2-3,8-9 shared=4-7,10-15",
		"gpu2": "exclusive[1]", "gpu3": "free[1]", "memory1": "exclusive=2048Mi shared=6144Mi",
	}
	ownersOnly = account{
		"complete": "false", "pods": "job web", "cpus": "reserved=0-1 exclusive=2-3,8-9 unknown=4-7,10-15", "grantable": "unknown",
		"gpu2": "exclusive[1]", "gpu3": "unknown[1]", "memory1": "exclusive=2048Mi unknown=6144Mi",
	}
)

func TestKubeletRestart(t *testing.T) {
	h := startHost(t, busyNode.files())
	c := h.open(collector.Options{})
	expect(t, c, "before", allKnown)
	succeeded := lastSuccesses(t, c)

	h.server.Stop()
	expect(t, c, "while it is down", ownersOnly)
	down := lastSuccesses(t, c)
	if !down["pod_resources"].Equal(succeeded["pod_resources"]) || !down["cgroups"].After(succeeded["cgroups"]) {
		t.Errorf("last successes went from %v to %v", succeeded, down)
	}
	check(os.Remove(h.path(socketFile)))
	expect(t, c, "without its socket", ownersOnly)

	noPlugins := busyNode.offers()
	noPlugins.Devices = nil
	h.become(busyNode.files().put(listFile, "{}").put(offersFile, protojson.Format(noPlugins)))
	h.listen()
	expect(t, c, "while it lists nothing", ownersOnly)

	h.become(busyNode.files().put(offersFile, protojson.Format(noPlugins)))
	expect(t, c, "before its plugins are back", account{"failed": "", "cpus": allKnown["cpus"], "gpu2": "exclusive[1]", "gpu3": "unknown[1]"})
	h.become(busyNode.files())
	expect(t, c, "after", allKnown)
}

func lastSuccesses(t *testing.T, c *collector.Collector) map[string]time.Time {
	times := map[string]time.Time{}
	for _, source := range c.Read(t.Context()).Sources {
		times[source.Name] = source.LastSuccess
	}
	return times
}

func TestReplacedSocketIsUsedWhileTheOldOneStillAnswers(t *testing.T) {
	h := startHost(t, busyNode.files())
	c := h.open(collector.Options{})
	expect(t, c, "before", allKnown)

	successor := startHost(t, busyNode.files())
	check(os.Rename(successor.path(socketFile), h.path(socketFile)))
	before := h.calls.Load()
	expect(t, c, "after", allKnown)
	assertEqual(t, "calls to the old and the new socket", []int64{before, 2}, []int64{h.calls.Load(), successor.calls.Load()})
}

func TestConfigurationIsTheRunningKubelets(t *testing.T) {
	configured := func(policy string) files {
		return node{unmanaged: true}.files().put(kubeletDir+"config.yaml", object{"kind": "KubeletConfiguration", "topologyManagerPolicy": policy})
	}
	h := startHost(t, configured("restricted"))
	c := h.open(collector.Options{})
	policy := func() string { return c.Read(t.Context()).Snapshot.Kubelet.Policy.TopologyManagerPolicy }
	assertEqual(t, "at first", "restricted", policy())
	h.become(configured("best-effort"))
	assertEqual(t, "after an edit", "restricted", policy())
	h.listen()
	assertEqual(t, "after a restart", "best-effort", policy())
}

func TestLargeReplies(t *testing.T) {
	padded := func(bytes int) files {
		list := busyNode.list()
		list.PodResources[0].Containers[0].DynamicResources = []*api.DynamicResource{{
			ClaimResources: []*api.ClaimResource{{CdiDevices: []*api.CDIDevice{{Name: strings.Repeat("x", bytes)}}}},
		}}
		if proto.Size(list) < bytes {
			t.Fatal("the reply is not that large")
		}
		return busyNode.files().put(listFile, protojson.Format(list))
	}
	h := startHost(t, padded(16<<20))
	c := h.open(collector.Options{})
	c.SetSourceTimeout(time.Minute)
	expect(t, c, "16 MiB", allKnown)

	h.become(padded(32 << 20))
	before := h.calls.Load()
	assertContains(t, sourceNamed(expect(t, c, "over 32 MiB", ownersOnly), "pod_resources").Message, "over the limit of 33554432")
	assertEqual(t, "calls, since it is not the rate limit", int64(2), h.calls.Load()-before)
}

func TestRateLimitIsWaitedOutButNotForEver(t *testing.T) {
	t.Parallel()
	h := startHost(t, busyNode.files())
	c := h.open(collector.Options{})
	var refusals atomic.Int64
	h.onList(func(context.Context) error {
		if refusals.Add(-1) >= 0 {
			return status.Error(codes.ResourceExhausted, "any wording")
		}
		return nil
	})
	refusals.Store(2)
	expect(t, c, "after two refusals", allKnown)
	refusals.Store(100)
	assertContains(t, sourceNamed(expect(t, c, "always refused", ownersOnly), "pod_resources").Message, "rate limit")
	assertEqual(t, "tries", int64(5), 100-refusals.Load())
}

func TestHungKubelet(t *testing.T) {
	t.Parallel()
	h := startHost(t, busyNode.files())
	c := h.open(collector.Options{})
	c.SetSourceTimeout(time.Second)
	wake := make(chan struct{})
	h.onList(func(context.Context) error {
		<-wake
		return nil
	})
	hung := expect(t, c, "hung", ownersOnly)
	assertEqual(t, "failed sources", "pod_resources", summarize(hung)["failed"])
	assertContains(t, sourceNamed(hung, "pod_resources").Message, "no answer within 1s")
	assertEqual(t, "a second reading", hung, c.Read(t.Context()).Snapshot)
	close(wake)
	watch(t, c).until("it answers again", allKnown)
}

func TestHungFile(t *testing.T) {
	t.Parallel()
	h := startHost(t, busyNode.files().without(memState))
	check(syscall.Mkfifo(h.path(memState), 0o600)) // Opening it waits for a writer.
	c := h.open(collector.Options{})
	c.SetSourceTimeout(time.Second)
	for range 3 {
		expect(t, c, "hung", account{"failed": "memory_manager", "cpus": allKnown["cpus"], "memory1": allKnown["memory1"], "gpu3": "free[1]"})
	}
	writer := must(os.OpenFile(h.path(memState), os.O_RDWR, 0))
	h.become(busyNode.files())
	writer.Close()
	watch(t, c).until("it can be read", allKnown)
}

func TestAdmissionBetweenListAndTheStateFiles(t *testing.T) {
	h := startHost(t, node{gpus: fourGPUs}.files())
	c := h.open(collector.Options{})
	// The first answer is from before the admission, and the files read next are from after it.
	steps := []files{busyNode.files().put(listFile, "{}"), busyNode.files()}
	h.onList(func(context.Context) error {
		if len(steps) > 0 {
			h.become(steps[0])
			steps = steps[1:]
		}
		return nil
	})
	expect(t, c, "one reading", allKnown)
}

// vanishing is files from which one cgroup goes after some reads of it.
type vanishing struct {
	files  fs.FS
	cgroup string
	left   *atomic.Int64
	err    error
}

func (v vanishing) Open(name string) (fs.File, error) {
	if strings.HasPrefix(name+"/", v.cgroup) && v.left.Add(-1) < 0 {
		return nil, &fs.PathError{Op: "open", Path: name, Err: v.err}
	}
	return v.files.Open(name)
}

func TestCgroupThatVanishesMidRead(t *testing.T) {
	leaving := pod{name: "leaving", containers: []container{{enforced: "12-13"}}}
	for _, c := range []struct {
		node node
		want account
	}{
		{node{gpus: fourGPUs, pods: []pod{trainer, pinned("leaving", "12-13")}}, account{"failed": "", "job/app": "exclusive=8-9 devices=[gpu2]"}},
		{node{unmanaged: true, pods: []pod{bestEffort("be", "0-3"), {name: "rt", containers: []container{{enforced: "8-9"}}}, leaving}}, account{"failed": "", "rt/app": "exclusive=8-9"}},
	} {
		// Linux says ENODEV of a file that was open when its cgroup went.
		for _, cause := range []error{fs.ErrNotExist, syscall.ENODEV} {
			for reads := int64(0); ; reads++ {
				left := &atomic.Int64{}
				left.Store(reads)
				reader := must(collector.OpenCaptureFS(vanishing{fstest.MapFS(c.node.files()), leaving.cgroup(), left, cause}, "n1", collector.Options{}))
				expect(t, reader, fmt.Sprint(cause, " after ", reads, " reads"), c.want)
				if left.Load() >= 0 {
					break
				}
			}
		}
	}
}

func TestUnhealthyDeviceIsRemembered(t *testing.T) {
	h := startHost(t, busyNode.files())
	c := h.open(collector.Options{})
	expect(t, c, "before", allKnown)
	h.become(node{gpus: fourGPUs[:2], pods: busyNode.pods}.files())
	expect(t, c, "two fail", account{"gpu2": "unhealthy[1]", "gpu3": "unhealthy[1]", "job/app": "exclusive=8-9 devices=[gpu2]", "hidden": "0"})
	h.become(node{gpus: []string{"gpu0", "gpu1", "gpu2", "mig3"}, pods: busyNode.pods}.files())
	expect(t, c, "the plugin is set up anew", account{"gpu2": "exclusive[1]", "gpu3": "", "mig3": "free[1]"})
}

func TestHostWithoutAKubelet(t *testing.T) {
	snapshot := expect(t, startHost(t, machine()).open(collector.Options{NodeName: "n1", Labels: map[string]string{"rack": "r1"}}),
		"a bare host", account{"failed": "", "cpus": "shared=0-15", "memory0": "shared=8192Mi"})
	assertEqual(t, "name, labels, kubelet and its source", []any{"n1", map[string]string{"rack": "r1"}, true, "absent"},
		[]any{snapshot.Name, snapshot.Labels, snapshot.Kubelet == nil, lastWord(sourceNamed(snapshot, "pod_resources").State)})
}
