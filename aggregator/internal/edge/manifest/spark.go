package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model"
)

type sparkApplication struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     sparkSpec         `json:"spec"`
}

type sparkSpec struct {
	Type                 string            `json:"type"`
	Conf                 map[string]string `json:"sparkConf"`
	MemoryOverheadFactor string            `json:"memoryOverheadFactor"`
	NodeSelector         map[string]string `json:"nodeSelector"`
	Volumes              []corev1.Volume   `json:"volumes"`
	Driver               sparkPod          `json:"driver"`
	Executor             sparkPod          `json:"executor"`
	BatchScheduler       string            `json:"batchScheduler"`
	BatchOptions         struct {
		Queue string `json:"queue"`
	} `json:"batchSchedulerOptions"`
	DynamicAllocation struct {
		Enabled bool   `json:"enabled"`
		Initial *int32 `json:"initialExecutors"`
		Min     *int32 `json:"minExecutors"`
		Max     *int32 `json:"maxExecutors"`
	} `json:"dynamicAllocation"`
}

// sparkPod is the driver or the executors.
type sparkPod struct {
	Template       corev1.PodTemplateSpec `json:"template"`
	Instances      *int32                 `json:"instances"`
	Cores          *int32                 `json:"cores"`
	CoreRequest    string                 `json:"coreRequest"`
	CoreLimit      string                 `json:"coreLimit"`
	Memory         string                 `json:"memory"`
	MemoryLimit    string                 `json:"memoryLimit"`
	MemoryOverhead string                 `json:"memoryOverhead"`
	GPU            struct {
		Name     string `json:"name"`
		Quantity int64  `json:"quantity"`
	} `json:"gpu"`
	Labels          map[string]string          `json:"labels"`
	Annotations     map[string]string          `json:"annotations"`
	NodeSelector    map[string]string          `json:"nodeSelector"`
	Affinity        *corev1.Affinity           `json:"affinity"`
	Tolerations     []corev1.Toleration        `json:"tolerations"`
	SecurityContext *corev1.PodSecurityContext `json:"podSecurityContext"`
	SchedulerName   string                     `json:"schedulerName"`
	PriorityClass   string                     `json:"priorityClassName"`
	HostNetwork     bool                       `json:"hostNetwork"`
	VolumeMounts    []corev1.VolumeMount       `json:"volumeMounts"`
	Sidecars        []corev1.Container         `json:"sidecars"`
	InitContainers  []corev1.Container         `json:"initContainers"`
}

// sparkIgnoredFields are the fields of a SparkApplication that do not bear on placement.
var sparkIgnoredFields = []string{
	"suspend", "sparkVersion", "mode", "proxyUser", "image", "imagePullPolicy", "imagePullSecrets", "mainClass", "mainApplicationFile",
	"arguments", "hadoopConf", "sparkConfigMap", "hadoopConfigMap", "deps", "restartPolicy", "failureRetries", "retryInterval",
	"pythonVersion", "monitoring", "timeToLiveSeconds", "sparkUIOptions", "driverIngressOptions", "driverPodDisruptionBudget",
	"configMaps", "secrets", "env", "envVars", "envFrom", "envSecretKeyRefs", "securityContext", "dnsConfig",
	"terminationGracePeriodSeconds", "serviceAccount", "hostAliases", "shareProcessNamespace", "podName", "javaOptions", "lifecycle",
	"kubernetesMaster", "serviceAnnotations", "serviceLabels", "ports", "deleteOnTermination", "shuffleTrackingEnabled",
	"shuffleTrackingTimeout", "priorityClassName",
}

func (r *requestReader) addSparkApplication(o Object) *Error {
	var object sparkApplication
	c, bad := r.decodeCustom(o, &object, sparkIgnoredFields)
	if bad != nil {
		return bad
	}
	spec := &object.Spec
	c.meta = object.Metadata
	c.strategy = model.Recreate
	driver, badDriver := spec.template(c, "driver", &spec.Driver)
	executors, badExecutors := spec.template(c, "executor", &spec.Executor)
	if bad := cmp.Or(badDriver, badExecutors); bad != nil {
		return bad
	}
	if bad := spec.countExecutors(executors); bad != nil {
		return bad
	}
	c.templates = []*podTemplate{driver, executors}
	if spec.BatchScheduler != "" {
		c.gang = &gangPolicy{}
	}
	if spec.BatchScheduler == volcanoScheduler {
		c.doubts = volcanoQueueDoubts(spec.BatchOptions.Queue)
	}
	return r.addCustom(c, o.Place)
}

// A sparkSetting is a value with the path of the field or of the entry in sparkConf that gave it.
type sparkSetting struct{ value, path string }

// setting returns a field of the spec, unless that is empty, and else the first of some entries of sparkConf that is set.
func (s *sparkSpec) setting(value, path string, keys ...string) sparkSetting {
	found := sparkSetting{value: value, path: path}
	for _, key := range keys {
		if found.value == "" && s.Conf[key] != "" {
			found = sparkSetting{value: s.Conf[key], path: member("spec.sparkConf", key)}
		}
	}
	return found
}

func numberText(number *int32) string {
	if number == nil {
		return ""
	}
	return strconv.Itoa(int(*number))
}

func (s *sparkSpec) countExecutors(t *podTemplate) *Error {
	var bad *Error
	count := func(field *int32, path, key string, absent int32) int32 {
		setting := s.setting(numberText(field), path, key)
		if setting.value == "" {
			return absent
		}
		number, err := strconv.ParseUint(setting.value, 10, 31)
		if err != nil {
			bad = cmp.Or(bad, wrongType(setting.path, "a whole number from 0 up", setting.value))
		}
		return int32(number)
	}
	const instancesKey = "spark.executor.instances"
	t.countPath = "spec.executor.instances"
	dynamic := &s.DynamicAllocation
	if !dynamic.Enabled && s.Conf["spark.dynamicAllocation.enabled"] != "true" {
		t.count = count(s.Executor.Instances, t.countPath, instancesKey, 1)
		return bad
	}
	fewest := count(dynamic.Min, "spec.dynamicAllocation.minExecutors", "spark.dynamicAllocation.minExecutors", 0)
	most := count(dynamic.Max, "spec.dynamicAllocation.maxExecutors", "spark.dynamicAllocation.maxExecutors", 0)
	initial := count(dynamic.Initial, "spec.dynamicAllocation.initialExecutors", "spark.dynamicAllocation.initialExecutors", 0)
	// An application that begins without executors still needs one to do any work.
	t.count = max(count(s.Executor.Instances, t.countPath, instancesKey, 0), initial, fewest, 1)
	t.setRange(max(fewest, 1), most, 1)
	return bad
}

// template returns the pods of one role, which is "driver" or "executor".
func (s *sparkSpec) template(c *customWorkload, role string, pod *sparkPod) (*podTemplate, *Error) {
	resources, bad := s.resources(role, pod)
	if bad != nil {
		return nil, bad
	}
	t := &podTemplate{PodTemplateSpec: pod.Template, name: role, count: 1, specPath: "spec." + role}
	t.Labels = labels.Merge(t.Labels, pod.Labels)
	t.Annotations = labels.Merge(t.Annotations, pod.Annotations)
	t.controllerLabels.known = labels.Set{"sparkoperator.k8s.io/app-name": c.name(), "spark-role": role}
	if len(t.Spec.Containers) == 0 {
		t.Spec.Containers = []corev1.Container{{}}
	}
	name := "spark-kubernetes-" + role
	main := cmp.Or(containerNamed(t.Spec.Containers, name), &t.Spec.Containers[0])
	main.Name = cmp.Or(main.Name, name)
	overrideResources(&main.Resources, resources)

	t.Spec.Containers = append(t.Spec.Containers, pod.Sidecars...)
	t.Spec.InitContainers = append(t.Spec.InitContainers, pod.InitContainers...)
	t.Spec.Tolerations = append(t.Spec.Tolerations, pod.Tolerations...)
	t.Spec.PriorityClassName = cmp.Or(pod.PriorityClass, t.Spec.PriorityClassName)
	t.Spec.HostNetwork = t.Spec.HostNetwork || pod.HostNetwork
	overrideScheduling(&t.Spec, &corev1.PodSpec{
		NodeSelector:    labels.Merge(s.NodeSelector, pod.NodeSelector),
		Affinity:        pod.Affinity,
		SecurityContext: pod.SecurityContext,
		SchedulerName:   cmp.Or(s.BatchScheduler, pod.SchedulerName, s.Conf["spark.kubernetes.scheduler.name"]),
		Volumes:         pod.mountedVolumes(s.Volumes),
	})
	s.applyConf(t)
	return t, nil
}

// mountedVolumes returns those of the application's volumes that the pod's containers mount.
func (p *sparkPod) mountedVolumes(volumes []corev1.Volume) []corev1.Volume {
	mounted := map[string]bool{}
	own := corev1.Container{VolumeMounts: p.VolumeMounts}
	for _, container := range slices.Concat([]corev1.Container{own}, p.Sidecars, p.InitContainers) {
		for _, mount := range container.VolumeMounts {
			mounted[mount.Name] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(volumes), func(volume corev1.Volume) bool { return !mounted[volume.Name] })
}

// applyConf applies the node selectors in sparkConf, and doubts the first entry that changes the pod in another way that matters.
func (s *sparkSpec) applyConf(t *podTemplate) {
	own := "spark.kubernetes." + t.name + "."
	unevaluated := []string{own + "podTemplateFile", own + "volumes.persistentVolumeClaim."}
	for _, key := range slices.Sorted(maps.Keys(s.Conf)) {
		for _, prefix := range []string{"spark.kubernetes.node.selector.", own + "node.selector."} {
			if label, found := strings.CutPrefix(key, prefix); found {
				t.Spec.NodeSelector = mergeInto(t.Spec.NodeSelector, map[string]string{label: s.Conf[key]})
			}
		}
		isUnevaluated := slices.ContainsFunc(unevaluated, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		if isUnevaluated && t.doubts == nil {
			t.doubts = []string{"the setting " + clip(key)}
		}
	}
}
