package manifest

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// digester hashes the settings of a pod or a template, one by one.
type digester struct{ parts []byte }

func (d *digester) add(words ...string) {
	var hash xxhash.Digest
	hash.Reset()
	for _, word := range words {
		_, _ = hash.WriteString(word) // Writing to a hash cannot fail.
		_, _ = hash.WriteString("\x00")
	}
	d.parts = binary.LittleEndian.AppendUint32(d.parts, uint32(hash.Sum64()))
}

func (d *digester) addMap(what string, entries map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		d.add(what, key, entries[key])
	}
}

// addIfSet leaves out a setting that is empty, since the API server may give the pod a default for it.
func (d *digester) addIfSet(what, value string) {
	if value != "" && value != "0" {
		d.add(what, value)
	}
}

// TemplateDigest hashes the settings in which two revisions of a template most often differ.
// It leaves out whatever the API server and the controllers change on the way from a template to a pod.
func TemplateDigest(meta *metav1.ObjectMeta, spec *corev1.PodSpec) model.TemplateDigest {
	var d digester
	d.addMap("label", meta.Labels)
	d.addMap("annotation", meta.Annotations)
	d.addMap("nodeSelector", spec.NodeSelector)
	d.addIfSet("serviceAccount", spec.ServiceAccountName)
	d.addIfSet("priorityClass", spec.PriorityClassName)
	d.addIfSet("runtimeClass", textOf(spec.RuntimeClassName))
	d.addIfSet("scheduler", spec.SchedulerName)
	d.addIfSet("gracePeriod", number(ptr.Deref(spec.TerminationGracePeriodSeconds, 0)))
	if spec.HostNetwork {
		d.add("hostNetwork")
	}
	if spec.Resources != nil {
		d.addResources("", spec.Resources)
	}
	for _, t := range spec.Tolerations {
		d.add("toleration", t.Key, t.Value, string(t.Effect))
	}
	for _, claim := range spec.ResourceClaims {
		d.add("resourceClaim", claim.Name, textOf(claim.ResourceClaimName), textOf(claim.ResourceClaimTemplateName))
	}
	for _, constraint := range spreadConstraints(spec.TopologySpreadConstraints) {
		d.addSpread(constraint)
	}
	for i := range spec.Volumes {
		d.add("volume", spec.Volumes[i].Name, sourceName(&spec.Volumes[i].VolumeSource))
	}
	d.addAffinity(spec.Affinity)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			d.addContainer(&containers[i])
		}
	}
	return model.TemplateDigest(d.parts)
}

func number[T int32 | int64](n T) string { return strconv.FormatInt(int64(n), 10) }

func sourceName(source *corev1.VolumeSource) string {
	switch {
	case source.PersistentVolumeClaim != nil:
		return source.PersistentVolumeClaim.ClaimName
	case source.ConfigMap != nil:
		return source.ConfigMap.Name
	case source.Secret != nil:
		return source.Secret.SecretName
	case source.HostPath != nil:
		return source.HostPath.Path
	}
	return ""
}

func (d *digester) addSpread(c *headroomv1.SpreadConstraint) {
	selector := c.GetLabelSelector()
	if len(c.MatchLabelKeys) > 0 {
		selector = "" // The API server adds to the selector.
	}
	policies := fmt.Sprint(c.ScheduleAnyway, c.IgnoreNodeAffinity, c.HonorTaints)
	d.add("spread", c.TopologyKey, number(c.MaxSkew), number(c.MinDomains), policies, selector)
}

func (d *digester) addAffinity(affinity *corev1.Affinity) {
	var converted headroomv1.PodSpec
	addAffinity(&converted, affinity)
	for _, term := range converted.Affinity {
		d.add("affinity", term.TopologyKey, number(term.Weight), ownSelector(term), namespacesOf(term))
	}
	for _, term := range converted.AntiAffinity {
		d.add("antiAffinity", term.TopologyKey, number(term.Weight), ownSelector(term), namespacesOf(term))
	}
	for _, term := range requiredNodeAffinity(affinity) {
		d.addNodeTerm(term, 0)
	}
	for _, term := range converted.PreferredNodeAffinity {
		d.addNodeTerm(term.Preference, term.Weight)
	}
}

// addNodeTerm takes the weight 0 for a required term.
func (d *digester) addNodeTerm(term *headroomv1.NodeSelectorTerm, weight int32) {
	for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
		d.add(slices.Concat([]string{"nodeAffinity", number(weight), r.Key, r.Operator}, r.Values)...)
	}
}

// ownSelector returns a term's selector, unless the API server adds to it.
func ownSelector(term *headroomv1.PodAffinityTerm) string {
	if len(term.MatchLabelKeys)+len(term.MismatchLabelKeys) > 0 {
		return ""
	}
	return term.GetLabelSelector()
}

func namespacesOf(term *headroomv1.PodAffinityTerm) string {
	names := strings.Join(term.Namespaces, ",")
	if term.NamespaceSelector == nil {
		return names
	}
	return names + " and those that match " + term.GetNamespaceSelector()
}

func (d *digester) addResources(container string, resources *corev1.ResourceRequirements) {
	d.addMap(container+" request", amounts(resources.Requests))
	d.addMap(container+" limit", amounts(resources.Limits))
}

func (d *digester) addContainer(c *corev1.Container) {
	d.add(slices.Concat([]string{c.Name, c.Image, c.WorkingDir}, c.Command, []string{"args"}, c.Args)...)
	d.addResources(c.Name, &c.Resources)
	for _, variable := range c.Env {
		d.add(c.Name, "env", variable.Name, variable.Value, variableSource(variable.ValueFrom))
	}
	for _, from := range c.EnvFrom {
		d.add(c.Name, "envFrom", from.String())
	}
	for _, mount := range c.VolumeMounts {
		d.add(c.Name, "mount", mount.Name, mount.MountPath, mount.SubPath)
	}
	for _, port := range c.Ports {
		d.add(c.Name, "port", number(port.ContainerPort))
		d.addIfSet(c.Name+" hostPort", number(port.HostPort))
	}
	if c.SecurityContext != nil {
		encoded, _ := c.SecurityContext.Marshal() // An object that was decoded always encodes.
		d.add(c.Name, "securityContext", string(encoded))
	}
	d.addProbe(c.Name+" liveness", c.LivenessProbe)
	d.addProbe(c.Name+" readiness", c.ReadinessProbe)
	d.addProbe(c.Name+" startup", c.StartupProbe)
}

func variableSource(from *corev1.EnvVarSource) string {
	switch {
	case from == nil:
	case from.SecretKeyRef != nil:
		return from.SecretKeyRef.Name + "/" + from.SecretKeyRef.Key
	case from.ConfigMapKeyRef != nil:
		return from.ConfigMapKeyRef.Name + "/" + from.ConfigMapKeyRef.Key
	case from.FieldRef != nil:
		return from.FieldRef.FieldPath
	}
	return ""
}

func (d *digester) addProbe(what string, probe *corev1.Probe) {
	if probe == nil {
		return
	}
	d.add(what)
	d.addIfSet(what+" delay", number(probe.InitialDelaySeconds))
	d.addIfSet(what+" period", number(probe.PeriodSeconds))
	d.addIfSet(what+" timeout", number(probe.TimeoutSeconds))
	d.addIfSet(what+" failures", number(probe.FailureThreshold))
	if probe.HTTPGet != nil {
		d.addIfSet(what+" path", probe.HTTPGet.Path)
	}
	if probe.Exec != nil {
		d.add(append([]string{what}, probe.Exec.Command...)...)
	}
}
