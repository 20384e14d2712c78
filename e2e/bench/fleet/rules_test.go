//go:build bench

package fleet

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	podsPerNode = 30
	apps        = 1500
	zones       = 5
	zoneLabel   = "topology.kubernetes.io/zone"
)

// podRules keeps the pods of an app on different nodes, and even among the zones.
func podRules(app string) string {
	return fmt.Sprintf(`
		"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
			{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": %[1]q}}}]}},
		"topologySpreadConstraints": [
			{"topologyKey": %[2]q, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": %[1]q}}}],`,
		app, zoneLabel)
}

func zoneOf(h *host) int { return h.index % zones }

// writeObjects writes a host's Node and all of its Pods. It returns the apps of the pods that have no GPU.
func (h *host) writeObjects(t *testing.T, out *bytes.Buffer, random *rand.Rand) (appsOnHost map[int]bool) {
	t.Helper()
	labels := h.labels()
	labels[zoneLabel] = fmt.Sprint("zone-", zoneOf(h))
	fmt.Fprintf(out, `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": %q, "labels": %s}, "status": {"allocatable": %s}}`,
		h.name, encode(t, labels), encode(t, h.allocatable()))
	writePod := func(name, app, rules, resources string) {
		fmt.Fprintf(out, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q, "namespace": "default", "labels": {"app": %q, "team": "shop"}},
			"spec": {%s "nodeName": %q, "containers": [{"name": "app", "resources": %s}]}, "status": {"phase": "Running"}}`,
			name, app, rules, h.name, resources)
	}
	tenants := 0
	for _, pod := range h.tenants {
		if pod != nil {
			writePod(pod.name, "training", "", fmt.Sprintf(`{"limits": %s}`, encode(t, pod.requests())))
			tenants++
		}
	}
	appsOnHost = map[int]bool{}
	for _, app := range random.Perm(apps)[:podsPerNode-tenants] {
		name := fmt.Sprint("app-", app)
		rules := ""
		if app%3 == 0 {
			rules = podRules(name)
		}
		writePod(name+"-"+h.name, name, rules, `{"requests": {"cpu": "100m", "memory": "256Mi"}}`)
		appsOnHost[app] = true
	}
	return appsOnHost
}

// TestPodRules asks for more pods of an app that runs already, on 5,000 nodes with 150,000 pods.
func TestPodRules(t *testing.T) {
	const app, runs = 0, 201
	c := newCluster(5000/nodesPerSpine, likeFleet)
	fleet := aggregator.New(aggregator.Options{})
	var objects bytes.Buffer
	hasApp := map[string]bool{}
	hosts := map[string]*host{}
	var inZone [zones]int
	for _, h := range c.hosts {
		check(t, fleet.AddSnapshot(h.snapshot()))
		hosts[h.name] = h
		if h.writeObjects(t, &objects, c.random)[app] {
			hasApp[h.name] = true
			inZone[zoneOf(h)]++
		}
	}
	_, err := fleet.AddObjects(&objects, "fixture")
	check(t, err)

	ask := func(label, rules string, replicas int) (time.Duration, *headroomv1.Advice) {
		request, _, err := aggregator.ParseRequest(fmt.Appendf(nil, `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "more"},
			"spec": {"replicas": %d, "selector": {"matchLabels": {"part": "more"}}, "template": {"metadata": {"labels": {"app": %q, "part": "more"}},
			"spec": {%s "containers": [{"name": "app", "image": "app", "resources": {"limits": {"cpu": "2", "memory": "4Gi"}}}]}}}}`,
			replicas, label, rules), "workload")
		check(t, err)
		var advice *headroomv1.Advice
		runtime.GC()
		took := measure(runs, func() {
			advice, err = fleet.Advice().Advise(t.Context(), request)
			check(t, err)
		})
		if advice.GetVerdict() != headroomv1.Verdict_VERDICT_FITS || len(advice.GetPlacements()) != replicas {
			t.Fatalf("%v with %d of %d pods placed", advice.GetVerdict(), len(advice.GetPlacements()), replicas)
		}
		return took.median(), advice
	}
	plain, _ := ask("plain", "", 1)
	for _, c := range []struct{ replicas, target int }{{1, 3}, {1000, 30}} {
		name := fmt.Sprint("app-", app)
		took, advice := ask(name, podRules(name), c.replicas)
		used := maps.Clone(hasApp)
		counts := inZone
		for _, placement := range advice.GetPlacements() {
			zone := zoneOf(hosts[placement.GetNode()])
			if used[placement.GetNode()] || counts[zone] != slices.Min(counts[:]) {
				t.Fatalf("%s on %s breaks a rule", placement.GetPod(), placement.GetNode())
			}
			used[placement.GetNode()] = true
			counts[zone]++
		}
		ratio := float64(took) / float64(plain)
		t.Logf("%d with rules: %v, which is %.1f times one plain pod's %v, for a target of at most %d", c.replicas, took, ratio, plain, c.target)
		if ratio > float64(c.target) {
			t.Error("the target is missed")
		}
	}
}
