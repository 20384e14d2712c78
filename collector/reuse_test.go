package collector_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/headroom/headroom/collector"
)

func TestUnchangedNodeKeepsItsSnapshot(t *testing.T) {
	h := startHost(t, served())
	c := h.open(startServices(t, h))
	c.Read(t.Context()) // The first reading begins the history, which is an input of the second.
	before := expect(t, c, "at first", allKnown)

	reordered := with(busyNode, func(n *node) {
		n.version = "v1.34.3"
		n.pods = slices.Clone(n.pods)
		slices.Reverse(n.pods)
	}).files()
	changed := served()
	changed[listFile] = reordered[listFile]
	changed["pods.json"] = reordered["pods.json"]
	h.become(changed)
	if after := c.Read(t.Context()).Snapshot; after != before {
		t.Error("the node was reconciled again, although only the order of the kubelet's replies changed")
	}
}

func TestEachChangeGivesWhatANewCollectorReads(t *testing.T) {
	withPods := func(pods ...pod) files { return node{gpus: fourGPUs, pods: pods}.files() }
	resized := withPods(trainer).put(trainer.cgroup()+"memory.max", "3221225472")
	states := []files{
		withPods(trainer, pinned("web", "2-3")),
		withPods(trainer, pinned("web", "4-5")),
		withPods(trainer, pinned("other", "4-5")),
		withPods(trainer, pinned("other", "4-5")).put(cpuState, "broken"),
		withPods(trainer, pinned("other", "4-5")),
		withPods(trainer),
		resized,
		withPods(trainer).put("root/sys/devices/system/cpu/isolated", "14-15"),
	}
	h := startHost(t, states[0])
	c := h.open(collector.Options{})
	for i, state := range states {
		h.become(state)
		want := h.open(collector.Options{}).Read(t.Context()).Snapshot
		for range 3 {
			assertEqual(t, fmt.Sprint("state ", i), want, c.Read(t.Context()).Snapshot)
		}
	}
}

func TestCgroupLimitsAreReadOnlyWithoutAPodObject(t *testing.T) {
	h := startHost(t, served().put(trainer.cgroup()+"memory.max", "broken"))
	opts := startServices(t, h)
	c := h.open(opts)
	expect(t, c, "with Pod objects", account{"failed": ""})

	var archive bytes.Buffer
	check(c.WriteCapture(t.Context(), &archive, false))
	expect(t, must(collector.ReadCapture(&archive, "n1", collector.Options{})), "in a capture", account{"failed": "cgroups"})

	check(os.WriteFile(opts.TokenFile, []byte("expired"), 0o600))
	expect(t, c, "without Pod objects", account{"failed": "cgroups pods"})
}
