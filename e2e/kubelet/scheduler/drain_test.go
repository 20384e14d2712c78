//go:build kubelet

package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/e2e/internal/programs"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// This file compares drain-check with the eviction API, and with what the scheduler does after a drain.

const drainsPerRound = 8

func (c *testCluster) checkDrain(args ...string) *headroomv1.DrainCheck {
	c.t.Helper()
	args = append([]string{"drain-check", "--kubeconfig", c.Kubeconfig, "-o", "json"}, args...)
	result := programs.Run(c.t, nil, "headroom", args...)
	answer := &headroomv1.DrainCheck{}
	if err := protojson.Unmarshal([]byte(result.Stdout), answer); err != nil {
		c.t.Fatalf("headroom %v gave %+v", args, result)
	}
	return answer
}

// evictAll asks the eviction API once about each pod of a node, and returns the pods that it refused, as NAMESPACE/NAME.
func (c *testCluster) evictAll(namespace, node string) (refused []string) {
	c.t.Helper()
	for _, pod := range c.listPods(namespace, "") {
		if pod.Spec.NodeName != node {
			continue
		}
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod.Name}}
		// The client would otherwise wait and ask again, as kubectl drain does.
		request := c.Client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod.Name).SubResource("eviction")
		err := request.Body(eviction).MaxRetries(0).Do(c.t.Context()).Error()
		if apierrors.IsTooManyRequests(err) || err != nil && strings.Contains(err.Error(), "more than one PodDisruptionBudget") {
			refused = append(refused, namespace+"/"+pod.Name)
			continue
		}
		check(c.t, err)
	}
	return refused
}

// compareEvictions drains nodes whose pods are ready, not ready or not started, under random budgets.
func compareEvictions(c *testCluster, r random) {
	c.addNode("drained", 64, "", "")
	c.addNode("other", 64, "", "")
	for range drainsPerRound {
		namespace := c.uniqueName("drain")
		c.addNamespace(namespace, "ops")
		healthy := c.addPodsToEvict(r, namespace)
		manifests := c.addBudgets(r, namespace, healthy)
		// The pods have no controller, so no replacement changes a budget while they are evicted.
		answer := c.checkDrain("drained", "--force")
		before := c.snapshot()
		refused := c.evictAll(namespace, "drained")

		result := decision{
			feature:   "evictions",
			manifest:  strings.Join(manifests, "\n"),
			outcome:   "all evicted",
			detail:    fmt.Sprintf("the API refused %v, and Headroom found %v", refused, answer.GetFindings()),
			judgement: wrong,
			before:    before,
		}
		if len(refused) > 0 {
			result.outcome = "some refused"
		}
		if explainsRefusals(answer, refused) {
			result.judgement = right
		}
		c.record(result)
		for _, pod := range c.listPods(namespace, "") {
			c.removePod(namespace, pod.Name)
		}
	}
}

// addPodsToEvict adds pods of the apps "web" and "db" to both nodes, and counts the ready ones by app.
func (c *testCluster) addPodsToEvict(r random, namespace string) map[string]int {
	healthy := map[string]int{}
	for range r.between(4, 8) {
		p := pod{namespace: namespace, name: c.uniqueName("pod"), app: r.pick("web", "web", "db"), version: "v1"}
		p.add("nodeName: %s", r.pick("drained", "other"))
		c.apply("%s", p.manifest())
		switch r.pick("ready", "ready", "ready", "not ready", "not started") {
		case "ready":
			c.markReady(namespace, p.name)
			healthy[p.app]++
		case "not ready":
			patch := []byte(`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}}`)
			_, err := c.Client.CoreV1().Pods(namespace).Patch(c.t.Context(), p.name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
			check(c.t, err)
		}
	}
	return healthy
}

// addBudgets adds budgets, and waits until their controller has counted the healthy pods. It returns their manifests.
func (c *testCluster) addBudgets(r random, namespace string, healthy map[string]int) (manifests []string) {
	selectors := map[string]string{"web": "{matchLabels: {app: web}}"}
	if r.percent(50) {
		selectors["db"] = "{matchLabels: {app: db}}"
	}
	if r.percent(15) {
		selectors["all"] = "{}"
		healthy["all"] = healthy["web"] + healthy["db"]
	}
	for _, name := range slices.Sorted(maps.Keys(selectors)) {
		const format = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: %s, name: %s},
			spec: {selector: %s, minAvailable: %d, unhealthyPodEvictionPolicy: %s}}`
		minAvailable := max(1, healthy[name]+r.between(-2, 1))
		manifest := fmt.Sprintf(format, namespace, name, selectors[name], minAvailable, r.pick("IfHealthyBudget", "AlwaysAllow"))
		manifests = append(manifests, manifest)
		c.apply("%s", manifest)
		programs.Eventually(c.t, func() error {
			budget, err := c.Client.PolicyV1().PodDisruptionBudgets(namespace).Get(c.t.Context(), name, metav1.GetOptions{})
			check(c.t, err)
			if budget.Status.ObservedGeneration != budget.Generation || int(budget.Status.CurrentHealthy) != healthy[name] {
				return fmt.Errorf("the budget's status is behind its pods: %+v", budget.Status)
			}
			return nil
		})
	}
	return manifests
}

// explainsRefusals reports whether an answer names exactly the pods that the eviction API refused.
// Of the pods that wait for a budget, the API must have evicted some and refused the others.
func explainsRefusals(answer *headroomv1.DrainCheck, refused []string) bool {
	unexplained := sets.New(refused...)
	for _, finding := range answer.GetFindings() {
		pods := finding.GetPods()
		switch {
		case finding.GetEffect() == headroomv1.DrainEffect_DRAIN_EFFECT_BLOCKS:
			if !unexplained.HasAll(pods...) {
				return false
			}
		case finding.GetKind() == headroomv1.DrainFindingKind_DRAIN_FINDING_KIND_BUDGET_WAITS:
			if unexplained.HasAll(pods...) || !unexplained.HasAny(pods...) {
				return false
			}
		default:
			continue
		}
		unexplained.Delete(pods...)
	}
	isSafe := answer.GetVerdict() == headroomv1.Verdict_VERDICT_FITS
	return len(unexplained) == 0 && isSafe == (len(refused) == 0)
}

// compareDrains cordons a node and evicts a Deployment's pods, and sees whether all of their replacements start.
func compareDrains(c *testCluster, r random) {
	c.addNamespace("red", "dev")
	nodes := []string{"d0", "d1", "d2"}
	for range drainsPerRound / 2 {
		for _, name := range nodes {
			c.addNode(name, 8, "", "")
		}
		d := c.newDeployment(r.between(3, 6), r.between(2, 4))
		isSpread := r.percent(50)
		if isSpread {
			const spread = "topologySpreadConstraints: [{maxSkew: %d, topologyKey: %s, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}}]"
			d.add(spread, r.between(1, 2), hostKey, d.app)
		}
		if started := c.rollOut(d); started != d.replicas {
			c.t.Fatalf("only %d pods started of %s", started, d.manifest())
		}
		drained := c.listPods(d.namespace, "app="+d.app)[0].Spec.NodeName
		answer := c.checkDrain(drained)
		before := c.snapshot()
		c.addNode(drained, 8, "", "unschedulable: true")
		c.evictAll(d.namespace, drained)
		started := c.rollOut(d)

		predicted := d.replicas
		for _, move := range answer.GetMoves() {
			if move.GetTo() == "" {
				predicted--
			}
		}
		result := decision{
			feature:   "drains",
			manifest:  d.manifest(),
			outcome:   "all start",
			detail:    fmt.Sprintf("%d pods run after draining %s, and Headroom said %v", started, drained, answer),
			judgement: wrong,
			before:    before,
		}
		if started < d.replicas {
			result.outcome = "some stay pending"
		}
		isSafe := answer.GetVerdict() == headroomv1.Verdict_VERDICT_FITS
		// A pod that has yet to be evicted still counts for a spread constraint, so an early replacement may start in time.
		dependsOnTiming := isSpread && len(answer.GetMoves()) > 1
		switch {
		case predicted == started && isSafe == (started == d.replicas):
			result.judgement = right
		case predicted < started && dependsOnTiming:
			result.judgement = open
		}
		c.record(result)
		c.scaleToZero(d)
	}
}
