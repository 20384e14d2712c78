//go:build kubelet

package scheduler

import (
	"fmt"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	recreate     = "type: Recreate"
	withoutSurge = "rollingUpdate: {maxSurge: 0, maxUnavailable: 1}"
)

// compareRollouts updates Deployments that fill all or most of a small cluster.
func compareRollouts(c *testCluster, r random) {
	c.addNamespace("red", "ml")
	var nodeCPUs []int
	for i := range r.between(2, 4) {
		nodeCPUs = append(nodeCPUs, 2*r.between(2, 3))
		c.addNode(fmt.Sprint("node-", i), nodeCPUs[i], "", "")
	}
	for _, change := range []string{"image", "image", "requests", "replicas"} {
		old := c.newDeployment(0, r.between(2, 3))
		room := 0
		for _, cpus := range nodeCPUs {
			room += cpus / old.cpus
		}
		if r.percent(30) {
			old.require("podAntiAffinity", plainTerm(old.app, hostKey))
			room = len(nodeCPUs)
		}
		old.replicas = room
		if r.percent(40) {
			old.replicas--
		}
		old.strategy = r.pick(recreate, "",
			"rollingUpdate: {maxSurge: 1, maxUnavailable: 0}",
			"rollingUpdate: {maxSurge: 50%, maxUnavailable: 10%}",
			withoutSurge,
			"rollingUpdate: {maxSurge: 2, maxUnavailable: 50%}",
		)
		c.compareUpdate(r, old, change)
	}
}

// compareUpdate starts a Deployment, and compares applying it again unchanged and then with one change.
func (c *testCluster) compareUpdate(r random, old deployment, change string) {
	defer c.scaleToZero(old)
	if started := c.rollOut(old); started != old.replicas {
		c.t.Fatalf("only %d replicas started of %s", started, old.manifest())
	}
	if change == "replicas" {
		c.compareRollout("rollout-unchanged", old, old)
	}
	updated := old
	switch change {
	case "image":
		updated.version = "v2"
	case "requests":
		updated.version = "v2"
		updated.cpus = r.between(1, 5)
	case "replicas":
		updated.replicas += r.between(1, 2)
		updated.version = r.pick("v1", "v2")
	}
	c.compareRollout("rollout-"+change, old, updated)
}

func (c *testCluster) compareRollout(feature string, old, updated deployment) {
	d := decision{feature: feature, manifest: updated.manifest(), before: c.snapshot(), outcome: "finishes"}
	advice := c.advise(d.manifest)
	running := c.rollOut(updated)

	kept := 0
	if updated.version == old.version {
		kept = old.replicas
	}
	started := running - kept
	wantVerdict := headroomv1.Verdict_VERDICT_FITS
	stallsAt := 0
	if running < updated.replicas {
		d.outcome = "stalls"
		wantVerdict = headroomv1.Verdict_VERDICT_NO_FIT
		stallsAt = started + 1
	}
	d.detail = fmt.Sprintf("the rollout %s with %d pods kept and %d started; Headroom says %s and %v", d.outcome, kept, started, advice.Verdict, advice.Updates)
	if len(advice.Updates) != 1 {
		d.judgement = wrong
		c.record(d)
		return
	}

	update := advice.Updates[0]
	// Where old and new pods differ in size, it matters which old pod the controller stops first, and where the scheduler puts a new one.
	// Headroom then names the furthest that the rollout can get.
	orderMatters := updated.cpus != old.cpus && updated.strategy != recreate
	// When the template changes and the replicas grow at once, the controller scales the old ReplicaSet up first.
	// Its added pods and the new pods of a surge then compete for the free room.
	surges := updated.strategy != recreate && updated.strategy != withoutSurge
	podsCompete := surges && kept == 0 && updated.replicas > old.replicas
	switch {
	case int(update.Kept) != kept || int(update.Replaced) != old.replicas-kept:
		d.judgement = wrong
	case advice.Verdict == headroomv1.Verdict_VERDICT_MAY_FAIL:
		d.judgement = open
	case advice.Verdict != wantVerdict:
		d.judgement = wrong
	case update.MayStallAt < update.StallsAt && int(update.MayStallAt) <= stallsAt && stallsAt <= int(update.StallsAt):
		// The replica lies in the range that Headroom gave.
	case orderMatters && int(update.StallsAt) > stallsAt, podsCompete && int(update.StallsAt) != stallsAt:
		d.judgement = open
	case int(update.StallsAt) != stallsAt || int(update.Started) != started || len(advice.Placements) != started:
		d.judgement = wrong
	}
	c.record(d)
}
