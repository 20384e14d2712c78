package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxPodTemplates is the most pod templates that one object may have.
const maxPodTemplates = 256

// A customWorkload is an object of a custom kind, reduced to the pods that its controller would create.
type customWorkload struct {
	kind      string
	meta      metav1.ObjectMeta
	templates []*podTemplate
	// gang is nil unless the kind or the object asks that the pods start together.
	gang      *gangPolicy
	queueUnit headroomv1.QueueUnit
	// allowsPartialAdmission is set if Kueue may admit fewer pods than the counts.
	allowsPartialAdmission bool
	// strategy says what becomes of the running pods when a template changes. rolling has the limits of a RollingUpdate.
	strategy model.UpdateStrategy
	rolling  rollingUpdate
	// managedBy names a controller that runs the workload in place of the usual one.
	managedBy string
	// doubts names what bears on all of the pods and cannot be evaluated.
	doubts        []string
	unknownFields []string
}

// A podTemplate is one sort of pod of a custom workload, with what the controller adds to it.
type podTemplate struct {
	corev1.PodTemplateSpec
	// name follows the workload's name in the names of the pods. It is empty for a kind that has only one template.
	name  string
	count int32
	// specPath and countPath are the paths of the pod's spec and of the count in the object.
	specPath, countPath string
	elastic             *headroomv1.ElasticRange
	// controllerLabels also finds the pods that run already, by the labels whose values are known.
	controllerLabels controllerLabels
	// slices comes from the kind's own fields, and not from Kueue's annotations.
	slices []*headroomv1.GangSlice
	// startsAfter names the templates whose pods must complete first.
	startsAfter []string
	// outsideGang is set for pods that run before or after the workload's gang.
	outsideGang bool
	doubts      []string
}

// newTemplate returns a template of one pod. path is that of the PodTemplateSpec in the object.
func newTemplate(name string, template corev1.PodTemplateSpec, path string) *podTemplate {
	return &podTemplate{PodTemplateSpec: template, name: name, count: 1, specPath: path + ".spec"}
}

// setRange makes the pods elastic, unless the range holds only the count. most is 0 for a workload that does not grow.
func (t *podTemplate) setRange(fewest, most, step int32) {
	t.elastic = elasticRange(t.count, fewest, most, step)
}

// elasticRange returns nil if count is the only number in the range. A most past the limit of a request stands for no limit, and is left out.
func elasticRange(count, fewest, most, step int32) *headroomv1.ElasticRange {
	elastic := &headroomv1.ElasticRange{Min: max(0, min(fewest, count))}
	if most > count && most <= maxPods {
		elastic.Max = most
	}
	if elastic.Min == count && elastic.Max == 0 {
		return nil
	}
	if step > 1 {
		elastic.Step = step
	}
	return elastic
}

// addSidecar adds a container of the controller's. A template without containers stays so, and is refused later.
func (t *podTemplate) addSidecar(name string, resources corev1.ResourceRequirements) {
	if len(t.Spec.Containers) > 0 {
		t.Spec.Containers = append(t.Spec.Containers, corev1.Container{Name: name, Resources: resources})
	}
}

// addInitContainer adds an init container of the controller's, unless the template has one of that name.
func (t *podTemplate) addInitContainer(name string, resources corev1.ResourceRequirements) {
	if containerNamed(t.Spec.InitContainers, name) == nil {
		t.Spec.InitContainers = append(t.Spec.InitContainers, corev1.Container{Name: name, Resources: resources})
	}
}

// addClaimVolume mounts a PersistentVolumeClaim in the pods.
func (t *podTemplate) addClaimVolume(name, claim string) {
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
	t.Spec.Volumes = append(t.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
}

func containerNamed(containers []corev1.Container, name string) *corev1.Container {
	at := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name })
	if at < 0 {
		return nil
	}
	return &containers[at]
}

// cpuAndMemory returns amounts that are constants of some controller.
func cpuAndMemory(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

// guaranteed returns requests that equal the limits.
func guaranteed(amounts corev1.ResourceList) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: amounts, Limits: amounts.DeepCopy()}
}

// name returns the start of the names of the workload's pods.
func (c *customWorkload) name() string { return namePrefix(c.meta, strings.ToLower(c.kind)) }

// podName returns the start of the names of one template's pods.
func (c *customWorkload) podName(template string) string {
	return strings.TrimSuffix(c.name()+"-"+clip(template), "-")
}

// addCustom adds the pods of a custom workload to the request.
func (r *requestReader) addCustom(c *customWorkload, place string) *Error {
	if bad := c.checkTemplates(); bad != nil {
		return bad
	}
	r.leaveOutEmptyTemplates(c, place)
	findsRunningPods := c.hasDistinctSelectors()
	var members []gangMember
	for _, t := range c.templates {
		set, bad := r.readTemplate(c, t, findsRunningPods, place)
		if bad != nil {
			return bad
		}
		members = append(members, gangMember{podSet: set, template: t})
	}
	return r.addMembers(c, members)
}

func (c *customWorkload) checkTemplates() *Error {
	if len(c.templates) > maxPodTemplates {
		return badField("spec", "%d pod templates are past the limit of %d in one object", len(c.templates), maxPodTemplates)
	}
	named := sets.New[string]()
	for _, t := range c.templates {
		if named.Has(t.name) {
			return badField(t.specPath, "an earlier pod template has the name %q too", clip(t.name))
		}
		if t.name != "" && len(validation.IsDNS1123Subdomain(strings.ToLower(t.name))) > 0 {
			return badField(t.specPath, "the name %q cannot be part of a pod's name", clip(t.name))
		}
		named.Insert(t.name)
	}
	return nil
}

// leaveOutEmptyTemplates drops the templates of no pods, unless they have running pods to stop. If no template has pods, it keeps the first.
func (r *requestReader) leaveOutEmptyTemplates(c *customWorkload, place string) {
	hasPods := slices.ContainsFunc(c.templates, func(t *podTemplate) bool { return t.count != 0 })
	var kept []*podTemplate
	for i, t := range c.templates {
		switch {
		case t.count != 0 || (!hasPods && i == 0):
			kept = append(kept, t)
		case r.hasRunningPods(c.meta.Namespace, t):
			// These come first, so that the other pods find their room free.
			t.outsideGang = true
			t.elastic = nil
			kept = slices.Insert(kept, 0, t)
		default:
			r.note(place, t.countPath+" is 0; the advice leaves these pods out")
		}
	}
	c.templates = kept
}

// hasRunningPods reports whether the fleet has pods with the labels that the controller gives those of a template.
func (r *requestReader) hasRunningPods(namespace string, t *podTemplate) bool {
	if len(t.controllerLabels.known) == 0 {
		return false
	}
	r.needsFleet = true
	if r.fleet.Pods == nil {
		return false
	}
	selector := labels.SelectorFromValidatedSet(t.controllerLabels.known)
	for pod := range r.fleet.Pods {
		if pod.Namespace() == cmp.Or(namespace, r.namespace, corev1.NamespaceDefault) && selector.Matches(labels.Set(pod.Labels)) {
			return true
		}
	}
	return false
}

// hasDistinctSelectors reports whether the controller's labels tell the pods of each template from those of the others.
func (c *customWorkload) hasDistinctSelectors() bool {
	selectors := sets.New[string]()
	for _, t := range c.templates {
		selectors.Insert(selectorFor(t.controllerLabels.known))
	}
	return selectors.Len() == len(c.templates)
}

func (r *requestReader) readTemplate(c *customWorkload, t *podTemplate, findsRunningPods bool, place string) (podSet, *Error) {
	w := replicated(c.meta, t.PodTemplateSpec, &t.count)
	w.meta.Name = c.podName(t.name)
	w.owner = c.kind + "/" + c.name()
	w.queueUnit = c.queueUnit
	w.podPath = t.specPath
	w.countPath = t.countPath
	w.controllerLabels = t.controllerLabels
	w.managedBy = c.managedBy
	if findsRunningPods {
		w.update = updateOf(c.kind, c.meta, c.strategy)
	}
	if w.update != nil {
		w.update.Selector = selectorFor(t.controllerLabels.known)
	}
	if c.strategy == model.RollingUpdate {
		w.badStrategy = c.rolling.applyTo(w.update)
	}
	set, bad := r.readPods(w, c.unknownFields, place)
	if bad != nil {
		return set, bad
	}
	pod := set.pod
	if pod.Update != nil && c.strategy != model.OnDelete {
		pod.Update.TemplateDigest = resourceDigest(&t.Spec)
	}
	pod.UnevaluatedHardRules = slices.Concat(pod.UnevaluatedHardRules, c.doubts, t.doubts)
	pod.Elastic = t.elastic
	if t.elastic != nil {
		pod.Elastic.PartialAdmission = c.allowsPartialAdmission
	}
	for _, earlier := range c.templates {
		if slices.Contains(t.startsAfter, earlier.name) {
			pod.StartsAfter = append(pod.StartsAfter, c.podName(earlier.name))
		}
	}
	return set, nil
}

// resourceDigest hashes only the main container's resources, since a custom controller may rewrite any other setting.
// A running pod with other resources is then known to be old, and one with the same resources may be current.
func resourceDigest(spec *corev1.PodSpec) []byte {
	var d digester
	if len(spec.Containers) > 0 {
		main := &spec.Containers[0]
		d.addResources(main.Name, &main.Resources)
	}
	return d.parts
}

// foreignController returns the value of a managedBy field, unless it names the kind's usual controller.
func foreignController(managedBy string, usual ...string) string {
	if slices.Contains(usual, managedBy) {
		return ""
	}
	return managedBy
}

// checkCounts checks numbers of pods, by their paths under a parent. A nil number is absent from the object.
func checkCounts(parent string, counts map[string]*int32) *Error {
	var bad *Error
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] != nil {
			bad = cmp.Or(bad, checkCount(*counts[name], member(parent, name)))
		}
	}
	return bad
}
