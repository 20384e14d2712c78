//go:build bench

package fleet

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// This file makes the seeded cases on which Headroom is compared with Kueue. Both programs get the same objects.

type fields = map[string]any

const (
	queueGPU  = "nvidia.com/gpu"
	queueRack = "example.com/rack"
)

// queueCase is what peers/kueue/quota reads. The fields that are not exported are only for Headroom.
type queueCase struct {
	Nodes, Flavors, Cohorts, ClusterQueues, Admitted []fields
	Namespace, Topology, Workload                    fields
	Copies                                           int

	random *rand.Rand
	// groups has the resource groups that every queue and cohort has.
	groups        []resourceGroup
	topologyAware bool
}

type resourceGroup struct{ resources, flavors []string }

func kueueObject(kind, name string, spec fields) fields {
	metadata := fields{"name": name}
	if kind == "Workload" || kind == "LocalQueue" {
		metadata["namespace"] = "default"
	}
	return fields{"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata, "spec": spec}
}

func (c *queueCase) oneIn(n int) bool { return c.random.IntN(n) == 0 }

func (c *queueCase) oneOf(values ...string) string { return values[c.random.IntN(len(values))] }

func newQueueCase(seed uint64) *queueCase {
	c := &queueCase{random: rand.New(rand.NewPCG(seed, 0)), Copies: 1}
	c.topologyAware = c.oneIn(4)
	c.Namespace = fields{"apiVersion": "v1", "kind": "Namespace", "metadata": fields{"name": "default", "labels": fields{"team": "a"}}}
	c.Topology = kueueObject("Topology", "racks", fields{"levels": []fields{{"nodeLabel": queueRack}, {"nodeLabel": corev1.LabelHostname}}})
	c.addFlavors()
	for _, name := range []string{"left", "right"} {
		spec := fields{"parentName": "root"}
		if c.oneIn(2) {
			spec["resourceGroups"] = c.quotas(true)
		}
		c.Cohorts = append(c.Cohorts, kueueObject("Cohort", name, spec))
	}
	for i := range 1 + c.random.IntN(4) {
		c.addClusterQueue(fmt.Sprint("queue-", i))
	}
	c.setWorkload()
	return c
}

func (c *queueCase) addFlavors() {
	compute := resourceGroup{resources: []string{"cpu", queueGPU}}
	if c.oneIn(3) {
		compute.resources = append(compute.resources, "pods")
	}
	for i := range 1 + c.random.IntN(3) {
		name := fmt.Sprint("pool-", i)
		compute.flavors = append(compute.flavors, name)
		labels := fields{"pool": name}
		if c.oneIn(2) {
			labels["tier"] = c.oneOf("gold", "silver")
		}
		spec := fields{"nodeLabels": labels}
		if c.oneIn(5) {
			spec["nodeTaints"] = []fields{{"key": "spot", "effect": c.oneOf("NoSchedule", "NoExecute", "PreferNoSchedule")}}
		}
		if c.oneIn(5) {
			spec["tolerations"] = []fields{{"key": "spot", "operator": "Exists"}}
		}
		if c.topologyAware && !c.oneIn(5) {
			spec["topologyName"] = "racks"
		}
		c.Flavors = append(c.Flavors, kueueObject("ResourceFlavor", name, spec))
		for range 1 + c.random.IntN(3) {
			c.addNode(labels)
		}
	}
	c.groups = []resourceGroup{compute}
	if !c.topologyAware && c.oneIn(2) {
		c.groups = append(c.groups, resourceGroup{resources: []string{"memory"}, flavors: []string{"memory-0", "memory-1"}})
		c.Flavors = append(c.Flavors, kueueObject("ResourceFlavor", "memory-0", fields{}), kueueObject("ResourceFlavor", "memory-1", fields{}))
	}
}

func (c *queueCase) addNode(flavorLabels fields) {
	name := fmt.Sprint("node-", len(c.Nodes))
	labels := fields{corev1.LabelHostname: name, queueRack: c.oneOf("r0", "r1")}
	maps.Copy(labels, flavorLabels)
	status := fields{
		"allocatable": fields{"cpu": "64", "memory": "64Gi", "pods": "110", queueGPU: "4"},
		"conditions":  []fields{{"type": "Ready", "status": "True"}},
	}
	c.Nodes = append(c.Nodes, fields{"apiVersion": "v1", "kind": "Node", "metadata": fields{"name": name, "labels": labels}, "status": status})
}

// quotas returns random resource groups. Kueue allows limits only on a queue or a cohort that has a parent.
func (c *queueCase) quotas(hasParent bool) (groups []fields) {
	for _, group := range c.groups {
		var flavors []fields
		for _, flavor := range group.flavors {
			var resources []fields
			for _, name := range group.resources {
				nominal := c.random.IntN(21)
				quota := fields{"name": name, "nominalQuota": nominal}
				if hasParent && c.oneIn(3) {
					quota["borrowingLimit"] = c.random.IntN(8)
				}
				if hasParent && c.oneIn(3) {
					quota["lendingLimit"] = c.random.IntN(nominal + 1)
				}
				resources = append(resources, quota)
			}
			flavors = append(flavors, fields{"name": flavor, "resources": resources})
		}
		groups = append(groups, fields{"coveredResources": group.resources, "flavors": flavors})
	}
	return groups
}

func (c *queueCase) addClusterQueue(name string) {
	cohort := c.oneOf("", "root", "left", "left", "right")
	fungibility := fields{"whenCanBorrow": c.oneOf("MayStopSearch", "TryNextFlavor"), "whenCanPreempt": c.oneOf("MayStopSearch", "TryNextFlavor")}
	if fungibility["whenCanBorrow"] == "TryNextFlavor" && fungibility["whenCanPreempt"] == "TryNextFlavor" {
		fungibility["preference"] = c.oneOf("BorrowingOverPreemption", "PreemptionOverBorrowing")
	}
	spec := fields{"cohortName": cohort, "resourceGroups": c.quotas(cohort != ""), "namespaceSelector": fields{}, "flavorFungibility": fungibility}
	if c.oneIn(10) {
		spec["namespaceSelector"] = fields{"matchLabels": fields{"team": c.oneOf("a", "b")}}
	}
	if c.oneIn(30) {
		spec["stopPolicy"] = "Hold"
	}
	if c.oneIn(3) {
		preemption := fields{"withinClusterQueue": c.oneOf("Never", "LowerPriority"), "reclaimWithinCohort": c.oneOf("Never", "LowerPriority", "Any")}
		if preemption["reclaimWithinCohort"] != "Never" && c.oneIn(2) {
			preemption["borrowWithinCohort"] = fields{"policy": "LowerPriority"}
		}
		spec["preemption"] = preemption
	}
	c.ClusterQueues = append(c.ClusterQueues, kueueObject("ClusterQueue", name, spec))
	for range c.random.IntN(5) {
		c.addAdmitted(name)
	}
}

// podSet returns a pod set, and what one of its pods requests.
func (c *queueCase) podSet(name string, count int) (set fields, requests map[string]int) {
	requests = map[string]int{"cpu": 1 + c.random.IntN(3)}
	if !c.oneIn(4) {
		requests[queueGPU] = 1 + c.random.IntN(4)
	}
	if len(c.groups) > 1 {
		requests["memory"] = 1 + c.random.IntN(3)
	}
	container := fields{"name": "c", "image": "i", "resources": fields{"requests": requests, "limits": requests}}
	return fields{"name": name, "count": count, "template": fields{"spec": fields{"containers": []fields{container}}}}, requests
}

func (c *queueCase) addAdmitted(clusterQueue string) {
	count := 1 + c.random.IntN(3)
	set, requests := c.podSet("main", count)
	requests = maps.Clone(requests)
	requests["pods"] = 1
	flavors := fields{}
	usage := fields{}
	for _, group := range c.groups {
		flavor := c.oneOf(group.flavors...)
		for name, each := range requests {
			if slices.Contains(group.resources, name) {
				flavors[name] = flavor
				usage[name] = each * count
			}
		}
	}
	name := fmt.Sprint("admitted-", len(c.Admitted))
	admitted := kueueObject("Workload", name, fields{"priority": c.random.IntN(3) - 1, "podSets": []fields{set}})
	admitted["metadata"].(fields)["uid"] = name
	status := fields{
		"conditions": []fields{{"type": "QuotaReserved", "status": "True"}},
		"admission": fields{
			"clusterQueue":      clusterQueue,
			"podSetAssignments": []fields{{"name": "main", "count": count, "flavors": flavors, "resourceUsage": usage}},
		},
	}
	if c.oneIn(5) {
		status["reclaimablePods"] = []fields{{"name": "main", "count": 1}}
	}
	admitted["status"] = status
	c.Admitted = append(c.Admitted, admitted)
}

// setWorkload makes either the replicas of a Deployment, or one workload of up to three pod sets.
func (c *queueCase) setWorkload() {
	podSets := 1 + c.random.IntN(3)
	mostPods := 4
	if c.oneIn(3) {
		c.Copies = 2 + c.random.IntN(10)
		mostPods = 1
	}
	if c.topologyAware || c.Copies > 1 {
		podSets = 1
	}
	var sets []fields
	for i := range podSets {
		set, _ := c.podSet(fmt.Sprint("set-", i), 1+c.random.IntN(mostPods))
		c.addNodeRules(set["template"].(fields)["spec"].(fields))
		if c.topologyAware && !c.oneIn(3) {
			set["topologyRequest"] = fields{"required": queueRack}
			set["template"].(fields)["metadata"] = fields{"annotations": fields{"kueue.x-k8s.io/podset-required-topology": queueRack}}
		}
		sets = append(sets, set)
	}
	c.Workload = kueueObject("Workload", "new", fields{"queueName": "team", "podSets": sets})
}

func (c *queueCase) addNodeRules(spec fields) {
	if c.oneIn(3) {
		spec["tolerations"] = []fields{{"key": "spot", "operator": "Exists"}}
	}
	switch c.random.IntN(12) {
	case 0:
		spec["nodeSelector"] = fields{"pool": c.oneOf("pool-0", "pool-1")}
	case 1:
		spec["nodeSelector"] = fields{"tier": "gold"}
	case 2:
		terms := []fields{{"matchExpressions": []fields{{"key": "pool", "operator": c.oneOf("In", "NotIn"), "values": []string{"pool-0"}}}}}
		if c.oneIn(2) {
			terms = append(terms, fields{"matchExpressions": []fields{{"key": queueRack, "operator": "In", "values": []string{"r0"}}}})
		}
		spec["affinity"] = fields{"nodeAffinity": fields{"requiredDuringSchedulingIgnoredDuringExecution": fields{"nodeSelectorTerms": terms}}}
	}
}
