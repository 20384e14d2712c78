package model

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// PodSpec is the part of a Kubernetes pod that decides where it can start. Its fields mean what they do in Kubernetes.
// A copy shares its slices and maps, so replace those and never change them.
type PodSpec struct {
	// Name and Namespace are empty if the request gave none.
	Name      string
	Namespace string
	// Count is how many such pods are asked for. 0 means 1.
	Count int
	// EveryNode asks for one pod on each eligible node in place of Count, as a DaemonSet does.
	EveryNode bool

	InitContainers []ContainerSpec
	Containers     []ContainerSpec
	// Requests and Limits are the pod-level resources.
	Requests corev1.ResourceList
	Limits   corev1.ResourceList
	Overhead corev1.ResourceList
	Claims   []PodClaim
	// Networks names the pod's Multus networks, each as NAME or NAMESPACE/NAME.
	Networks []string
	// GPUShare is nil unless the pod asks the KAI scheduler for part of a GPU.
	GPUShare *GPUShare
	// VGPUs is what the scheduler of HAMi or Volcano has given a pod that has a node.
	VGPUs []VGPU
	// RequiredFeatures is what a node must have among its declared features.
	RequiredFeatures []string
	// ContainersEstimated is set when only the sum of the containers' requests is known, and that could decide.
	ContainersEstimated bool

	NodeName     string
	NodeSelector map[string]string
	// NodeAffinity is the required node affinity. A node must match one of its terms.
	NodeAffinity          []corev1.NodeSelectorTerm
	Tolerations           []corev1.Toleration
	PreferredNodeAffinity []corev1.PreferredSchedulingTerm
	// ExcludedNodes names nodes that the pod must not go to. Unlike node affinity, it does not change the domains of Spread.
	ExcludedNodes []string
	// Affinity and AntiAffinity have both required and preferred terms.
	Affinity     []PodAffinityTerm
	AntiAffinity []PodAffinityTerm
	Spread       []SpreadConstraint
	Volumes      []PodVolume
	Labels       map[string]string
	// UnknownLabels has the keys of the labels that a controller has yet to add. Their values may differ from pod to pod.
	UnknownLabels []string

	RuntimeClass  string
	PriorityClass string
	// Priority and PreemptionPolicy are nil and empty until admission sets them.
	Priority         *int32
	PreemptionPolicy corev1.PreemptionPolicy
	SchedulingGates  []string
	// HasDeadline is set for a pod with activeDeadlineSeconds, by which a quota can select pods.
	HasDeadline bool
	// Update is nil unless the pods replace those of a workload that may be running.
	Update *Update
	// Queue is nil unless Kueue admits the pods.
	Queue *QueueRequest
	// Elastic is nil unless the workload can run with another number of such pods than Count.
	Elastic *ElasticRange
	// StartsAfter names the request's pods of the same namespace that must have completed before these start.
	StartsAfter []string

	// NeedsKubelet keeps the pod off hosts that run no kubelet. It is set for a Kubernetes manifest.
	NeedsKubelet bool
	// Created is set once the API server has admitted the pod, after which no defaults and no quotas apply to it.
	Created bool
	// GetsTolerations is set when the pod waits in a queue, or has a runtime class that is not known. Both can add tolerations.
	GetsTolerations bool
	// Hold is the id of the hold that keeps room for the pod, or is empty.
	Hold string

	// UnevaluatedRules cannot keep the pod from starting, and UnevaluatedHardRules can. A kubelet may refuse UnmodelledFeatures.
	// Each entry names something in the pod's manifest.
	UnevaluatedRules     []string
	UnevaluatedHardRules []string
	UnmodelledFeatures   []string
}

// ContainerSpec is what one container asks for.
type ContainerSpec struct {
	Name     string
	Requests corev1.ResourceList
	Limits   corev1.ResourceList
	// Sidecar is set on an init container that keeps running.
	Sidecar   bool
	HostPorts []HostPort
	// Claims lists the pod's claims that the container uses, as CLAIM or CLAIM/REQUEST.
	Claims []string
}

// HostPort is a port that a container takes on its node.
type HostPort struct {
	Port int32
	// An empty Protocol means TCP, and an empty IP means every address.
	Protocol string
	IP       string
}

// NamespaceOrDefault returns the namespace that the pod is created in.
func (s *PodSpec) NamespaceOrDefault() string { return cmp.Or(s.Namespace, corev1.NamespaceDefault) }

// AllContainers returns the init containers and then the app containers, in a new slice.
func (s *PodSpec) AllContainers() []ContainerSpec {
	return slices.Concat(s.InitContainers, s.Containers)
}

// WithContainers returns a copy of the spec in which each container is replaced. index counts as in AllContainers.
func (s PodSpec) WithContainers(replace func(index int, c ContainerSpec) ContainerSpec) *PodSpec {
	all := s.AllContainers()
	for i, c := range all {
		all[i] = replace(i, c)
	}
	inits := len(s.InitContainers)
	s.InitContainers = all[:inits:inits]
	s.Containers = all[inits:]
	return &s
}

// OnlyResources returns the spec without its name, its scheduling rules and its claims.
func (s *PodSpec) OnlyResources() *PodSpec {
	resources := PodSpec{
		InitContainers: s.InitContainers,
		Containers:     s.Containers,
		Requests:       s.Requests,
		Limits:         s.Limits,
		Overhead:       s.Overhead,
		GPUShare:       s.GPUShare,
		VGPUs:          s.VGPUs,
	}
	return resources.WithContainers(func(_ int, c ContainerSpec) ContainerSpec {
		c.Claims = nil
		return c
	})
}

// HostPorts returns the ports that the pod takes while it runs.
func (s *PodSpec) HostPorts() []HostPort {
	var ports []HostPort
	for i, c := range s.AllContainers() {
		endsBeforeApps := i < len(s.InitContainers) && !c.Sidecar
		for _, port := range c.HostPorts {
			if port.Port > 0 && !endsBeforeApps {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

// ElasticRange is how few and how many pods a workload can run with.
type ElasticRange struct {
	// Max is 0 for a workload that does not grow past its count. Step is how many pods come and go at a time, and 0 means 1.
	Min, Max, Step int
	// PartialAdmission is set when only Kueue lowers the count.
	PartialAdmission bool
}
