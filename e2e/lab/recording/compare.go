package recording

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Disagreements lists where advice about the decision's pod differs from what the kubelet did.
// MAY_FAIL agrees with anything, and a placement that varies need only have the right amounts:
// use a Tally to bound how often advice says so little.
func (d Decision) Disagreements(advice *headroomv1.Advice) []string {
	switch verdict := advice.GetVerdict(); {
	case verdict == headroomv1.Verdict_VERDICT_MAY_FAIL:
		return nil
	case verdict == headroomv1.Verdict_VERDICT_FITS && d.Admitted && len(advice.Placements) == 1:
		return d.placementDisagreements(advice.Placements[0])
	case verdict == headroomv1.Verdict_VERDICT_NO_FIT && !d.Admitted:
		if slices.ContainsFunc(advice.Rejections, func(r *headroomv1.Rejection) bool { return r.KubeletReason == d.Reason }) {
			return nil
		}
		return []string{fmt.Sprintf("reason: the kubelet gave %s (%s), and advice %v", d.Reason, d.Message, advice.Rejections)}
	case d.Admitted:
		return []string{fmt.Sprintf("verdict: the kubelet admitted the pod, and advice says %s %v", verdict, advice.GetRejections())}
	default:
		return []string{fmt.Sprintf("verdict: the kubelet gave %s (%s), and advice says %s", d.Reason, d.Message, verdict)}
	}
}

// share is a container's part of one resource.
type share struct {
	amount int64
	// where is the CPUs themselves, and the NUMA nodes of memory and devices.
	where cpuset.Set
}

// grant is what a container has to itself, by resource.
type grant map[string]share

func (g grant) add(resource string, amount int64, where cpuset.Set) {
	if sum := g[resource]; amount > 0 || !where.IsEmpty() {
		g[resource] = share{sum.amount + amount, sum.where.Union(where)}
	}
}

func (d Decision) placementDisagreements(placement *headroomv1.Placement) []string {
	if placement.Basis != headroomv1.Basis_BASIS_KUBELET {
		return []string{fmt.Sprint("basis: advice rests on ", placement.Basis)}
	}
	listed := &podresources.PodResources{}
	if err := protojson.Unmarshal(d.After, listed); err != nil {
		return []string{fmt.Sprint("the pod's entry in List is unreadable: ", err)}
	}
	var found []string
	for _, container := range slices.Concat(d.Pod.Spec.InitContainers, d.Pod.Spec.Containers) {
		at := slices.IndexFunc(placement.Containers, func(c *headroomv1.ContainerPlacement) bool { return c.Name == container.Name })
		if at < 0 {
			found = append(found, container.Name+": advice leaves it out")
			continue
		}
		advised, err := advisedGrant(placement.Containers[at])
		if err != nil {
			found = append(found, fmt.Sprintf("%s: %v", container.Name, err))
			continue
		}
		var actual grant
		if i := slices.IndexFunc(listed.Containers, func(c *podresources.ContainerResources) bool { return c.Name == container.Name }); i >= 0 {
			actual = listedGrant(listed.Containers[i])
		} else {
			actual = d.runtimeGrant(container)
			if d.Pod.Spec.Resources != nil && placement.Containers[at].Cpus != "" {
				// The container has its part of the pod's CPUs, whatever it requests.
				cpus := cpuset.MustParse(d.Cpusets[container.Name].CPUs)
				actual.add("cpu", int64(cpus.Len()), cpus)
			}
			advised = asRuntimeSees(advised, placement.Containers[at])
		}
		found = append(found, differences(container.Name, actual, advised, placement.Varies)...)
	}
	return found
}

func differences(container string, actual, advised grant, varies bool) []string {
	resources := maps.Clone(actual)
	maps.Copy(resources, advised)
	var found []string
	for _, resource := range slices.Sorted(maps.Keys(resources)) {
		got := advised[resource]
		want := actual[resource]
		if got.amount != want.amount || !varies && !got.where.Equal(want.where) {
			found = append(found, fmt.Sprintf("%s, %s: the kubelet gave %d on [%s], and advice %d on [%s]",
				container, resource, want.amount, want.where, got.amount, got.where))
		}
	}
	return found
}

func setOf[ID int32 | int64](ids []ID) cpuset.Set {
	var set cpuset.Set
	for _, id := range ids {
		set = set.Union(cpuset.Of(int(id)))
	}
	return set
}

func advisedGrant(c *headroomv1.ContainerPlacement) (grant, error) {
	cpus, err := cpuset.Parse(c.Cpus)
	g := grant{}
	g.add("cpu", int64(cpus.Len()), cpus)
	for _, block := range c.Memory {
		g.add(block.Resource, block.Bytes, setOf(block.NumaNodes))
	}
	for _, device := range c.Devices {
		g.add(device.Resource, 1, setOf(device.NumaNodes))
	}
	return g, err
}

func listedGrant(c *podresources.ContainerResources) grant {
	numaNodes := func(topology *podresources.TopologyInfo) (set cpuset.Set) {
		for _, node := range topology.GetNodes() {
			set = set.Union(cpuset.Of(int(node.ID)))
		}
		return set
	}
	g := grant{}
	g.add("cpu", int64(len(c.CpuIds)), setOf(c.CpuIds))
	for _, block := range c.Memory {
		g.add(block.MemoryType, int64(block.Size), numaNodes(block.Topology))
	}
	// List repeats a device for each of its NUMA nodes.
	seen := map[[2]string]bool{}
	for _, devices := range c.Devices {
		g.add(devices.ResourceName, 0, numaNodes(devices.Topology))
		for _, id := range devices.DeviceIds {
			if key := [2]string{devices.ResourceName, id}; !seen[key] {
				seen[key] = true
				g.add(devices.ResourceName, 1, cpuset.Set{})
			}
		}
	}
	return g
}

// runtimeGrant is for an init container, which List leaves out. The runtime is not told of
// devices' NUMA nodes or of amounts pinned, and gets the shared pool in place of exclusive CPUs.
func (d Decision) runtimeGrant(c corev1.Container) grant {
	given := d.Cpusets[c.Name]
	g := grant{}
	cpus := cpuset.MustParse(given.CPUs)
	couldBeExclusive := d.Pod.Status.QOSClass == corev1.PodQOSGuaranteed && d.Pod.Spec.Resources == nil
	if couldBeExclusive && c.Resources.Requests.Cpu().MilliValue() == int64(cpus.Len())*1000 {
		g.add("cpu", int64(cpus.Len()), cpus)
	}
	g.add("memory", 0, cpuset.MustParse(given.Mems))
	return g
}

func asRuntimeSees(advised grant, c *headroomv1.ContainerPlacement) grant {
	g := grant{}
	g.add("cpu", advised["cpu"].amount, advised["cpu"].where)
	for _, block := range c.Memory {
		g.add("memory", 0, setOf(block.NumaNodes))
	}
	return g
}
