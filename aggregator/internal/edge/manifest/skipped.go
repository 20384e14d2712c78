package manifest

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// maxSkippedWorkloads bounds how many skipped workloads a request names. One is enough for the verdict.
const maxSkippedWorkloads = 10

// passiveKindEndings are the suffixes of kinds that may describe pods, but start no pod by themselves.
var passiveKindEndings = []string{
	"Template", "Runtime", "Revision", "Class", "Autoscaler", "ScaledObject", "NodePool", "Topic", "Instrumentation",
}

// passiveGroups are API groups in which no kind starts pods, although their objects name images or containers.
var passiveGroups = []string{"kyverno.io", "image.toolkit.fluxcd.io", "mutations.gatekeeper.sh", "constraints.gatekeeper.sh"}

// workloadKindEndings are the suffixes of custom kinds whose controllers start pods, even when the object
// describes no pod.
var workloadKindEndings = []string{
	"Job", "Run", "Workflow", "Deployment", "Rollout", "Notebook", "Workspace", "InferenceService", "Cluster",
	"VirtualMachine", "VirtualMachineInstance", "Application", "ApplicationSet", "HelmRelease", "HelmChart", "Kustomization",
}

// podCountFields are the names under which operators' kinds say how many pods they start.
var podCountFields = []string{"replicas", "minReplicas", "instances", "members", "count", "size"}

func hasEnding(kind string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(kind, ending) })
}

// skip notes an object of a kind that Headroom does not read.
func (r *requestReader) skip(o Object) {
	r.note(o.Place, "skipped, since it is not a workload that Headroom reads")
	if mayStartPods(o) {
		r.skipWorkload(o)
	}
}

// skipWorkload names an object whose pods the request lacks, so that the verdict is MAY_FAIL at best.
func (r *requestReader) skipWorkload(o Object) {
	if len(r.request.SkippedWorkloads) < maxSkippedWorkloads {
		name := clip(strings.TrimSpace(o.Kind + " " + o.Name))
		r.request.SkippedWorkloads = append(r.request.SkippedWorkloads, name)
	}
}

// mayStartPods reports whether an object of an unknown kind looks like a workload.
func mayStartPods(o Object) bool {
	group := schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).Group
	if hasEnding(o.Kind, passiveKindEndings) || slices.Contains(passiveGroups, group) {
		return false
	}
	tree, _ := parseTree(o.JSON) // Decode has parsed the object already.
	if anyField(tree, isContainerList) {
		return true
	}
	if !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io") {
		return false // Each of Kubernetes's own workloads has a pod template.
	}
	if hasEnding(o.Kind, workloadKindEndings) {
		return true
	}
	members, _ := tree.(map[string]any)
	return anyField(members["spec"], describesPods)
}

// anyField reports whether a field at any depth passes a test.
func anyField(tree any, test func(name string, value any) bool) bool {
	switch tree := tree.(type) {
	case []any:
		return slices.ContainsFunc(tree, func(item any) bool { return anyField(item, test) })
	case map[string]any:
		for name, value := range tree {
			if test(name, value) || anyField(value, test) {
				return true
			}
		}
	}
	return false
}

func isContainerList(name string, value any) bool {
	items, _ := value.([]any)
	if name != "containers" || len(items) == 0 {
		return false
	}
	_, isMapping := items[0].(map[string]any)
	return isMapping
}

// describesPods recognises the fields with which operators' kinds size their pods.
func describesPods(name string, value any) bool {
	switch value := value.(type) {
	case string:
		return name == "image" || name == "imageName"
	case json.Number:
		return slices.Contains(podCountFields, name)
	case map[string]any:
		if name != "requests" && name != "limits" {
			return false
		}
		for resource := range value {
			if resource == "cpu" || resource == "memory" || isDevice(resource) {
				return true
			}
		}
	}
	return false
}
