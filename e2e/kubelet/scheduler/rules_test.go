//go:build kubelet

package scheduler

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/e2e/internal/programs"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const poolToleration = "tolerations: [{key: pool, operator: Exists}]"

// probeFeatures has one entry for each probe of a cluster.
var probeFeatures = slices.Repeat([]string{
	"plain", "affinity", "anti-affinity", "spread", "runtime-class", "limit-range", "quota",
	"bound-volume", "unbound-volume", "single-pod-volume", "storage-capacity", "attach-limit",
}, 2)

// compareRules compares the nodes that accept single pods, and then how many replicas of new Deployments start.
func compareRules(c *testCluster, r random) {
	nodes := c.addMixedNodes(r)
	c.addStorage(r, nodes)
	c.apply(`{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandbox}, handler: sandbox,
		overhead: {podFixed: {cpu: '%d'}}, scheduling: {nodeSelector: {sandbox: "true"}}}`, r.between(1, 3))
	c.apply("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: pool}, handler: pool, scheduling: {%s}}", poolToleration)

	var manifests []string
	for _, feature := range probeFeatures {
		probe := c.newProbe(r, feature, nodes)
		manifests = append(manifests, probe.manifest())
	}
	for _, node := range nodes {
		c.addResidents(r, node)
	}

	before := c.snapshot()
	for i, fits := range c.fits(manifests) {
		d := decision{feature: probeFeatures[i], manifest: manifests[i], before: before}
		accepted, admitted := c.probe(d.manifest)
		switch {
		case !admitted:
			d.outcome = "forbidden"
		case len(accepted) == 0:
			d.outcome = "no-node"
		default:
			d.outcome = "some-nodes"
		}
		d.judgement, d.detail = judgeNodes(fits, accepted)
		c.record(d)
	}
	for _, feature := range []string{"replicas-apart", "replicas-spread", "replicas-quota"} {
		c.compareReplicas(r, feature, nodes)
	}
}

func (c *testCluster) addMixedNodes(r random) []string {
	c.addNamespace("red", "ml")
	c.addNamespace("blue", "ops")
	var nodes []string
	for i := range r.between(5, 9) {
		labels := fmt.Sprintf("sandbox: '%t'", r.percent(50))
		if r.percent(90) {
			labels += fmt.Sprintf(", %s: %s, %s: %[2]s-%[4]d", zoneKey, r.pick(zones...), rackKey, r.between(1, 2))
		}
		spec := ""
		if r.percent(20) {
			spec = "taints: [{key: pool, effect: NoSchedule}]"
		} else if r.percent(7) {
			spec = "unschedulable: true"
		}
		name := fmt.Sprint("node-", i)
		c.addNode(name, 8*r.between(1, 2), labels, spec)
		nodes = append(nodes, name)
	}
	return nodes
}

func (c *testCluster) addResidents(r random, node string) {
	for range r.between(0, 3) {
		p := pod{
			namespace: r.pick("red", "red", "blue"),
			name:      c.uniqueName("resident"),
			app:       r.pick(apps...),
			version:   r.pick("v1", "v2"),
			cpus:      r.between(1, 2),
		}
		if r.percent(10) {
			p.require("podAntiAffinity", r.affinityTerm(r.pick(apps...)))
		}
		c.addRunningPod(node, p)
	}
}

// newProbe returns a pod that exercises a feature, and creates the objects that the pod needs.
func (c *testCluster) newProbe(r random, feature string, nodes []string) pod {
	p := pod{
		namespace: "red",
		name:      c.uniqueName(probePrefix),
		app:       r.pick(apps...),
		version:   r.pick("v1", "v2"),
		cpus:      r.between(1, 6),
	}
	if r.percent(40) {
		p.add(poolToleration)
	}
	if r.percent(15) {
		p.add("nodeSelector: {%s: %s}", zoneKey, r.pick(zones...))
	}
	switch feature {
	case "affinity":
		// No pod of the app "new" runs yet, so such a probe is the first of a group that selects itself.
		p.app = r.pick(p.app, p.app, "new")
		terms := []string{r.affinityTerm(p.app), r.affinityTerm(r.pick(apps...))}
		p.require("podAffinity", terms[:r.between(1, 2)]...)
	case "anti-affinity":
		terms := []string{r.affinityTerm(r.pick(apps...)), r.affinityTerm(r.pick(apps...))}
		p.require("podAntiAffinity", terms[:r.between(1, 2)]...)
	case "spread":
		constraints := r.spreadConstraint(p.app, r.pick(zoneKey, rackKey))
		if r.percent(50) {
			constraints += ", " + r.spreadConstraint(r.pick(apps...), hostKey)
		}
		p.add("topologySpreadConstraints: [%s]", constraints)
	case "runtime-class":
		p.add("runtimeClassName: %s", r.pick("sandbox", "sandbox", "sandbox", "pool", "pool", "missing"))
	case "limit-range":
		p.cpus = r.between(0, 1) * r.between(1, 12)
		p.namespace = c.uniqueName("ranged")
		c.addNamespace(p.namespace, "ml")
		c.apply(`{apiVersion: v1, kind: LimitRange, metadata: {namespace: %s, name: range},
			spec: {limits: [{type: Container, default: {cpu: '%d'}, min: {cpu: '2'}, max: {cpu: '10'}}]}}`, p.namespace, r.between(2, 10))
	case "quota":
		p.cpus = r.between(0, 10)
		p.namespace = c.addQuota(r, nodes)
	case "bound-volume":
		affinity := r.pick(volumeAffinity(zoneKey, r.pick(zones...)), volumeAffinity(hostKey, r.pick(nodes...)))
		p.mount(c.addBoundClaim("ReadWriteOnce", affinity))
	case "unbound-volume":
		p.mount(c.addUnboundClaim(r, r.pick("local", "zonal")))
	case "single-pod-volume":
		claim := c.addBoundClaim("ReadWriteOncePod", "")
		if r.percent(50) {
			c.addMountingPod(r.pick(nodes...), claim)
		}
		p.mount(claim)
	case "storage-capacity":
		p.mount(c.addUnboundClaim(r, "tracked"))
	case "attach-limit":
		claims := []string{c.addBoundClaim("ReadWriteOnce", "")}
		for range r.between(0, 2) {
			claims = append(claims, c.addUnboundClaim(r, "anywhere"))
		}
		p.mount(claims...)
	}
	return p
}

// addQuota returns a new namespace with a quota, part of which one pod uses.
// No controller gives quota back when a pod ends, so the namespace serves only one workload.
func (c *testCluster) addQuota(r random, nodes []string) string {
	namespace := c.uniqueName("capped")
	c.addNamespace(namespace, "ml")
	c.addRunningPod(r.pick(nodes...), pod{namespace: namespace, name: "user", app: "user", version: "v1", cpus: 1})
	hard := fmt.Sprintf("{requests.cpu: '%d', pods: '%d'}", r.between(4, 14), r.between(1, 8))
	c.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %s, name: quota},
		spec: {hard: %s}, status: {hard: %[2]s, used: {requests.cpu: '1', pods: '1'}}}`, namespace, hard)
	return namespace
}

// probe returns the nodes that the scheduler accepts for a pod, and whether the API server admitted the pod.
func (c *testCluster) probe(manifest string) (accepted []string, admitted bool) {
	c.t.Helper()
	object := c.parse(manifest)
	_, err := c.resourceOf(object).Create(c.t.Context(), object, metav1.CreateOptions{})
	// A LimitRange's default limit makes a pod with a larger request invalid.
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return nil, false
	}
	check(c.t, err)
	defer c.delete(object)
	programs.Eventually(c.t, func() error {
		pod, err := c.Client.CoreV1().Pods(object.GetNamespace()).Get(c.t.Context(), object.GetName(), metav1.GetOptions{})
		if err == nil && !isUnschedulable(pod) {
			return fmt.Errorf("the scheduler has not decided on %s: %+v", pod.Name, pod.Status)
		}
		return err
	})
	return c.extender.acceptedNodes(object.GetName()), true
}

func judgeNodes(fits *headroomv1.PodFits, accepted []string) (judgement, string) {
	sure := sets.New[string]()
	possible := sets.New[string]()
	for _, row := range fits.Nodes {
		if row.Count > 0 {
			sure.Insert(row.Node)
		}
		if row.Possible > 0 {
			possible.Insert(row.Node)
		}
	}
	detail := fmt.Sprintf("the scheduler accepts %v; Headroom is sure of %v and allows %v", accepted, sets.List(sure), sets.List(possible))
	switch {
	case !sets.New(accepted...).IsSuperset(sure) || !possible.HasAll(accepted...):
		return wrong, detail
	case !sure.Equal(possible):
		return open, detail
	}
	return right, detail
}

// compareReplicas gives a new Deployment one rule about its own replicas, so that the scheduler's order does not change how many start.
func (c *testCluster) compareReplicas(r random, feature string, nodes []string) {
	d := c.newDeployment(r.between(2, 7), r.between(1, 5))
	switch feature {
	case "replicas-apart":
		d.require("podAntiAffinity", plainTerm(d.app, r.pick(hostKey, hostKey, rackKey, zoneKey)))
	case "replicas-spread":
		d.add("topologySpreadConstraints: [%s]", r.spreadConstraint(d.app, r.pick(hostKey, rackKey, zoneKey)))
	case "replicas-quota":
		d.cpus = r.between(1, 2)
		d.namespace = c.addQuota(r, nodes)
	}
	defer c.scaleToZero(d)
	result := decision{feature: feature, manifest: d.manifest(), before: c.snapshot(), outcome: "all-start"}
	advice := c.advise(result.manifest)
	started := c.rollOut(d)
	want := headroomv1.Verdict_VERDICT_FITS
	if started < d.replicas {
		result.outcome = "some-wait"
		want = headroomv1.Verdict_VERDICT_NO_FIT
	}
	result.detail = fmt.Sprintf("%d of %d replicas started; Headroom says %s and places %d", started, d.replicas, advice.Verdict, len(advice.Placements))
	switch {
	case advice.Verdict == headroomv1.Verdict_VERDICT_MAY_FAIL:
		result.judgement = open
	case advice.Verdict != want || len(advice.Placements) != started:
		result.judgement = wrong
	}
	c.record(result)
}
