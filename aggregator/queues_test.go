package aggregator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
)

func kueueObjects(version string) []string {
	api := "kueue.x-k8s.io/" + version
	return []string{
		object(api, "Topology", "zones", "spec: {levels: [{nodeLabel: zone}]}"),
		object(api, "ResourceFlavor", "zone-b", "spec: {nodeLabels: {zone: b}, topologyName: zones}"),
		object(api, "ClusterQueue", "main", `spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, pods],
  flavors: [{name: zone-b, resources: [{name: cpu, nominalQuota: 100}, {name: pods, nominalQuota: 2}]}]}]}`),
		object(api, "LocalQueue", "team, namespace: default", "spec: {clusterQueue: main}"),
	}
}

func queuedJob(name string, pods int) string {
	spec := fmt.Sprintf("spec: {parallelism: %d, template: {spec: {containers: [{name: c}]}}}", pods)
	return object("batch/v1", "Job", name+", labels: {kueue.x-k8s.io/queue-name: team}", spec)
}

// admittedJob is the Workload of the queuedJob "old", which has two pods. reclaimable is how many of them have ended.
func admittedJob(version string, reclaimable int) string {
	metadata := "job-old, namespace: default, ownerReferences: [{kind: Job, name: old}]"
	return object("kueue.x-k8s.io/"+version, "Workload", metadata, fmt.Sprintf(`
  spec: {queueName: team, podSets: [{name: main, count: 2, template: {spec: {containers: [{name: c}]}}}]},
  status: {reclaimablePods: [{name: main, count: %d}],
    admission: {clusterQueue: main, podSetAssignments: [{name: main, count: 2, flavors: {pods: zone-b}, resourceUsage: {pods: 2}}]}}`, reclaimable))
}

func TestWatchedQueuesDecideTheVerdict(t *testing.T) {
	t.Parallel()
	cluster := startAPIServer(t, host("a1"), host("b1"))
	s := serveCluster(t, cluster, pgtest.URL(t))
	s.expect(
		exchange{advising, queuedJob("new", 1), 200, "the cluster has no LocalQueue default/team"},
		exchange{advising, queuedJob("new", 1), 200, noFit},
	)

	cluster.send("ADDED", kueueObjects("v1beta2")...)
	s.await(exchange{advising, queuedJob("new", 1), 200, "1 pod would start in flavor zone-b of ClusterQueue main"})
	s.expect(exchange{advising, queuedJob("new", 1), 200, `"node":"b1"`})

	cluster.send("ADDED", admittedJob("v1beta2", 0))
	s.await(exchange{advising, queuedJob("new", 1), 200, "it needs 1 of pods, and flavor zone-b has 0 of 2 left"})
	s.expect(exchange{advising, queuedJob("old", 2), 200, "2 pods already admitted in flavor zone-b"})

	cluster.send("MODIFIED", admittedJob("v1beta2", 1))
	s.await(exchange{advising, queuedJob("new", 2), 200, "flavor zone-b has 1 of 2 left"})
	cluster.send("DELETED", admittedJob("v1beta2", 1))
	s.await(exchange{advising, queuedJob("new", 2), 200, "2 pods would start"})
}

func TestKueueThatIsInstalledLaterIsPickedUp(t *testing.T) {
	t.Parallel()
	cluster := startAPIServer(t, host("b1"))
	cluster.edit(func() { cluster.notServed = []string{"kueue.x-k8s.io"} })
	s := serveCluster(t, cluster, pgtest.URL(t))
	s.expect(exchange{advising, queuedJob("new", 1), 200, "LocalQueue default/team was not given"})
	if _, problems := s.call("GET", "/v1/problems", ""); strings.Contains(problems, "kueue") {
		t.Errorf("a cluster without Kueue has problems: %s", problems)
	}

	cluster.send("ADDED", kueueObjects("v1beta1")...)
	cluster.send("ADDED", admittedJob("v1beta1", 0))
	cluster.edit(func() { cluster.notServed = []string{"kueue.x-k8s.io/v1beta2"} })
	s.await(exchange{advising, queuedJob("new", 1), 200, "flavor zone-b has 0 of 2 left"})
}

func TestDoctorGivesTheRuleForKueue(t *testing.T) {
	t.Parallel()
	cluster := startAPIServer(t, host("b1"))
	cluster.edit(func() { cluster.forbidden = []string{"localqueues"} })
	s := serveCluster(t, cluster, pgtest.URL(t))
	s.expect(
		exchange{advising, queuedJob("new", 1), 200, "LocalQueue default/team was not given"},
		exchange{"GET /v1/problems", "", 200, "{apiGroups: [kueue.x-k8s.io], resources: [localqueues], verbs: [list, watch]}"},
	)
}

func TestHeldPodsUseQuota(t *testing.T) {
	t.Parallel()
	cluster := startAPIServer(t, append(kueueObjects("v1beta2"), host("b1"))...)
	s := serveCluster(t, cluster, pgtest.URL(t))
	const hold = `{"owner": "me", "request": {"pods": [{"name": "held", "count": 2, "queue": {"name": "team"}, "containers": [{"name": "c"}]}]}}`
	s.expect(
		exchange{"POST /v1/holds", hold, 200, "QUEUE_STATE_WOULD_START"},
		exchange{advising, queuedJob("new", 1), 200, "flavor zone-b has 0 of 2 left"},
	)
}
