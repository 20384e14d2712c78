package manifest

import (
	"cmp"
	"math"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model"
)

const rayOperator = "ray.io/kuberay-operator"

type rayClusterSpec struct {
	ManagedBy       string `json:"managedBy"`
	Autoscaling     bool   `json:"enableInTreeAutoscaling"`
	UpgradeStrategy struct {
		Type string `json:"type"`
	} `json:"upgradeStrategy"`
	AutoscalerOptions struct {
		Resources *corev1.ResourceRequirements `json:"resources"`
	} `json:"autoscalerOptions"`
	HistoryServer struct {
		Collector *struct {
			Resources corev1.ResourceRequirements `json:"resources"`
		} `json:"collectorOptions"`
	} `json:"historyServerOptions"`
	Head struct {
		Labels   map[string]string      `json:"labels"`
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"headGroupSpec"`
	WorkerGroups []rayWorkerGroup `json:"workerGroupSpecs"`
}

type rayWorkerGroup struct {
	Name        string                 `json:"groupName"`
	Suspend     bool                   `json:"suspend"`
	Replicas    int32                  `json:"replicas"`
	MinReplicas int32                  `json:"minReplicas"`
	MaxReplicas *int32                 `json:"maxReplicas"`
	NumOfHosts  int32                  `json:"numOfHosts"`
	Labels      map[string]string      `json:"labels"`
	Template    corev1.PodTemplateSpec `json:"template"`
}

// rayIgnoredFields are the fields of the three kinds that do not bear on placement. The resources of a group are Ray's logical ones.
var rayIgnoredFields = []string{
	"upgradeStrategy", "authOptions", "suspend", "headServiceAnnotations", "gcsFaultToleranceOptions", "networkPolicy", "tlsOptions",
	"rayVersion", "headService", "enableIngress", "ingressOptions", "resources", "rayStartParams", "serviceType", "idleTimeoutSeconds",
	"priority", "scaleStrategy", "image", "imagePullPolicy", "securityContext", "upscalingMode", "version", "env", "envFrom",
	"volumeMounts", "command", "args",
	"activeDeadlineSeconds", "backoffLimit", "metadata", "submitterConfig", "deletionStrategy", "deletionPolicy", "entrypoint",
	"runtimeEnvYAML", "jobId", "entrypointResources", "entrypointNumCpus", "entrypointNumGpus", "ttlSecondsAfterFinished",
	"preRunningDeadlineSeconds", "shutdownAfterJobFinishes",
	"rayClusterDeletionDelaySeconds", "serviceUnhealthySecondThreshold", "deploymentUnhealthySecondThreshold", "serveService",
	"serveConfigV2", "excludeHeadPodFromServeSvc",
}

func (r *requestReader) addRayCluster(o Object) *Error {
	var object struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     rayClusterSpec    `json:"spec"`
	}
	c, bad := r.decodeCustom(o, &object, rayIgnoredFields)
	if bad != nil {
		return bad
	}
	c.meta = object.Metadata
	if object.Spec.UpgradeStrategy.Type == string(model.Recreate) {
		c.strategy = model.Recreate
	}
	if bad := object.Spec.addTo(c, c.name(), "spec"); bad != nil {
		return bad
	}
	return r.addCustom(c, o.Place)
}

func (r *requestReader) addRayService(o Object) *Error {
	var object struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			ManagedBy string         `json:"managedBy"`
			Cluster   rayClusterSpec `json:"rayClusterConfig"`
		} `json:"spec"`
		Status struct {
			Active struct {
				Cluster string `json:"rayClusterName"`
			} `json:"activeServiceStatus"`
		} `json:"status"`
	}
	c, bad := r.decodeCustom(o, &object, rayIgnoredFields)
	if bad != nil {
		return bad
	}
	c.meta = object.Metadata
	c.managedBy = foreignController(object.Spec.ManagedBy, rayOperator)
	cluster := r.rayClusterOf(o.Namespace, c.name(), object.Status.Active.Cluster)
	if bad := object.Spec.Cluster.addTo(c, cluster, "spec.rayClusterConfig"); bad != nil {
		return bad
	}
	// A changed RayService starts a whole new cluster before it stops the old one.
	c.strategy = model.RollingUpdate
	c.rolling = surgeAll
	return r.addCustom(c, o.Place)
}

type rayJob struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		ManagedBy       string                  `json:"managedBy"`
		Cluster         *rayClusterSpec         `json:"rayClusterSpec"`
		ClusterSelector map[string]string       `json:"clusterSelector"`
		SubmissionMode  string                  `json:"submissionMode"`
		Submitter       *corev1.PodTemplateSpec `json:"submitterPodTemplate"`
	} `json:"spec"`
	Status struct {
		Cluster string `json:"rayClusterName"`
	} `json:"status"`
}

func (r *requestReader) addRayJob(o Object) *Error {
	var object rayJob
	c, bad := r.decodeCustom(o, &object, rayIgnoredFields)
	spec := &object.Spec
	mode := cmp.Or(spec.SubmissionMode, "K8sJobMode")
	bad = cmp.Or(bad, checkChoice(mode, "spec.submissionMode", "K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode"))
	if bad != nil {
		return bad
	}
	c.meta = object.Metadata
	c.managedBy = foreignController(spec.ManagedBy, rayOperator)
	switch {
	case len(spec.ClusterSelector) > 0:
		r.note(o.Place, "spec.clusterSelector: the job runs on a RayCluster that exists, whose pods the advice leaves out")
	case spec.Cluster == nil:
		return badField("spec", "needs a rayClusterSpec or a clusterSelector")
	default:
		// The job is submitted only once every pod of its cluster is ready.
		c.gang = &gangPolicy{}
		cluster := r.rayClusterOf(o.Namespace, c.name(), object.Status.Cluster)
		if bad := spec.Cluster.addTo(c, cluster, "spec.rayClusterSpec"); bad != nil {
			return bad
		}
		for _, t := range c.templates {
			t.setRange(t.count, t.elastic.GetMax(), t.elastic.GetStep())
		}
	}
	resources := corev1.ResourceRequirements{Requests: cpuAndMemory("500m", "200Mi"), Limits: cpuAndMemory("1", "1Gi")}
	container := corev1.Container{Name: "ray-job-submitter", Resources: resources}
	switch {
	case mode == "K8sJobMode":
		standard := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}}
		submitter := newTemplate("submitter", ptr.Deref(spec.Submitter, standard), "spec.submitterPodTemplate")
		submitter.controllerLabels = jobLabels
		submitter.controllerLabels.known = labels.Set{"job-name": c.name(), batchv1.JobNameLabel: c.name()}
		c.templates = slices.Insert(c.templates, min(1, len(c.templates)), submitter)
	case mode == "SidecarMode" && len(c.templates) > 0:
		c.templates[0].addSidecar(container.Name, container.Resources)
	}
	return r.addCustom(c, o.Place)
}

// addTo adds the head and the worker groups of the cluster that has a name. path is that of the spec in the object.
func (s *rayClusterSpec) addTo(c *customWorkload, cluster, path string) *Error {
	c.managedBy = cmp.Or(c.managedBy, foreignController(s.ManagedBy, rayOperator))
	head := newTemplate("head", s.Head.Template, path+".headGroupSpec.template")
	head.Labels = labels.Merge(head.Labels, s.Head.Labels)
	head.controllerLabels = rayLabels(cluster, "head", "headgroup")
	if s.Autoscaling {
		head.addSidecar("autoscaler", ptr.Deref(s.AutoscalerOptions.Resources, guaranteed(cpuAndMemory("500m", "512Mi"))))
	}
	c.templates = append(c.templates, head)
	for i := range s.WorkerGroups {
		group := &s.WorkerGroups[i]
		workers, bad := group.template(s.Autoscaling, element(path+".workerGroupSpecs", i))
		if bad != nil {
			return bad
		}
		workers.controllerLabels = rayLabels(cluster, "worker", group.Name)
		c.templates = append(c.templates, workers)
	}
	for _, t := range c.templates {
		if s.HistoryServer.Collector != nil {
			t.addSidecar("ray-history-collector", s.HistoryServer.Collector.Resources)
		}
		t.Spec.SchedulerName = cmp.Or(c.meta.Labels["ray.io/scheduler-name"], t.Spec.SchedulerName)
	}
	return readRayGangLabels(c)
}

func (g *rayWorkerGroup) template(autoscaling bool, path string) (*podTemplate, *Error) {
	most := ptr.Deref(g.MaxReplicas, math.MaxInt32)
	bad := checkCounts(path, map[string]*int32{"replicas": &g.Replicas, "minReplicas": &g.MinReplicas, "numOfHosts": &g.NumOfHosts})
	switch {
	case bad != nil:
		return nil, bad
	case g.Name == "":
		return nil, badField(path+".groupName", "missing")
	case most < g.MinReplicas:
		return nil, badField(path+".maxReplicas", "%d is below the minReplicas of %d", most, g.MinReplicas)
	}
	hosts := max(g.NumOfHosts, 1)
	// The product stops just past the limit of a request, so that it cannot overflow.
	pods := func(replicas int32) int32 { return int32(min(int64(replicas)*int64(hosts), maxPods+1)) }
	t := newTemplate(g.Name+"-worker", g.Template, path+".template")
	t.Labels = labels.Merge(t.Labels, g.Labels)
	t.countPath = path + ".replicas"
	t.count = pods(min(max(g.Replicas, g.MinReplicas), most))
	if t.count > maxPods {
		return nil, badField(t.countPath, "times numOfHosts is past the limit of 100,000 pods")
	}
	if g.Suspend {
		t.count = 0
	}
	if autoscaling {
		t.setRange(pods(g.MinReplicas), pods(most), hosts)
	}
	t.addInitContainer("wait-gcs-ready", guaranteed(cpuAndMemory("200m", "256Mi")))
	return t, nil
}

func rayLabels(cluster, nodeType, group string) controllerLabels {
	return controllerLabels{
		known:  labels.Set{"ray.io/is-ray-node": "yes", rayClusterLabel: cluster, "ray.io/node-type": nodeType, "ray.io/group": group},
		perPod: []string{"ray.io/identifier", "ray.io/worker-group-replica-index", "ray.io/worker-group-replica-name", "ray.io/replica-host-index"},
	}
}

// readRayGangLabels reads the labels by which an object asks KubeRay for a PodGroup.
func readRayGangLabels(c *customWorkload) *Error {
	const tierLabel = "volcano.sh/network-topology-highest-tier-allowed"
	given := c.meta.Labels
	queue := given["volcano.sh/queue-name"]
	topology := networkTopology{Mode: given[volcanoTopologyMode]}
	_, asksForGang := given["ray.io/gang-scheduling-enabled"]
	usesVolcano := given["ray.io/scheduler-name"] == volcanoScheduler || queue != "" || topology.Mode != ""
	if !asksForGang && !usesVolcano {
		return nil
	}
	c.gang = &gangPolicy{}
	c.doubts = append(c.doubts, volcanoQueueDoubts(queue)...)
	if topology.Mode == "" {
		return nil
	}
	if given[tierLabel] != "" {
		tier, bad := parsePositive(given[tierLabel], member("metadata.labels", tierLabel))
		if bad != nil {
			return bad
		}
		topology.HighestTier = new(int32(tier))
	}
	return c.setNetworkTopology(&topology, "metadata.labels")
}
