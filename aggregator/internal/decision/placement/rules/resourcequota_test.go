package rules

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

const gibibyte = 1 << 30

func usedQuota(hard, used string) []string {
	return []string{scenario.Manifest("ResourceQuota", "quota", "spec: {hard: {"+hard+"}}, status: {used: {"+used+"}}")}
}

// countExceeded is the refusal of a quota that counts objects or devices.
func countExceeded(resource string, need, used, hard int64) QuotaExceeded {
	return QuotaExceeded{Quota: "quota", Resource: resource, Unit: amount.Pods, Need: need, Used: used, Hard: hard}
}

func TestResourceQuota(t *testing.T) {
	tooManyCPUs := func(resource string, need, used, hard int64) QuotaExceeded {
		return QuotaExceeded{Quota: "quota", Resource: resource, Unit: amount.CPU, Need: need * 1000, Used: used * 1000, Hard: hard * 1000}
	}
	newDeployment := plainPod.With(`update {workload: "Deployment/web"}`)
	checkRule(t, ResourceQuota{}, map[string]ruleCase{
		"the pod may use up the quota exactly": {node: plainNode, objects: usedQuota("requests.cpu: 4", "requests.cpu: 3"), want: nil},
		"the pod needs more than is left": {
			node:    plainNode,
			objects: usedQuota("requests.cpu: 4", "requests.cpu: 3"),
			pod:     plainPod.CPUs(2),
			want:    tooManyCPUs("requests.cpu", 2, 3, 4),
		},
		"cpu stands for requests.cpu": {node: plainNode, objects: usedQuota("cpu: 4", "cpu: 4"), want: tooManyCPUs("cpu", 1, 4, 4)},
		"limits count on their own": {
			node:    plainNode,
			objects: usedQuota("requests.cpu: 9, limits.cpu: 2", "requests.cpu: 0, limits.cpu: 0"),
			pod:     plainPod.With(`containers {name: "burst" requests {key: "cpu" value: "1"} limits {key: "cpu" value: "3"}}`),
			want:    tooManyCPUs("limits.cpu", 4, 0, 2),
		},
		"the pod's overhead counts": {
			node:    plainNode,
			objects: usedQuota("cpu: 1", "cpu: 0"),
			pod:     plainPod.With(`overhead {key: "cpu" value: "1"}`),
			want:    tooManyCPUs("cpu", 2, 0, 1),
		},
		"GPUs": {
			node:    plainNode,
			objects: usedQuota("requests.nvidia.com/gpu: 4", "requests.nvidia.com/gpu: 3"),
			pod:     plainPod.GPUs(2),
			want:    countExceeded("requests.nvidia.com/gpu", 2, 3, 4),
		},
		"an overdrawn resource that the pod does not ask for": {
			node:    plainNode,
			objects: usedQuota("requests.nvidia.com/gpu: 4", "requests.nvidia.com/gpu: 5"),
			want:    nil,
		},
		"earlier replicas count": {
			node:    plainNode,
			objects: usedQuota("pods: 3", "pods: 1"),
			earlier: []string{"n", "n"},
			want:    countExceeded("pods", 1, 3, 3),
		},
		"a quota without a status counts the pods of its namespace": {
			node:    plainNode.Running(webPod, dbPod.Namespace("other")),
			objects: []string{scenario.Quota("pods: 1")},
			want:    countExceeded("pods", 1, 1, 1),
		},
		"an old pod that the request has stopped frees its share": {
			node:    plainNode,
			objects: usedQuota("pods: 1", "pods: 1"),
			cluster: Cluster{Stopped: []*model.Pod{webPod.Bound()}},
			want:    nil,
		},
		"another namespace's quota":          {node: plainNode, objects: usedQuota("pods: 0", ""), pod: plainPod.Namespace("other"), want: nil},
		"a pod that exists has been counted": {node: plainNode, objects: usedQuota("pods: 0", ""), pod: plainPod.With("created: true"), want: nil},
		"each container must state a resource that the quota counts": {
			node:    plainNode,
			objects: usedQuota("limits.memory: 9Gi", ""),
			pod:     plainPod.With(`containers {name: "sidecar" requests {key: "memory" value: "1Gi"}}`),
			want:    QuotaNeedsAmount{Quota: "quota", Container: "sidecar", Resource: "limits.memory"},
		},
		"each replica's own claim counts against its class": {
			node:    plainNode,
			objects: usedQuota("fast.storageclass.storage.k8s.io/requests.storage: 15Gi", ""),
			pod:     plainPod.Ephemeral("scratch", "fast", 10),
			earlier: []string{"n"},
			want: QuotaExceeded{
				Quota:    "quota",
				Resource: "fast.storageclass.storage.k8s.io/requests.storage",
				Unit:     amount.Storage,
				Need:     10 * gibibyte,
				Used:     10 * gibibyte,
				Hard:     15 * gibibyte,
			},
		},
		"a claim that exists is not counted again": {
			node:    plainNode,
			objects: append(usedQuota("persistentvolumeclaims: 1", ""), scenario.BoundClaim("data", "disk")),
			pod:     plainPod.Mounts("data"),
			want:    nil,
		},
		"a Deployment without pods may be new": {
			node:    plainNode,
			objects: usedQuota("count/deployments.apps: 1", "count/deployments.apps: 1"),
			pod:     newDeployment,
			want:    QuotaMayRefuseObject{Quota: "quota", Resource: "count/deployments.apps", Hard: 1},
		},
		"a new Deployment counts once for all of its replicas": {
			node:    plainNode,
			objects: usedQuota("count/deployments.apps: 1", "count/deployments.apps: 0"),
			pod:     newDeployment,
			earlier: []string{"n"},
			want:    nil,
		},
	})
}

func TestResourceQuotaScopes(t *testing.T) {
	byClass := func(requirement string) string {
		return "scopeSelector: {matchExpressions: [{scopeName: PriorityClass, " + requirement + "}]}"
	}
	high := plainPod.With(`priority_class: "high"`)
	withDeadline := plainPod.With("has_deadline: true")
	crossing := plainPod.With(`affinity {label_selector: "app=db" topology_key: "zone" namespaces: "other" weight: 1}`)
	cases := map[string]ruleCase{}
	for name, c := range map[string]struct {
		scopes  string
		pod     scenario.PodBuilder
		inScope bool
	}{
		"Terminating, with a deadline":    {scopes: "scopes: [Terminating]", pod: withDeadline, inScope: true},
		"Terminating, without one":        {scopes: "scopes: [Terminating]", pod: plainPod},
		"NotTerminating, with a deadline": {scopes: "scopes: [NotTerminating]", pod: withDeadline},
		"BestEffort, with requests":       {scopes: "scopes: [BestEffort]", pod: plainPod},
		"NotBestEffort, with requests":    {scopes: "scopes: [NotBestEffort]", pod: plainPod, inScope: true},
		"only one of two scopes":          {scopes: "scopes: [NotBestEffort, Terminating]", pod: plainPod},
		"In, with the class":              {scopes: byClass("operator: In, values: [high]"), pod: high, inScope: true},
		"In, with another class":          {scopes: byClass("operator: In, values: [low]"), pod: high},
		"NotIn, with the class":           {scopes: byClass("operator: NotIn, values: [high]"), pod: high},
		"NotIn, without a class":          {scopes: byClass("operator: NotIn, values: [high]"), pod: plainPod, inScope: true},
		"Exists, without a class":         {scopes: byClass("operator: Exists"), pod: plainPod},
		"DoesNotExist, without a class":   {scopes: byClass("operator: DoesNotExist"), pod: plainPod, inScope: true},
		"affinity to another namespace":   {scopes: "scopes: [CrossNamespacePodAffinity]", pod: crossing, inScope: true},
		"affinity within the namespace":   {scopes: "scopes: [CrossNamespacePodAffinity]", pod: plainPod.Joins("app=db", "zone")},
	} {
		quota := scenario.Manifest("ResourceQuota", "quota", "spec: {hard: {pods: 0}, "+c.scopes+"}")
		scoped := ruleCase{node: plainNode, pod: c.pod, objects: []string{quota}}
		if c.inScope {
			scoped.want = countExceeded("pods", 1, 0, 0)
		}
		cases[name] = scoped
	}
	checkRule(t, ResourceQuota{}, cases)
}
