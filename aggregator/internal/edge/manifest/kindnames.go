package manifest

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// shortKinds has the short names that kubectl takes for pods and for the built-in kinds of workload.
var shortKinds = map[string]schema.GroupKind{
	"po":       {Kind: "Pod"},
	"deploy":   {Kind: "Deployment", Group: "apps"},
	"rs":       {Kind: "ReplicaSet", Group: "apps"},
	"sts":      {Kind: "StatefulSet", Group: "apps"},
	"ds":       {Kind: "DaemonSet", Group: "apps"},
	"cj":       {Kind: "CronJob", Group: "batch"},
	"lws":      {Kind: "LeaderWorkerSet", Group: "leaderworkerset.x-k8s.io"},
	"vcjob":    {Kind: "Job", Group: "batch.volcano.sh"},
	"vj":       {Kind: "Job", Group: "batch.volcano.sh"},
	"wl":       {Kind: "Workload", Group: kueueGroup},
	"kwl":      {Kind: "Workload", Group: kueueGroup},
	"isvc":     {Kind: "InferenceService", Group: "serving.kserve.io"},
	"sparkapp": {Kind: "SparkApplication", Group: "sparkoperator.k8s.io"},
	"vm":       {Kind: "VirtualMachine", Group: "kubevirt.io"},
	"vms":      {Kind: "VirtualMachine", Group: "kubevirt.io"},
	"vmi":      {Kind: "VirtualMachineInstance", Group: "kubevirt.io"},
	"vmis":     {Kind: "VirtualMachineInstance", Group: "kubevirt.io"},
	"aw":       {Kind: "AppWrapper", Group: "workload.codeflare.dev"},
	"ro":       {Kind: "Rollout", Group: "argoproj.io"},
}

// ParseKind reads a kind as kubectl takes it, such as "RayJob", "rayjobs.ray.io", "jobs.v1.batch" or "sts".
// The result has a group only if the text implies one. A kind that Headroom does not read is returned
// in lower case and in the singular, since pods can still name it as their controller.
func ParseKind(text string, definitions []*model.Definition) schema.GroupKind {
	name, group, _ := strings.Cut(strings.ToLower(text), ".")
	if kind, isShort := shortKinds[name]; isShort {
		return kind
	}
	for _, kind := range WorkloadKinds(definitions) {
		if name != kind.Plural && !strings.EqualFold(name, kind.Kind) {
			continue
		}
		if group == "" {
			return schema.GroupKind{Kind: kind.Kind}
		}
		if kind.isInGroup(group) {
			return schema.GroupKind{Kind: kind.Kind, Group: kind.Group}
		}
	}
	return schema.GroupKind{Kind: strings.TrimSuffix(name, "s"), Group: group}
}

// isInGroup reports whether a text is the kind's API group or the first parts of it, with or without a version before it.
func (k KindInfo) isInGroup(text string) bool {
	version, group, _ := strings.Cut(text, ".")
	if !slices.Contains(k.Versions, version) {
		group = text
	}
	return strings.HasPrefix(k.Group+".", group+".")
}
