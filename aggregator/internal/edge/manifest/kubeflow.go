package manifest

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const kubeflowLabelPrefix = "training.kubeflow.org/"

// adjustKubeflowJob adds what the controllers do beyond the entries in workloadkinds.yaml.
func adjustKubeflowJob(c *customWorkload, o Object) (bad *Error) {
	switch c.kind {
	case "PyTorchJob":
		bad = adjustPyTorchJob(c, o)
	case "MPIJob":
		adjustMPIJob(c, o)
	}
	if c.gang == nil || c.gang.minPods == 0 {
		return bad
	}
	// Workers wait for the master, the chief and the parameter servers, so the job cannot start without those.
	for _, t := range c.templates {
		if t.name != "worker" && t.name != "evaluator" {
			t.elastic = &headroomv1.ElasticRange{Min: t.count}
		}
	}
	return bad
}

func (c *customWorkload) templateNamed(name string) *podTemplate {
	at := slices.IndexFunc(c.templates, func(t *podTemplate) bool { return t.name == name })
	if at < 0 {
		return nil
	}
	return c.templates[at]
}

func adjustPyTorchJob(c *customWorkload, o Object) *Error {
	var object struct {
		Spec struct {
			ElasticPolicy struct {
				MinReplicas *int32 `json:"minReplicas"`
				MaxReplicas *int32 `json:"maxReplicas"`
			} `json:"elasticPolicy"`
		} `json:"spec"`
	}
	_, bad := decodeChecked(o.JSON, &object)
	policy := object.Spec.ElasticPolicy
	bad = cmp.Or(bad, checkCounts("spec.elasticPolicy", map[string]*int32{"minReplicas": policy.MinReplicas, "maxReplicas": policy.MaxReplicas}))
	workers := c.templateNamed("worker")
	if bad != nil || workers == nil {
		return bad
	}
	if ptr.Deref(policy.MinReplicas, 0) > ptr.Deref(policy.MaxReplicas, math.MaxInt32) {
		return badField("spec.elasticPolicy.minReplicas", "%d is above the maxReplicas of %d", *policy.MinReplicas, *policy.MaxReplicas)
	}
	// A policy that gives only one end of the range has the other end equal to it.
	fewest := ptr.Deref(cmp.Or(policy.MinReplicas, policy.MaxReplicas), workers.count)
	if fewest > workers.count {
		workers.doubts = append(workers.doubts, "an elasticPolicy that needs more workers than the replicas")
	}
	workers.setRange(fewest, ptr.Deref(policy.MaxReplicas, 0), 1)
	if c.templateNamed("master") != nil {
		// The requests are below the limits, so the workers are never Guaranteed pods, and get no exclusive CPUs.
		resources := corev1.ResourceRequirements{Requests: cpuAndMemory("50m", "10Mi"), Limits: cpuAndMemory("100m", "20Mi")}
		workers.addInitContainer("init-pytorch", resources)
	}
	return nil
}

// adjustMPIJob covers version v1, which the training operator runs. The MPI operator runs v2beta1, and adds no container.
func adjustMPIJob(c *customWorkload, o Object) {
	// The launcher connects to every worker, whatever minimum the scheduler is given.
	if c.gang != nil {
		c.gang.minPods = 0
	}
	if strings.HasSuffix(o.APIVersion, "/v2beta1") {
		return
	}
	for _, t := range c.templates {
		delete(t.controllerLabels.known, kubeflowLabelPrefix+"job-role")
		t.controllerLabels.known[kubeflowLabelPrefix+"replica-type"] = t.name
	}
	amounts := cpuAndMemory("100m", "512Mi")
	amounts[corev1.ResourceEphemeralStorage] = resource.MustParse("5Gi")
	c.templateNamed("launcher").addInitContainer("kubectl-delivery", guaranteed(amounts))
}
