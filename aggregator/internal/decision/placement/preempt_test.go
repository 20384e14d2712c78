package placement_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func ranked(name string, cpus, priority int) scenario.PodBuilder {
	return scenario.Pod(name).CPUs(cpus).Priority(priority).Label("app", name)
}

// budgetFor returns a disruption budget for the pods whose label "app" has one of some values.
func budgetFor(apps string, allowed int) []string {
	const fields = "spec: {selector: {matchExpressions: [{key: app, operator: In, values: [%s]}]}}, status: {disruptionsAllowed: %d}"
	return []string{scenario.Manifest("PodDisruptionBudget", "budget", fmt.Sprintf(fields, apps, allowed))}
}

func TestWhichPodsOfANodeAreEvicted(t *testing.T) {
	urgent := ranked("urgent", 8, 100)
	lowAndMid := nodeList(nodeA.Running(ranked("low", 8, 1), ranked("mid", 8, 2)))
	checkAdvice(t, map[string]adviceCase{
		"the lowest priority goes": {
			nodes:      lowAndMid,
			pods:       podList(urgent),
			want:       reason.MayFail,
			wantPlaces: []string{"urgent on a evicting low"},
			wantReason: reason.NeedsPreemption{Node: "a", Victims: reason.ListOf("default/low")},
		},
		"of equal priorities the youngest goes": {
			nodes:      nodeList(nodeA.Running(ranked("new", 8, 1).StartedAt(200), ranked("old", 8, 1).StartedAt(100))),
			pods:       podList(urgent),
			want:       reason.MayFail,
			wantPlaces: []string{"urgent on a evicting new"},
		},
		"a lower pod stays if it need not go": {
			nodes:      nodeList(nodeA.Running(ranked("low", 2, 1), ranked("mid", 14, 2))),
			pods:       podList(urgent),
			want:       reason.MayFail,
			wantPlaces: []string{"urgent on a evicting mid"},
		},
		"a budget spares the lowest pod": {
			nodes:      lowAndMid,
			objects:    budgetFor("low", 0),
			pods:       podList(urgent),
			want:       reason.MayFail,
			wantPlaces: []string{"urgent on a evicting mid"},
		},
		"a budget is broken if nothing else helps": {
			nodes:      lowAndMid,
			objects:    budgetFor("low, mid", 0),
			pods:       podList(urgent),
			want:       reason.MayFail,
			wantPlaces: []string{"urgent on a evicting low"},
			wantReason: reason.NeedsPreemption{Node: "a", Victims: reason.ListOf("default/low"), OverBudget: 1},
		},
		"a pod that repels the new pod goes": {
			nodes:      nodeList(nodeA.Running(ranked("low", 1, 1), ranked("mid", 1, 2).Avoids("app=urgent", hostname))),
			pods:       podList(urgent),
			want:       reason.MayFail,
			wantPlaces: []string{"urgent on a evicting mid"},
		},
		"a pod that has the host port goes": {
			nodes:      nodeList(nodeA.Running(ranked("low", 1, 1), ranked("mid", 1, 2).HostPort("", 80, ""))),
			pods:       podList(urgent.HostPort("", 80, "")),
			want:       reason.MayFail,
			wantPlaces: []string{"urgent on a evicting mid"},
		},
		"each replica has its own victims": {
			nodes:      lowAndMid,
			pods:       podList(urgent.Count(2)),
			want:       reason.MayFail,
			wantPlaces: []string{"urgent-0 on a evicting low", "urgent-1 on a evicting mid"},
		},
		"one victim makes room for two replicas": {
			nodes:      nodeList(nodeA.Running(ranked("low", 16, 1))),
			pods:       podList(urgent.Count(2)),
			want:       reason.MayFail,
			wantPlaces: []string{"urgent-0 on a evicting low", "urgent-1 on a"},
		},
		"a DaemonSet's pod preempts on its own node": {
			nodes:      append(lowAndMid, nodeB),
			pods:       podList(urgent.With("every_node: true")),
			want:       reason.MayFail,
			wantPlaces: []string{"urgent on a evicting low", "urgent on b"},
		},
	})
}

func TestWhichNodeIsPreemptedOn(t *testing.T) {
	onB := func(victims string, objects []string, a, b []scenario.PodBuilder) adviceCase {
		return adviceCase{
			nodes:      nodeList(nodeA.Running(a...), nodeB.Running(b...)),
			objects:    objects,
			pods:       podList(ranked("urgent", 16, 100)),
			want:       reason.MayFail,
			wantPlaces: []string{"urgent on b evicting " + victims},
		}
	}
	checkAdvice(t, map[string]adviceCase{
		"the fewest broken budgets":   onB("y", budgetFor("x", 0), podList(ranked("x", 8, 1)), podList(ranked("y", 8, 50))),
		"the lowest highest priority": onB("y z", nil, podList(ranked("x", 8, 5)), podList(ranked("y", 8, 4), ranked("z", 8, 4))),
		"the lowest sum":              onB("y z", nil, podList(ranked("w", 8, 5), ranked("x", 8, 5)), podList(ranked("y", 8, 5), ranked("z", 8, 1))),
		"the fewest victims":          onB("y", nil, podList(ranked("w", 8, 0), ranked("x", 8, 0)), podList(ranked("y", 8, 0))),
		"the latest start":            onB("y", nil, podList(ranked("x", 8, 1).StartedAt(100)), podList(ranked("y", 8, 1).StartedAt(200))),
	})
}

func TestWhenNothingIsPreempted(t *testing.T) {
	urgent := ranked("urgent", 8, 100)
	low := ranked("low", 16, 1)
	full := nodeList(nodeA.Running(low))
	checkAdvice(t, map[string]adviceCase{
		"another node has room":               {nodes: append(full, nodeB), pods: podList(urgent), want: reason.Fits, wantPlaces: []string{"urgent on b"}},
		"the priorities are equal":            {nodes: full, pods: podList(ranked("p", 8, 1)), want: reason.NoFit},
		"preemptionPolicy is Never":           {nodes: full, pods: podList(urgent.With(`preemption_policy: "Never"`)), want: reason.NoFit},
		"the pod names its node":              {nodes: full, pods: podList(urgent.With(`node_name: "a"`)), want: reason.NoFit},
		"the lower pods are too few":          {nodes: nodeList(nodeA.Running(ranked("low", 4, 1), ranked("top", 12, 200))), pods: podList(urgent), want: reason.NoFit},
		"the node has a taint":                {nodes: nodeList(full[0].Taint("repair", corev1.TaintEffectNoSchedule)), pods: podList(urgent), want: reason.NoFit},
		"the pod's affinity needs the victim": {nodes: full, pods: podList(urgent.Joins("app=low", hostname)), want: reason.NoFit},
		"the pod in the way is on another node of the zone": {
			nodes: nodeList(nodeA.Label("pool", "x"), nodeB.Running(low)),
			pods:  podList(urgent.Avoids("app=low", "zone").With(`node_selector {key: "pool" value: "x"}`)),
			want:  reason.NoFit,
		},
		"the quota refuses the pod before the scheduler sees it": {
			nodes:   full,
			objects: []string{scenario.Quota("pods: 1")},
			pods:    podList(webPod.With(`priority_class: "system-node-critical"`)),
			want:    reason.NoFit,
		},
	})
}

func TestPreemptionThatTheKubeletWouldUndoIsNoFit(t *testing.T) {
	// Without its pod, the node has 30 CPUs free, but at most 16 on one NUMA node.
	f := fleetOf(t, node("n", "single-numa-node", resident("low", 16, 0)))
	r := request(t, placement.Fleet{Snapshot: f.Snapshot()}, pod(20, 0, `priority_class: "system-node-critical"`))
	advice := must(placement.Advise(t.Context(), r))
	namesVictim := func(warning reason.Warning) bool {
		futile, isFutile := warning.(reason.PreemptionDoesNotHelp)
		return isFutile && futile.Node == "n" && futile.Victims == reason.ListOf("ns/low")
	}
	if advice.Verdict != reason.NoFit || !slices.ContainsFunc(advice.Warnings, namesVictim) {
		t.Errorf("got the verdict %v and the warnings %#v", advice.Verdict, advice.Warnings)
	}
}

func TestHoldNeverPreempts(t *testing.T) {
	c := adviceCase{nodes: nodeList(nodeA.Running(ranked("low", 16, 1))), pods: podList(ranked("urgent", 8, 100))}
	advice, members, err := placement.Reserve(t.Context(), c.request(), true)
	if err != nil {
		t.Fatal(err)
	}
	if advice.Verdict != reason.NoFit || members != nil {
		t.Errorf("got the verdict %v and %d members, want NO_FIT and none", advice.Verdict, len(members))
	}
}
