package message

import (
	"cmp"
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/dbhealth"
	"github.com/headroom/headroom/aggregator/internal/service/diagnosis"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	mountKubelet = "run the exporter as root, with the kubelet's folder mounted and named by --kubelet-dir if it is not /var/lib/kubelet"
	mountSysfs   = "mount the host's /sys under --root"
)

// sourceFixes says how to mend each source of a snapshot, by the source's name.
var sourceFixes = map[string]string{
	"machine":                   mountSysfs,
	"pci":                       mountSysfs,
	"cgroups":                   "mount the host's /sys/fs/cgroup under --root",
	"pod_resources":             "check that the kubelet runs; " + mountKubelet + ". Mount the socket's folder, not the socket",
	"pod_resources_allocatable": "check that the kubelet runs and is 1.23 or later; " + mountKubelet,
	"cpu_manager":               mountKubelet,
	"memory_manager":            mountKubelet,
	"device_manager":            mountKubelet,
	"allocated_pods":            mountKubelet,
	"configz":                   "check --kubelet-url, and let the exporter's account get nodes/configz",
	"kubelet_config":            "make the kubelet's configuration file readable under --root, or give --kubelet-url",
	"pods":                      "check --kubelet-url, and let the exporter's account get nodes/pods",
	"node":                      "check --kube-api-url and --node-name, and let the exporter's account get nodes",
	"pod_logs":                  "mount the host's /var/log under --root",
	"runtimes":                  "run the exporter as root, with the host's /run under --root",
	"nvml":                      "check that nvidia-smi works on the node, and that the exporter can load the driver's library",
	"declared":                  "correct the file of declared resources",
	model.SourceSetAside: "the whole report is ignored; correct the fault that the message names or, if the node is sound, " +
		"report this with the file that 'headroom-exporter capture' writes",
}

// DiagnoseResponse words each problem and its fix.
func DiagnoseResponse(result diagnosis.Diagnosis) *headroomv1.DiagnoseResponse {
	response := &headroomv1.DiagnoseResponse{Nodes: int32(result.NodeCount)}
	for _, problem := range result.Problems {
		worded := problemOfCause(problem.Cause)
		worded.Nodes = problem.Nodes
		response.Problems = append(response.Problems, worded)
	}
	return response
}

func problemOfCause(cause diagnosis.Cause) *headroomv1.Problem {
	switch cause := cause.(type) {
	case diagnosis.WatchFault:
		return &headroomv1.Problem{
			Kind:    headroomv1.ProblemKind_PROBLEM_KIND_KUBERNETES_API,
			Message: cause.Watch.Kind + ": " + cause.Watch.Fault,
			Fix:     cause.Watch.Fix,
		}
	case diagnosis.DatabaseFault:
		return &headroomv1.Problem{
			Kind:    headroomv1.ProblemKind_PROBLEM_KIND_DATABASE,
			Message: cause.Err.Error(),
			Fix:     "start Postgres, or check --database-url; the aggregator reconnects by itself",
		}
	case diagnosis.DatabaseWriteFault:
		return &headroomv1.Problem{
			Kind:    headroomv1.ProblemKind_PROBLEM_KIND_DATABASE,
			Message: "Postgres does not take writes: " + cause.Err.Error(),
			Fix: "free space on Postgres's disk, point --database-url at the primary, " +
				"or look for a lock or a missing synchronous standby; the aggregator recovers by itself",
		}
	case diagnosis.LostPlace:
		return &headroomv1.Problem{
			Kind:    headroomv1.ProblemKind_PROBLEM_KIND_LOST_PLACE,
			Message: fmt.Sprintf("hold %s has lost a place, since %s", cause.Hold, wording.LostPlace(cause.Cause)),
			Fix: "the pod is scheduled as if it had no hold; to reserve resources on another node, " +
				fmt.Sprintf("run 'headroom release %s' and take the hold again", cause.Hold),
		}
	case diagnosis.DefinitionClash:
		return &headroomv1.Problem{
			Kind:    headroomv1.ProblemKind_PROBLEM_KIND_DEFINITION_CLASH,
			Message: wording.DefinitionClash(cause.DefinitionClash),
			Fix:     wording.DefinitionClashFix(cause.DefinitionClash),
		}
	case diagnosis.NoExporter:
		basis := "node totals"
		if cause.HasNUMATotals {
			basis = "a NodeResourceTopology"
		}
		return &headroomv1.Problem{
			Kind:    headroomv1.ProblemKind_PROBLEM_KIND_NO_EXPORTER,
			Message: "no exporter reports, so advice rests on " + basis,
			Fix:     "run headroom-exporter on the node with --aggregator; if it runs, check its log, and that its --node-name is the Node's",
		}
	case diagnosis.StaleReport:
		return &headroomv1.Problem{
			Kind:    headroomv1.ProblemKind_PROBLEM_KIND_STALE_REPORT,
			Message: "the exporter has stopped reporting",
			Fix: "check that it runs and can reach the aggregator's gRPC address; " +
				"if the node is gone for good, delete its Node or run 'headroom delete node'",
		}
	case diagnosis.NameClash:
		return &headroomv1.Problem{
			Kind:    headroomv1.ProblemKind_PROBLEM_KIND_NAME_CLASH,
			Message: "more than one exporter reports under the node's name, so none of their reports is used",
			Fix:     `give each exporter its own --node-name; the exporters that share a name log "another exporter reports under this node's name"`,
		}
	case diagnosis.UnknownNode:
		return &headroomv1.Problem{
			Kind:    headroomv1.ProblemKind_PROBLEM_KIND_UNKNOWN_NODE,
			Message: "an exporter reports a node that the cluster lacks",
			Fix:     "set its --node-name to the Node's name, or point it at its own cluster's aggregator",
		}
	case diagnosis.FailedSource:
		return &headroomv1.Problem{
			Kind:    headroomv1.ProblemKind_PROBLEM_KIND_FAILED_SOURCE,
			Message: "source " + cause.Source + " fails: " + cause.Message,
			Fix:     cmp.Or(sourceFixes[cause.Source], "see the exporter's log"),
		}
	case diagnosis.KubeletNotSeen:
		return &headroomv1.Problem{
			Kind:    headroomv1.ProblemKind_PROBLEM_KIND_FAILED_SOURCE,
			Message: "the exporter sees no kubelet, though the node has one",
			Fix:     mountKubelet,
		}
	case diagnosis.UnreadablePolicy:
		return &headroomv1.Problem{
			Kind:    headroomv1.ProblemKind_PROBLEM_KIND_UNREADABLE_POLICY,
			Message: wording.Doubt(cause.Doubt),
			Fix: "give the exporter --kubelet-url and the right to get nodes/configz, " +
				"or make the kubelet's configuration file readable under --root",
		}
	case diagnosis.NotModelled:
		return &headroomv1.Problem{
			Kind:    headroomv1.ProblemKind_PROBLEM_KIND_NOT_MODELLED,
			Message: wording.Doubt(cause.Doubt),
			Fix:     "expect MAY_FAIL for the affected pods, or keep the node out of the extender's --extender-nodes",
		}
	}
	panic(fmt.Sprintf("the cause %T has no message", cause))
}

// DatabaseWarning returns the warning that answers carry while Postgres has a status. It is empty for a healthy Postgres.
func DatabaseWarning(status dbhealth.Status) string {
	switch status {
	case dbhealth.Away:
		return "Postgres is away: answers come from memory, and lack what has changed since it went"
	case dbhealth.NoWrites:
		return "Postgres does not take writes: reports, holds and definitions cannot be stored; 'headroom doctor' has the cause"
	default:
		return ""
	}
}
