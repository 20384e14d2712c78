package model

import (
	"regexp"
	"strings"
)

// topOwnerLabels has the labels by which operators mark the pods of their objects, in order of precedence.
// These pods have a controller, such as a Job or a StatefulSet, that the operator made.
var topOwnerLabels = []struct{ key, kind string }{
	{"workload.codeflare.dev/appwrapper", "AppWrapper"},
	{"serving.kserve.io/inferenceservice", "InferenceService"},
	{"jobset.sigs.k8s.io/jobset-name", "JobSet"},
	{"leaderworkerset.sigs.k8s.io/name", "LeaderWorkerSet"},
	{"sparkoperator.k8s.io/app-name", "SparkApplication"},
	{"notebook-name", "Notebook"},
}

// cronJobSuffix matches the name of a CronJob's Job, which ends in the minutes since 1970. Those of the years 2023 to 2046
// begin with 28 to 39, unlike a date.
var cronJobSuffix = regexp.MustCompile(`^Job/(.+)-(2[89]|3\d)\d{6}$`)

// TopOwner returns the KIND/NAME of the object that a user made, as far as the pod's labels and its controller's name tell.
// It is the pod itself if that has no controller, or if there is no Pod object.
func (p *Pod) TopOwner() string {
	for _, label := range topOwnerLabels {
		if name := p.Labels[label.key]; name != "" {
			return label.kind + "/" + name
		}
	}

	kind, name, _ := strings.Cut(p.Workload, "/")
	rolloutHash := p.Labels["rollouts-pod-template-hash"]
	switch {
	case p.Workload == "":
		return "Pod/" + strings.TrimPrefix(p.Name, p.Namespace()+"/")
	case kind == "ReplicaSet" && rolloutHash != "":
		return "Rollout/" + strings.TrimSuffix(name, "-"+rolloutHash)
	case kind == "Job" && p.Labels["training.kubeflow.org/operator-name"] == "mpi-operator":
		return "MPIJob/" + p.Labels["training.kubeflow.org/job-name"]
	case kind == "Job" && cronJobSuffix.MatchString(p.Workload):
		return cronJobSuffix.ReplaceAllString(p.Workload, "CronJob/$1")
	}
	return p.Workload
}
