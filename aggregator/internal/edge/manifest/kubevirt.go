package manifest

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// vmiSpec is the spec of a VirtualMachineInstance. It shares its scheduling fields with a pod.
type vmiSpec struct {
	NodeSelector  map[string]string                 `json:"nodeSelector"`
	Affinity      *corev1.Affinity                  `json:"affinity"`
	Tolerations   []corev1.Toleration               `json:"tolerations"`
	Spread        []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints"`
	SchedulerName string                            `json:"schedulerName"`
	PriorityClass string                            `json:"priorityClassName"`
	Claims        []corev1.PodResourceClaim         `json:"resourceClaims"`
	Architecture  string                            `json:"architecture"`
	Hostname      string                            `json:"hostname"`
	Domain        vmDomain                          `json:"domain"`
	Networks      []struct {
		Multus struct {
			Name string `json:"networkName"`
		} `json:"multus"`
	} `json:"networks"`
	Volumes []vmVolume `json:"volumes"`
}

type vmVolume struct {
	Name          string                                    `json:"name"`
	ContainerDisk *struct{}                                 `json:"containerDisk"`
	Claim         *corev1.PersistentVolumeClaimVolumeSource `json:"persistentVolumeClaim"`
	DataVolume    *corev1.LocalObjectReference              `json:"dataVolume"`
	Ephemeral     struct {
		Claim *corev1.PersistentVolumeClaimVolumeSource `json:"persistentVolumeClaim"`
	} `json:"ephemeral"`
}

// vmIgnoredFields are the fields of a machine that do not bear on placement.
var vmIgnoredFields = []string{
	"running", "runStrategy", "preference", "dataVolumeTemplates", "updateVolumesStrategy", "serviceAccountName", "evictionStrategy",
	"startStrategy", "terminationGracePeriodSeconds", "livenessProbe", "readinessProbe", "subdomain", "dnsPolicy", "dnsConfig",
	"accessCredentials", "machine", "firmware", "clock", "features", "chassis", "ioThreadsPolicy", "rebootPolicy",
	"maxSockets", "maxGuest", "numa", "kind", "revisionName", "inferFromVolume", "inferFromVolumeFailurePolicy",
}

// vmIgnoredParents have many fields that do not bear on placement, beside the few that the types here declare.
var vmIgnoredParents = []string{".domain.devices.", ".volumes[", ".networks[", ".launchSecurity.", ".realtime."}

// decodeMachine is decodeCustom for the two kinds of machine.
func (r *requestReader) decodeMachine(o Object, target any) (*customWorkload, *Error) {
	unknown, bad := decodeChecked(o.JSON, target)
	unknown = slices.DeleteFunc(withoutIgnored(unknown, vmIgnoredFields), func(field string) bool {
		return slices.ContainsFunc(vmIgnoredParents, func(parent string) bool { return strings.Contains(field, parent) })
	})
	r.note(o.Place, unknownNotes(unknown)...)
	return &customWorkload{kind: o.Kind, strategy: model.Recreate, unknownFields: unknown}, bad
}

func (r *requestReader) addVirtualMachine(o Object) *Error {
	var object struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			InstanceType *corev1.LocalObjectReference `json:"instancetype"`
			Template     *struct {
				Metadata metav1.ObjectMeta `json:"metadata"`
				Spec     vmiSpec           `json:"spec"`
			} `json:"template"`
		} `json:"spec"`
	}
	c, bad := r.decodeMachine(o, &object)
	template := object.Spec.Template
	switch {
	case bad != nil:
		return bad
	case template == nil:
		return badField("spec.template", "missing")
	case object.Spec.InstanceType != nil:
		c.doubts = []string{"the CPUs, memory and devices of the instancetype " + clip(cmp.Or(object.Spec.InstanceType.Name, "of its volume"))}
	}
	c.meta = object.Metadata
	if bad := template.Spec.addLauncher(c, template.Metadata, "spec.template.spec"); bad != nil {
		return bad
	}
	return r.addCustom(c, o.Place)
}

func (r *requestReader) addVirtualMachineInstance(o Object) *Error {
	var object struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     vmiSpec           `json:"spec"`
	}
	c, bad := r.decodeMachine(o, &object)
	if bad != nil {
		return bad
	}
	c.meta = object.Metadata
	if bad := object.Spec.addLauncher(c, object.Metadata, "spec"); bad != nil {
		return bad
	}
	return r.addCustom(c, o.Place)
}

// addLauncher adds the virt-launcher pod that runs the machine. path is that of the spec in the object.
func (s *vmiSpec) addLauncher(c *customWorkload, meta metav1.ObjectMeta, path string) *Error {
	domain := &s.Domain
	if bad := domain.check(path + ".domain"); bad != nil {
		return bad
	}
	if domain.guestRequest().IsZero() && c.doubts == nil {
		c.doubts = []string{"the machine's memory, which its spec does not give"}
	}
	t := &podTemplate{count: 1, specPath: path}
	t.Labels = meta.Labels
	t.Annotations = meta.Annotations
	t.controllerLabels.known = labels.Set{"kubevirt.io": "virt-launcher", "vm.kubevirt.io/name": cmp.Or(s.Hostname, c.name())}
	_, evenCPUs := meta.Annotations["alpha.kubevirt.io/EmulatorThreadCompleteToEvenParity"]
	t.Spec = corev1.PodSpec{
		Containers:                []corev1.Container{{Name: "compute", Resources: domain.computeResources(s.Architecture, evenCPUs)}},
		NodeSelector:              s.nodeSelector(),
		Affinity:                  s.Affinity,
		Tolerations:               s.Tolerations,
		TopologySpreadConstraints: s.Spread,
		SchedulerName:             s.SchedulerName,
		PriorityClassName:         s.PriorityClass,
		ResourceClaims:            s.Claims,
	}
	devices := &domain.Devices
	if ptr.Deref(devices.AttachSerialConsole, true) && ptr.Deref(devices.LogSerialConsole, true) {
		t.addSidecar("guest-console-log", domain.helperResources(cpuAndMemory("5m", "35M"), cpuAndMemory("15m", "60M")))
	}
	if domain.LaunchSecurity != nil {
		t.doubts = append(t.doubts, "the nodes and memory that launchSecurity needs")
	}
	if len(devices.Filesystems) > 0 || meta.Annotations["hooks.kubevirt.io/hookSidecars"] != "" {
		t.doubts = append(t.doubts, "the containers that KubeVirt adds for filesystems and hooks")
	}
	s.addVolumes(t)
	s.addNetworks(t)
	c.templates = []*podTemplate{t}
	return nil
}

// nodeSelector adds the labels by which KubeVirt marks the nodes that can run the machine.
func (s *vmiSpec) nodeSelector() map[string]string {
	selector := map[string]string{"kubevirt.io/schedulable": "true"}
	cpu := &s.Domain.CPU
	if s.Architecture != "" {
		selector[corev1.LabelArchStable] = strings.ToLower(s.Architecture)
	}
	if cpu.Dedicated {
		selector["cpumanager"] = "true"
	}
	if cpu.Realtime != nil {
		selector["kubevirt.io/realtime"] = "true"
	}
	if cpu.Model != "" && cpu.Model != "host-model" && cpu.Model != "host-passthrough" {
		selector["cpu-model.node.kubevirt.io/"+cpu.Model] = "true"
		for _, feature := range cpu.Features {
			if feature.Policy == "" || feature.Policy == "require" {
				selector["cpu-feature.node.kubevirt.io/"+feature.Name] = "true"
			}
		}
	}
	return mergeInto(selector, s.NodeSelector)
}

func (s *vmiSpec) addVolumes(t *podTemplate) {
	for _, volume := range s.Volumes {
		claim := cmp.Or(volume.Claim, volume.Ephemeral.Claim)
		switch {
		case claim != nil:
			t.addClaimVolume(volume.Name, claim.ClaimName)
		case volume.DataVolume != nil:
			t.doubts = append(t.doubts, "where DataVolume "+clip(volume.DataVolume.Name)+" can be mounted")
		case volume.ContainerDisk != nil:
			t.addSidecar("volume"+volume.Name, s.Domain.helperResources(cpuAndMemory("1m", "1M"), cpuAndMemory("10m", "40M")))
		}
	}
}

// addNetworks asks Multus for the machine's networks, as KubeVirt does.
func (s *vmiSpec) addNetworks(t *podTemplate) {
	var names []string
	for _, network := range s.Networks {
		if network.Multus.Name != "" {
			names = append(names, network.Multus.Name)
		}
	}
	if len(names) > 0 {
		t.Annotations = labels.Merge(t.Annotations, labels.Set{networksAnnotation: strings.Join(names, ",")})
	}
}
