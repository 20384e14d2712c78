package rules

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/admission"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// ResourceQuota refuses a pod that would take its namespace past a quota, together with the claims that are created for it.
type ResourceQuota struct{}

// PreFilter applies to a pod that has yet to be created. It returns a gate for each quota whose scopes the pod is in.
func (ResourceQuota) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	if pod.Spec.Created {
		return nil
	}
	var gates filterList
	for quota := range kubeobject.List[*kubeobject.ResourceQuota](cluster.Objects, pod.Pod.Namespace()) {
		if !inScopes(pod, quota.Scopes) {
			continue
		}
		if container, name := missingAmount(pod, quota); container != "" {
			return fixedGate{result: ineligible(QuotaNeedsAmount{Quota: quota.Name, Container: container, Resource: string(name)})}
		}
		gates = append(gates, newQuotaGate(cluster, pod, quota))
	}
	return gates.asFilter()
}

type quotaGate struct {
	cluster *Cluster
	quota   *kubeobject.ResourceQuota
	pod     *workload.PodSet
	// names has the quota's resources in order.
	names      []corev1.ResourceName
	hard, used usage
	charges    map[*workload.PodSet][]charge
	// sharers counts the placed pods that share each object that is created only once.
	sharers map[string]int
	doubts  []reason.Doubt
}

// charge is what a pod, or an object that is created for it, takes of a quota.
type charge struct {
	usage usage
	// shared names the object if it is created only once for all pods that need it.
	shared string
}

func newQuotaGate(cluster *Cluster, pod *workload.PodSet, quota *kubeobject.ResourceQuota) *quotaGate {
	g := &quotaGate{
		cluster: cluster,
		quota:   quota,
		pod:     pod,
		names:   slices.Sorted(maps.Keys(quota.Hard)),
		hard:    usage{},
		used:    usage{},
		charges: map[*workload.PodSet][]charge{},
		sharers: map[string]int{},
	}
	for name, quantity := range quota.Hard {
		g.hard[name] = amount.Of(unitOf(name), quantity)
	}
	g.setUsed()
	inNamespace := func(spec *model.PodSpec) bool { return spec.NamespaceOrDefault() == quota.Namespace }
	for _, held := range cluster.heldPods(inNamespace) {
		g.Count(held, 1)
	}
	g.noteDoubts()
	return g
}

// setUsed takes what is used from the quota's status. It counts the known pods and claims for what the status lacks.
func (g *quotaGate) setUsed() {
	podSets := podSetsBySpec{}
	isMissingFromStatus := func(name corev1.ResourceName) bool { return g.quota.Used[name].Format == "" }
	counted := usage{}
	if slices.ContainsFunc(g.names, isMissingFromStatus) {
		counted = g.countKnownObjects(podSets)
	}
	started := usage{}
	for _, pod := range g.cluster.Started {
		g.addPod(started, pod, podSets)
	}
	stopped := usage{}
	for _, pod := range g.cluster.Stopped {
		g.addPod(stopped, pod, podSets)
	}
	for _, name := range g.names {
		if isMissingFromStatus(name) {
			g.used[name] = counted[name]
		} else {
			g.used[name] = max(0, amount.Of(unitOf(name), g.quota.Used[name])+started[name]-stopped[name])
		}
	}
}

// ObjectsWithQuotaUse returns a fleet's objects with the use of one namespace's quotas filled in, as the quota controller would.
// A caller that takes pods off their nodes needs it, because the replacements of those pods use the quota again.
func ObjectsWithQuotaUse(fleet cache.Snapshot, namespace string) *kubeobject.Store {
	objects := fleet.Objects
	for quota := range kubeobject.List[*kubeobject.ResourceQuota](fleet.Objects, namespace) {
		g := &quotaGate{cluster: &Cluster{Snapshot: fleet}, quota: quota, names: slices.Collect(maps.Keys(quota.Hard)), used: usage{}}
		g.setUsed()
		counted := *quota
		counted.Used = corev1.ResourceList{}
		for name, n := range g.used {
			counted.Used[name] = amount.Quantity(unitOf(name), n)
		}
		objects = objects.With(&counted)
	}
	return objects
}

func (g *quotaGate) countKnownObjects(podSets podSetsBySpec) usage {
	sum := usage{}
	stopped := sets.New(g.cluster.Stopped...)
	for pod := range g.cluster.AllPods() {
		if !pod.Held && pod.NominatedNode == "" && !stopped.Has(pod.Pod) {
			g.addPod(sum, pod.Pod, podSets)
		}
	}
	for _, pod := range g.cluster.WaitingPods(g.quota.Namespace) {
		if !stopped.Has(pod) {
			g.addPod(sum, pod, podSets)
		}
	}
	for claim := range kubeobject.List[*kubeobject.VolumeClaim](g.cluster.Objects, g.quota.Namespace) {
		if !claim.New {
			sum.add(claimUsage(&claim.VolumeRequest, g.cluster.Objects), 1)
		}
	}
	return sum
}

// addPod adds a pod of the fleet to a sum, if the quota counts that pod.
func (g *quotaGate) addPod(sum usage, pod *model.Pod, podSets podSetsBySpec) {
	if pod.Namespace() != g.quota.Namespace {
		return
	}
	if set := podSets.of(pod); set != nil && inScopes(set, g.quota.Scopes) {
		sum.add(podUsage(set), 1)
	}
}

func (u usage) add(more usage, times int) {
	for name, n := range more {
		u[name] = min(amount.Max, u[name]+n*int64(times))
	}
}

func (g *quotaGate) noteDoubts() {
	lookup := kubeobject.Lookup{Store: g.cluster.Objects}
	lookup.Use(g.quota)
	needed := g.needed()
	for _, name := range g.names {
		countsDeviceClaims := strings.HasSuffix(string(name), deviceClassName) || name == "count/resourceclaims.resource.k8s.io"
		switch {
		case countsDeviceClaims && len(g.pod.Spec.Claims) > 0:
			lookup.Doubt(reason.NotEvaluated{Rule: string(name) + " of ResourceQuota " + g.quota.Name})
		case g.used[name]+g.mostNewObjects(name) > g.hard[name] && g.mostNewObjects(name) > 0:
			lookup.Doubt(QuotaMayRefuseObject{Quota: g.quota.Name, Resource: string(name), Hard: g.hard[name]})
		case g.quota.FromHistory && needed[name] > 0:
			lookup.Doubt(QuotaUseNotKept{Quota: g.quota.Name})
		}
	}
	g.doubts = lookup.Doubts
}

// mostNewObjects returns how many objects the pod's workload may add under one of the quota's names.
// Only its pods show that a workload exists, so one without pods may or may not be new.
func (g *quotaGate) mostNewObjects(name corev1.ResourceName) int64 {
	update := g.pod.Spec.Update
	if update == nil {
		return 0
	}
	kind, _, _ := strings.Cut(update.Workload, "/")
	hasPods := g.cluster.Running[g.quota.Namespace+"/"+update.Workload]
	switch {
	case kind == "Deployment" && name == "count/replicasets.apps":
		return 1
	case hasPods:
		return 0
	case kind == "JobSet" && name == "count/jobs.batch":
		jobs := 0
		for _, pod := range g.cluster.RequestedSets {
			if pod.Spec.Update != nil && pod.Spec.Update.Workload == update.Workload {
				jobs += pod.Count
			}
		}
		return int64(jobs)
	case workloadCounts[kind] == name:
		return 1
	}
	return 0
}

// chargesOf returns what one replica of a pod set takes of the quota.
func (g *quotaGate) chargesOf(pod *workload.PodSet) []charge {
	if charges, known := g.charges[pod]; known {
		return charges
	}
	var charges []charge
	if pod.Pod.Namespace() == g.quota.Namespace && !pod.Spec.Created && inScopes(pod, g.quota.Scopes) {
		charges = append(g.chargesOfObjects(pod), charge{usage: podUsage(pod)})
	}
	g.charges[pod] = charges
	return charges
}

// chargesOfObjects returns the charges of a pod's new claims, and of the other claims that are applied together with it.
func (g *quotaGate) chargesOfObjects(pod *workload.PodSet) []charge {
	var charges []charge
	for _, volume := range pod.Spec.Volumes {
		if request := admission.NewClaimOf(volume, pod.Spec, g.cluster.Objects); request != nil {
			charges = append(charges, charge{usage: claimUsage(request, g.cluster.Objects), shared: volume.ClaimName})
		}
	}
	for claim := range kubeobject.List[*kubeobject.VolumeClaim](g.cluster.Objects, g.quota.Namespace) {
		isMounted := slices.ContainsFunc(charges, func(c charge) bool { return c.shared == claim.Name })
		if claim.New && !isMounted {
			charges = append(charges, charge{usage: claimUsage(&claim.VolumeRequest, g.cluster.Objects), shared: claim.Name})
		}
	}
	return charges
}

// Count ignores the pods of the fleet. Evicting one frees no quota in time, since a pod is created before it preempts.
func (g *quotaGate) Count(pod PlacedPod, delta int) {
	if pod.Set == nil {
		return
	}
	for _, c := range g.chargesOf(pod.Set) {
		if c.shared == "" {
			g.used.add(c.usage, delta)
			continue
		}
		existed := g.sharers[c.shared] > 0
		g.sharers[c.shared] += delta
		if existed != (g.sharers[c.shared] > 0) {
			g.used.add(c.usage, delta)
		}
	}
}

// needed returns what one more replica takes.
func (g *quotaGate) needed() usage {
	sum := usage{}
	for _, c := range g.chargesOf(g.pod) {
		if g.sharers[c.shared] == 0 {
			sum.add(c.usage, 1)
		}
	}
	return sum
}

func (g *quotaGate) Filter(NodeInfo) Result {
	needed := g.needed()
	for _, name := range g.names {
		if needed[name] > 0 && g.used[name]+needed[name] > g.hard[name] {
			return ineligible(QuotaExceeded{
				Quota:    g.quota.Name,
				Resource: string(name),
				Unit:     unitOf(name),
				Need:     needed[name],
				Used:     g.used[name],
				Hard:     g.hard[name],
			})
		}
	}
	return Result{Doubts: g.doubts}
}

func (*quotaGate) isGate() {}
