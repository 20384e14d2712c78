package placement_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// These are the digests of a workload's template before and after an update.
const oldTemplate, newTemplate = "old1", "new1"

// updating returns a pod that is the new template of a workload.
func updating(pod scenario.PodBuilder, workload, fields string) scenario.PodBuilder {
	return pod.With(fmt.Sprintf("update {workload: %q template_digest: %q %s}", workload, newTemplate, fields))
}

func TestDeploymentRollout(t *testing.T) {
	const workload = "Deployment/web"
	const surge = `strategy: "RollingUpdate" max_surge: 1`
	const unavailable = `strategy: "RollingUpdate" max_unavailable: 1`
	old := func(name string, cpus int) scenario.PodBuilder {
		return scenario.Pod(name).Label("app", "web").CPUs(cpus).OwnedBy(workload, oldTemplate)
	}
	template := func(replicas, cpus int, fields string) []scenario.PodBuilder {
		return podList(updating(webPod.Count(replicas).CPUs(cpus), workload, fields))
	}
	full := nodeList(nodeA.Running(old("x", 8), old("y", 8)))
	unchanged := nodeList(nodeA.Running(old("x", 8).OwnedBy(workload, newTemplate)))
	bothOnA := []string{"web-0 on a", "web-1 on a"}
	const finished = "0 kept, 2 replaced, 2 started, 0 waiting"
	const stalledAtOnce = "0 kept, 2 replaced, 0 started, 2 waiting"
	onePerNode := webPod.Count(2).Avoids("app=web", hostname)
	oneOnEach := nodeList(nodeA.Running(old("x", 1)), nodeB.Running(old("y", 1)))
	checkAdvice(t, map[string]adviceCase{
		"an unchanged workload needs nothing": {
			nodes:      unchanged,
			pods:       template(1, 8, surge),
			want:       reason.Fits,
			wantUpdate: "1 kept, 0 replaced, 0 started, 0 waiting",
		},
		"scaling up counts only the added replicas": {
			nodes:      unchanged,
			pods:       template(3, 8, surge),
			want:       reason.NoFit,
			wantPlaces: []string{"web-1 on a"},
			wantUpdate: "1 kept, 0 replaced, 1 started, 1 waiting",
		},
		"Recreate frees all room first":               {nodes: full, pods: template(2, 8, `strategy: "Recreate"`), want: reason.Fits, wantPlaces: bothOnA, wantUpdate: finished},
		"maxUnavailable frees room for one at a time": {nodes: full, pods: template(2, 8, unavailable), want: reason.Fits, wantPlaces: bothOnA, wantUpdate: finished},
		"maxSurge alone stalls on a full node":        {nodes: full, pods: template(2, 8, surge), want: reason.NoFit, wantUpdate: stalledAtOnce},
		"maxSurge needs room for only one more": {
			nodes:      nodeList(nodeA.Running(old("x", 5), old("y", 5))),
			pods:       template(2, 5, `strategy: "RollingUpdate" max_surge: 2`),
			want:       reason.Fits,
			wantPlaces: bothOnA,
			wantUpdate: finished,
		},
		"larger pods stall at the second replica": {
			// The first new pod makes 4+4+7 CPUs. The second would make 4+7+7.
			nodes:      nodeList(nodeA.Running(old("x", 4), old("y", 4))),
			pods:       template(2, 7, surge),
			want:       reason.NoFit,
			wantPlaces: []string{"web-0 on a"},
			wantUpdate: "0 kept, 2 replaced, 1 started, 1 waiting",
		},
		"the old pods repel the surge pod": {nodes: oneOnEach, pods: podList(updating(onePerNode, workload, surge)), want: reason.NoFit, wantUpdate: stalledAtOnce},
		"the quota has no room for the surge pod": {
			nodes:      oneOnEach,
			objects:    []string{scenario.Quota("pods: 2")},
			pods:       template(2, 1, surge),
			want:       reason.NoFit,
			wantUpdate: stalledAtOnce,
		},
		"a stopped pod frees its quota": {
			nodes:      full,
			objects:    []string{scenario.Quota("pods: 2")},
			pods:       template(2, 8, unavailable),
			want:       reason.Fits,
			wantPlaces: bothOnA,
			wantUpdate: finished,
		},
		"only one of the old pods frees room that the new pods can use": {
			nodes:      nodeList(nodeA.Running(old("x", 10)), nodeB.Cordoned().Running(old("y", 10))),
			pods:       template(2, 8, unavailable),
			want:       reason.MayFail,
			wantPlaces: bothOnA,
			wantReason: reason.DependsOnStopOrder{},
			wantUpdate: finished,
		},
		"only the old pod that repels the new ones frees their node": {
			nodes:      nodeList(nodeA.Cordoned().Running(old("x", 1)), nodeB.Cordoned().Running(old("y", 1)), nodeC.Running(old("z", 1))),
			pods:       podList(updating(webPod.Count(3).Label("app", "new").Avoids("app=web", hostname), workload, unavailable)),
			want:       reason.MayFail,
			wantPlaces: []string{"web-0 on c", "web-1 on c", "web-2 on c"},
			wantReason: reason.DependsOnStopOrder{},
			wantUpdate: "0 kept, 3 replaced, 3 started, 0 waiting",
		},
		"scaling down may free room for another workload": {
			nodes:      nodeList(nodeA.Running(old("x", 8).OwnedBy(workload, newTemplate), old("y", 8).OwnedBy(workload, newTemplate))),
			pods:       append(template(1, 8, surge), dbPod.CPUs(8)),
			want:       reason.MayFail,
			wantUpdate: "2 kept, 0 replaced, 0 started, 0 waiting",
		},
		"smaller pods may free room for a workload that comes earlier in the request": {
			nodes:      full,
			pods:       append(podList(dbPod.CPUs(8)), template(2, 4, unavailable)...),
			want:       reason.MayFail,
			wantPlaces: bothOnA,
			wantUpdate: finished,
		},
		"no update frees room for a pod that is larger than the node": {
			nodes:      full,
			pods:       append(podList(dbPod.CPUs(17)), template(2, 4, unavailable)...),
			want:       reason.NoFit,
			wantPlaces: bothOnA,
			wantUpdate: finished,
		},
	})
}

func TestUpdatesThatDependOnWhatThePodsDoNotShow(t *testing.T) {
	const deployment = "Deployment/web"
	const surge = `strategy: "RollingUpdate" max_surge: 1`
	// The pod has one setting more than the new template.
	withMore := scenario.Pod("x").CPUs(10).OwnedBy(deployment, newTemplate+"xtra")
	checkAdvice(t, map[string]adviceCase{
		"a removed setting may start a rollout that stalls": {
			nodes:      nodeList(nodeA.Running(withMore)),
			pods:       podList(updating(webPod.CPUs(10), deployment, surge)),
			want:       reason.MayFail,
			wantReason: reason.TemplateMayHaveChanged{Workload: deployment},
			wantUpdate: "0 kept, 1 replaced, 0 started, 1 waiting",
		},
		"a removed setting does not matter where a rollout has room": {
			nodes:      nodeList(nodeA.Running(withMore), nodeB),
			pods:       podList(updating(webPod.CPUs(10), deployment, surge)),
			want:       reason.Fits,
			wantUpdate: "1 kept, 0 replaced, 0 started, 0 waiting",
		},
		"a Job's other pods may have finished": {
			nodes:      nodeList(nodeA.Running(scenario.Pod("x").CPUs(10).OwnedBy("Job/web", ""))),
			pods:       podList(updating(webPod.Count(2).CPUs(10), "Job/web", `strategy: "OnDelete"`)),
			want:       reason.MayFail,
			wantReason: reason.JobMayHaveFinishedPods{Workload: "Job/web"},
			wantUpdate: "1 kept, 0 replaced, 0 started, 1 waiting",
		},
		"scaling to zero needs no room": {
			nodes:      nodeList(nodeA.Running(withMore.CPUs(16).OwnedBy(deployment, newTemplate))),
			pods:       podList(updating(webPod.CPUs(20), deployment, surge+" scales_to_zero: true")),
			want:       reason.Fits,
			wantUpdate: "0 kept, 1 replaced, 0 started, 0 waiting",
		},
		"the old template is scaled up before the new one starts": {
			// A second old pod takes the 8 free CPUs, and two pods of four are too few for the controller to stop one.
			nodes:      nodeList(nodeA.Running(scenario.Pod("x").CPUs(8).OwnedBy(deployment, oldTemplate))),
			pods:       podList(updating(webPod.Count(4).CPUs(1), deployment, `strategy: "RollingUpdate" max_unavailable: 1`)),
			want:       reason.NoFit,
			wantUpdate: "0 kept, 1 replaced, 0 started, 4 waiting",
		},
	})
}

func TestGangThatRunsUnchangedNeedsNoRoom(t *testing.T) {
	const set = "LeaderWorkerSet/web"
	member := func(name string) scenario.PodBuilder { return scenario.Pod(name).CPUs(8).OwnedBy(set, newTemplate) }
	fleet := scenario.Fleet(nodeA.Running(member("x"), member("y")), nodeB)
	for groups, wantPlaces := range map[int][]string{1: nil, 2: {"web-0 on b", "web-1 on b"}} {
		var query placement.Query
		for i := range groups {
			workers := updating(webPod.Count(2).CPUs(8), set, `strategy: "RollingUpdate" max_unavailable: 1`)
			query.Gangs = append(query.Gangs, &workload.Gang{Name: fmt.Sprint("group-", i), Workers: workers.Spec()})
		}
		advice := must(placement.Advise(t.Context(), must(placement.NewRequest(placement.Fleet{Snapshot: fleet.Snapshot()}, query))))
		if got := describePlaces(advice); advice.Verdict != reason.Fits || !slices.Equal(got, wantPlaces) {
			t.Errorf("%d groups: got %v with %v, want FITS with %v", groups, advice.Verdict, got, wantPlaces)
		}
	}
}
