package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	declaredfeatures "k8s.io/component-helpers/nodedeclaredfeatures/features"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/internal/vgpu"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// HoldAnnotation names the hold that keeps room for a pod.
const HoldAnnotation = "headroom.dev/hold"

// PodSpec keeps the part of a pod that decides where it can start, and names
// the rules that advice does not evaluate.
func PodSpec(pod *corev1.Pod) *headroomv1.PodSpec {
	spec := &pod.Spec
	out := PodSpecWithoutResources(pod)
	out.Overhead = amounts(spec.Overhead)
	for i := range spec.InitContainers {
		c := &spec.InitContainers[i]
		converted := containerSpec(c, spec.HostNetwork)
		converted.Sidecar = c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
		out.InitContainers = append(out.InitContainers, converted)
	}
	for i := range spec.Containers {
		out.Containers = append(out.Containers, containerSpec(&spec.Containers[i], spec.HostNetwork))
	}
	if spec.Resources != nil {
		out.Requests = amounts(spec.Resources.Requests)
		out.Limits = amounts(spec.Resources.Limits)
	}
	return out
}

// PodSpecWithoutResources is PodSpec without the containers, the pod-level resources and the overhead.
func PodSpecWithoutResources(pod *corev1.Pod) *headroomv1.PodSpec {
	spec := &pod.Spec
	out := &headroomv1.PodSpec{
		Name:                 cmp.Or(pod.Name, strings.TrimSuffix(pod.GenerateName, "-")),
		Namespace:            pod.Namespace,
		Networks:             podNetworks(pod),
		GpuShare:             podGPUShare(pod),
		Vgpus:                vgpusOf(pod),
		RequiredFeatures:     requiredFeatures(spec),
		NodeName:             spec.NodeName,
		NodeSelector:         spec.NodeSelector,
		NodeAffinity:         requiredNodeAffinity(spec.Affinity),
		UnevaluatedHardRules: hardRules(pod),
		Labels:               pod.Labels,
		Spread:               spreadConstraints(spec.TopologySpreadConstraints),
		Volumes:              podVolumes(pod),
		RuntimeClass:         textOf(spec.RuntimeClassName),
		PriorityClass:        spec.PriorityClassName,
		Priority:             spec.Priority,
		PreemptionPolicy:     string(ptr.Deref(spec.PreemptionPolicy, "")),
		HasDeadline:          spec.ActiveDeadlineSeconds != nil,
		Created:              wasCreated(pod),
		GetsTolerations:      waitsInQueue(pod),
		NeedsKubelet:         true,
		Hold:                 pod.Annotations[HoldAnnotation],
		UnmodelledFeatures:   unmodelledFeatures(spec),
	}
	addAffinity(out, spec.Affinity)
	for _, gate := range spec.SchedulingGates {
		out.SchedulingGates = append(out.SchedulingGates, gate.Name)
	}
	for _, t := range spec.Tolerations {
		out.Tolerations = append(out.Tolerations, &headroomv1.Toleration{
			Key:      t.Key,
			Operator: string(t.Operator),
			Value:    t.Value,
			Effect:   string(t.Effect),
		})
	}
	for _, claim := range spec.ResourceClaims {
		own := &headroomv1.PodClaim{
			Name:                      claim.Name,
			ResourceClaimName:         textOf(claim.ResourceClaimName),
			ResourceClaimTemplateName: textOf(claim.ResourceClaimTemplateName),
		}
		out.Claims = append(out.Claims, own)
	}
	return out
}

func containerSpec(c *corev1.Container, hostNetwork bool) *headroomv1.ContainerSpec {
	out := &headroomv1.ContainerSpec{Name: c.Name, Requests: amounts(c.Resources.Requests), Limits: amounts(c.Resources.Limits)}
	for _, use := range c.Resources.Claims {
		out.Claims = append(out.Claims, strings.TrimSuffix(use.Name+"/"+use.Request, "/"))
	}
	for _, p := range c.Ports {
		port := p.HostPort
		if port == 0 && hostNetwork {
			port = p.ContainerPort
		}
		if port != 0 {
			out.HostPorts = append(out.HostPorts, &headroomv1.HostPort{Port: port, Protocol: string(p.Protocol), Ip: p.HostIP})
		}
	}
	return out
}

func amounts(list corev1.ResourceList) map[string]string {
	if len(list) == 0 {
		return nil
	}
	out := make(map[string]string, len(list))
	for name, amount := range list {
		out[string(name)] = amount.String()
	}
	return out
}

func requiredNodeAffinity(affinity *corev1.Affinity) []*headroomv1.NodeSelectorTerm {
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	var terms []*headroomv1.NodeSelectorTerm
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		terms = append(terms, &headroomv1.NodeSelectorTerm{
			MatchExpressions: requirements(term.MatchExpressions), MatchFields: requirements(term.MatchFields),
		})
	}
	if terms == nil {
		// A selector without terms matches no node, and so does an empty term.
		return []*headroomv1.NodeSelectorTerm{{}}
	}
	return terms
}

func requirements(list []corev1.NodeSelectorRequirement) []*headroomv1.NodeSelectorRequirement {
	var out []*headroomv1.NodeSelectorRequirement
	for _, r := range list {
		out = append(out, &headroomv1.NodeSelectorRequirement{Key: r.Key, Operator: string(r.Operator), Values: r.Values})
	}
	return out
}

// requiredFeatures returns what a node must declare for a pod to be scheduled there.
func requiredFeatures(spec *corev1.PodSpec) []string {
	var required []string
	pod := &nodedeclaredfeatures.PodInfo{Spec: spec}
	for _, feature := range declaredfeatures.AllFeatures {
		if feature.InferForScheduling(pod) {
			required = append(required, feature.Name())
		}
	}
	return required
}

// allowedSysctls are allowed by every kubelet that is modelled, on any kernel that it runs on.
var allowedSysctls = []string{
	"kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.ip_local_reserved_ports", "net.ipv4.ip_unprivileged_port_start",
	"net.ipv4.ping_group_range", "net.ipv4.tcp_syncookies", "net.ipv4.tcp_fin_timeout",
	"net.ipv4.tcp_keepalive_intvl", "net.ipv4.tcp_keepalive_probes", "net.ipv4.tcp_keepalive_time",
}

func unmodelledFeatures(spec *corev1.PodSpec) (features []string) {
	if spec.OS != nil && spec.OS.Name != corev1.Linux {
		features = append(features, "the operating system "+clip(string(spec.OS.Name)))
	}
	if spec.SecurityContext == nil {
		return features
	}
	var unsafe []string
	for _, sysctl := range spec.SecurityContext.Sysctls {
		if !slices.Contains(allowedSysctls, strings.ReplaceAll(sysctl.Name, "/", ".")) {
			unsafe = append(unsafe, sysctl.Name)
		}
	}
	if len(unsafe) > 0 {
		features = append(features, fmt.Sprintf("sysctls that the kubelet may forbid (%s)", clip(strings.Join(unsafe, ", "))))
	}
	return features
}

// validateAnnotations checks the annotations by which a pod asks for networks or for part of a GPU. They lie at path.
func validateAnnotations(pod *corev1.Pod, path string) *Error {
	_, badNetworks := parseNetworks(pod.Annotations[networksAnnotation], member(path, networksAnnotation))
	_, badShare := parseGPUShare(pod, path)
	return cmp.Or(badNetworks, badShare)
}

// vgpusOf returns what the scheduler of HAMi or Volcano has given a pod.
func vgpusOf(pod *corev1.Pod) []*headroomv1.VGPU {
	isSidecar := func(c corev1.Container) bool {
		return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
	}
	return vgpu.OfPod(pod.Annotations).Assigned(vgpu.Containers{
		Init:          len(pod.Spec.InitContainers),
		App:           len(pod.Spec.Containers),
		InitHaveEnded: pod.Status.Phase == corev1.PodRunning && !slices.ContainsFunc(pod.Spec.InitContainers, isSidecar),
	})
}
