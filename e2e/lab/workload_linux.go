package lab

import (
	"context"
	"hash/crc32"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/headroom/headroom/e2e/lab/hardware"
)

// Workload keeps one node crowded and changing.
type Workload struct {
	node  *Node
	maker podMaker
}

// NewWorkload returns a workload that seed and the node's name fix, as far as the kubelet's own random picks allow.
func NewWorkload(node *Node, mix Mix, seed uint64) *Workload {
	node.run.Seed = seed
	random := rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(node.Name)))))
	return &Workload{node: node, maker: podMaker{Rand: random, mix: mix, machine: node.run.Machine}}
}

// Next may delete pods and change a device's health, and then draws a pod for Decide.
// Most pods fit the node's totals, so most rejections are ones that a scheduler would not foresee.
func (w *Workload) Next(ctx context.Context) (corev1.PodSpec, error) {
	if err := w.flipHealth(ctx); err != nil {
		return corev1.PodSpec{}, err
	}
	if err := w.deletePods(ctx); err != nil {
		return corev1.PodSpec{}, err
	}
	spec := w.maker.pod()
	free := w.free()
	if w.maker.chance(.92) {
		for tries := 0; tries < 200 && !fits(spec, free); tries++ {
			spec = w.maker.pod()
		}
	}
	if w.maker.chance(.3) {
		leaveRequestsToDefault(&spec)
	}
	return spec, nil
}

func (w *Workload) flipHealth(ctx context.Context) error {
	limit := w.maker.mix.Unhealthy
	unhealthy := w.node.Unhealthy()
	if !w.maker.chance(.1 * float64(limit)) {
		return nil
	}
	if len(unhealthy) == limit {
		return w.node.SetHealth(ctx, unhealthy[w.maker.IntN(limit)], true)
	}
	healthy := slices.DeleteFunc(slices.Clone(w.node.run.Devices), func(d hardware.Device) bool {
		return slices.Contains(unhealthy, d.ID) || !w.maker.chance(w.maker.mix.Devices[d.Resource])
	})
	if len(healthy) == 0 {
		return nil
	}
	return w.node.SetHealth(ctx, healthy[w.maker.IntN(len(healthy))].ID, false)
}

func (w *Workload) deletePods(ctx context.Context) error {
	running := w.node.running
	crowded := len(running) > 7 || w.free()[corev1.ResourceCPU] < int64(len(w.maker.machine.CPUs))*1000/6
	if len(running) == 0 || !crowded && !w.maker.chance(.22) {
		return nil
	}
	var names []string
	for _, i := range w.maker.Perm(len(running))[:1+w.maker.IntN(min(3, len(running)))] {
		names = append(names, running[i].Name)
	}
	return w.node.Delete(ctx, names...)
}

// free is what a scheduler would see as left, in thousandths.
func (w *Workload) free() map[corev1.ResourceName]int64 {
	free := map[corev1.ResourceName]int64{}
	for name, quantity := range w.node.allocatable {
		free[name] = quantity.MilliValue()
	}
	for _, pod := range w.node.running {
		for name, quantity := range requests(pod.Spec) {
			free[name] -= quantity.MilliValue()
		}
	}
	return free
}

func fits(spec corev1.PodSpec, free map[corev1.ResourceName]int64) bool {
	for name, quantity := range requests(spec) {
		if quantity.MilliValue() > free[name] {
			return false
		}
	}
	return true
}

func requests(spec corev1.PodSpec) corev1.ResourceList {
	return resourcehelper.PodRequests(&corev1.Pod{Spec: spec}, resourcehelper.PodResourcesOptions{})
}
