package manifest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/edge/mapkeys"
	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// digester hashes the settings of a pod or a template, one by one.
type digester struct{ parts []byte }

func (d *digester) add(words ...string) { d.addSetting(false, words...) }

// addSetting takes whether the cluster usually gives a pod the setting although its template lacks it.
func (d *digester) addSetting(isUsuallyAdded bool, words ...string) {
	var hash xxhash.Digest
	hash.Reset()
	for _, word := range words {
		_, _ = hash.WriteString(word) // Writing to a hash cannot fail.
		_, _ = hash.WriteString("\x00")
	}
	d.parts = model.AppendSetting(d.parts, uint32(hash.Sum64()), isUsuallyAdded)
}

func (d *digester) addMap(what string, entries map[string]string, isUsuallyAdded func(key string) bool) {
	for _, key := range mapkeys.AppendSorted(make([]string, 0, 16), entries) {
		d.addSetting(isUsuallyAdded(key), what, key, entries[key])
	}
}

// addIfSet leaves out a setting that is empty, since the API server may give the pod a default for it.
func (d *digester) addIfSet(what, value string, defaults ...string) {
	if value != "" && value != "0" {
		d.addSetting(slices.Contains(defaults, value), what, value)
	}
}

// TemplateDigest hashes the settings in which two revisions of a template most often differ.
// It leaves out whatever the API server and the controllers change on the way from a template to a pod.
func TemplateDigest(meta *metav1.ObjectMeta, spec *corev1.PodSpec) model.TemplateDigest {
	d := digester{parts: make([]byte, 0, 256)}
	d.addMap("label", meta.Labels, isAddedKey)
	d.addMap("annotation", meta.Annotations, isAddedKey)
	d.addMap("nodeSelector", spec.NodeSelector, never)
	d.addIfSet("serviceAccount", spec.ServiceAccountName, "default")
	d.addIfSet("priorityClass", spec.PriorityClassName)
	d.addIfSet("runtimeClass", textOf(spec.RuntimeClassName))
	d.addIfSet("scheduler", spec.SchedulerName, corev1.DefaultSchedulerName)
	d.addIfSet("gracePeriod", number(ptr.Deref(spec.TerminationGracePeriodSeconds, 0)), "30")
	d.addIfSet("dnsPolicy", string(spec.DNSPolicy), string(corev1.DNSClusterFirst))
	if spec.HostNetwork || spec.HostIPC || spec.HostPID {
		d.add("hostNamespaces", fmt.Sprint(spec.HostNetwork, spec.HostIPC, spec.HostPID))
	}
	if spec.SecurityContext != nil {
		d.addIfSet("securityContext", encoded(spec.SecurityContext))
	}
	for _, secret := range spec.ImagePullSecrets {
		d.add("imagePullSecret", secret.Name)
	}
	for _, alias := range spec.HostAliases {
		d.add("hostAlias", encoded(&alias))
	}
	if spec.Resources != nil {
		d.addResources("", spec.Resources)
	}
	for _, t := range spec.Tolerations {
		d.addSetting(strings.HasPrefix(t.Key, "node.kubernetes.io/"), "toleration", t.Key, t.Value, string(t.Effect))
	}
	for _, claim := range spec.ResourceClaims {
		d.add("resourceClaim", claim.Name, textOf(claim.ResourceClaimName), textOf(claim.ResourceClaimTemplateName))
	}
	for _, constraint := range spreadConstraints(spec.TopologySpreadConstraints) {
		d.addSpread(constraint)
	}
	for i := range spec.Volumes {
		volume := &spec.Volumes[i]
		// A StatefulSet's controller adds a volume for each claim template.
		isUsuallyAdded := isTokenVolume(volume.Name) || isClaimOfOrdinal(volume, meta.Name)
		d.addSetting(isUsuallyAdded, "volume", volume.Name, describeSource(&volume.VolumeSource))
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

// describeSource returns the fields of a volume's source that the API server gives no defaults.
func describeSource(source *corev1.VolumeSource) string {
	switch {
	case source.ConfigMap != nil:
		return fmt.Sprint(source.ConfigMap.Name, len(source.ConfigMap.Items))
	case source.Secret != nil:
		return fmt.Sprint(source.Secret.SecretName, len(source.Secret.Items))
	case source.HostPath != nil:
		return source.HostPath.Path
	case source.PersistentVolumeClaim != nil, source.NFS != nil, source.CSI != nil:
		return encoded(source)
	case source.EmptyDir != nil:
		return encoded(source.EmptyDir)
	case source.Image != nil:
		return source.Image.Reference
	case source.Projected != nil:
		return projectedNames(source.Projected)
	case *source == corev1.VolumeSource{}:
		return encoded(&corev1.EmptyDirVolumeSource{})
	}
	return ""
}

func projectedNames(volume *corev1.ProjectedVolumeSource) string {
	var names []string
	for _, source := range volume.Sources {
		switch {
		case source.ConfigMap != nil:
			names = append(names, source.ConfigMap.Name)
		case source.Secret != nil:
			names = append(names, source.Secret.Name)
		}
	}
	return strings.Join(names, " ")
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
		namesDaemonSetsNode := r.Key == metav1.ObjectNameField
		d.addSetting(namesDaemonSetsNode, slices.Concat([]string{"nodeAffinity", number(weight), r.Key, r.Operator}, r.Values)...)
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
	for _, name := range mapkeys.AppendSorted(make([]corev1.ResourceName, 0, 8), resources.Requests) {
		request := resources.Requests[name]
		limit, hasLimit := resources.Limits[name]
		text := request.String()
		isDefault := hasLimit && text == limit.String()
		d.addSetting(isDefault, container+" request", string(name), text)
	}
	for _, name := range mapkeys.AppendSorted(make([]corev1.ResourceName, 0, 8), resources.Limits) {
		limit := resources.Limits[name]
		d.add(container+" limit", string(name), limit.String())
	}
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
		d.addSetting(isTokenVolume(mount.Name), c.Name, "mount", mount.Name, mount.MountPath, mount.SubPath, strconv.FormatBool(mount.ReadOnly))
	}
	for _, port := range c.Ports {
		d.add(c.Name, "port", number(port.ContainerPort))
		d.addIfSet(c.Name+" hostPort", number(port.HostPort), number(port.ContainerPort))
	}
	if c.SecurityContext != nil {
		d.add(c.Name, "securityContext", encoded(c.SecurityContext))
	}
	d.addIfSet(c.Name+" imagePullPolicy", string(c.ImagePullPolicy), string(corev1.PullAlways), string(corev1.PullIfNotPresent))
	if c.Lifecycle != nil {
		d.addHook(c.Name+" postStart", c.Lifecycle.PostStart)
		d.addHook(c.Name+" preStop", c.Lifecycle.PreStop)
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
	d.addIfSet(what+" period", number(probe.PeriodSeconds), "10")
	d.addIfSet(what+" timeout", number(probe.TimeoutSeconds), "1")
	d.addIfSet(what+" failures", number(probe.FailureThreshold), "3")
	if probe.TCPSocket != nil {
		d.add(what, "tcp", probe.TCPSocket.Port.String())
	}
	if probe.GRPC != nil {
		d.add(what, "grpc", number(probe.GRPC.Port))
	}
	if probe.HTTPGet != nil {
		d.add(what, "http", probe.HTTPGet.Port.String())
		d.addIfSet(what+" path", probe.HTTPGet.Path, "/")
	}
	if probe.Exec != nil {
		d.add(append([]string{what}, probe.Exec.Command...)...)
	}
}

func (d *digester) addHook(what string, hook *corev1.LifecycleHandler) {
	switch {
	case hook == nil:
	case hook.HTTPGet != nil:
		d.add(what, hook.HTTPGet.Port.String())
		d.addIfSet(what+" path", hook.HTTPGet.Path, "/")
	default:
		d.add(what, encoded(hook))
	}
}

func encoded(part interface{ Marshal() ([]byte, error) }) string {
	bytes, _ := part.Marshal() // An object that was decoded always encodes.
	return string(bytes)
}
