package placement

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	mountKubelet = "run the exporter as root, with the kubelet's folder mounted and named by --kubelet-dir if it is not /var/lib/kubelet"
	mountSysfs   = "mount the host's /sys under --root"
)

// sourceFixes is by the names in a snapshot's sources.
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
	kubelet.WholeSnapshot:       "nothing of the report is used; correct what it names or, if the node is sound, report this with the file that 'headroom-exporter capture' writes",
}

type problem struct {
	kind         headroomv1.ProblemKind
	message, fix string
}

// Diagnose returns what is wrong with the sources of the fleet's nodes, that of the most nodes first.
func Diagnose(f Fleet) (problems []*headroomv1.Problem) {
	found := map[problem]*headroomv1.Problem{}
	for node := range f.From("") {
		for _, p := range f.problemsOf(node) {
			if found[p] == nil {
				found[p] = &headroomv1.Problem{Kind: p.kind, Message: p.message, Fix: p.fix}
				problems = append(problems, found[p])
			}
			found[p].Nodes = append(found[p].Nodes, node.Name)
		}
	}
	slices.SortStableFunc(problems, func(a, b *headroomv1.Problem) int { return len(b.GetNodes()) - len(a.GetNodes()) })
	return problems
}

func (f *Fleet) problemsOf(node *model.Node) (problems []problem) {
	add := func(kind headroomv1.ProblemKind, message, fix string) {
		problems = append(problems, problem{kind, message, fix})
	}
	const deploy = "run headroom-exporter on the node with --aggregator; if it runs, check its log, and that its --node-name is the Node's"
	switch {
	case node.Report == nil && node.Approximate:
		add(headroomv1.ProblemKind_PROBLEM_KIND_NO_EXPORTER, "no exporter reports, so advice rests on a NodeResourceTopology", deploy)
		return problems
	case node.Report == nil:
		add(headroomv1.ProblemKind_PROBLEM_KIND_NO_EXPORTER, "no exporter reports, so advice rests on node totals", deploy)
		return problems
	case node.StaleAt(f.StaleBefore):
		add(headroomv1.ProblemKind_PROBLEM_KIND_STALE_REPORT, "the exporter has fallen silent",
			"check that it runs and can reach the aggregator's gRPC address; if the node is gone for good, delete its Node or run 'headroom delete node'")
	case node.NameClash:
		add(headroomv1.ProblemKind_PROBLEM_KIND_NAME_CLASH, kubelet.NameClash+", so none of their reports is used",
			"give each exporter its own --node-name; those that clash log \"another exporter reports under this node's name\"")
	case f.Foreign(node):
		add(headroomv1.ProblemKind_PROBLEM_KIND_UNKNOWN_NODE, "an exporter reports a node that the cluster lacks", "set its --node-name to the Node's name, or point it at its own cluster's aggregator")
	}
	if node.NameClash {
		return problems
	}
	for _, source := range node.Report.FailedSources() {
		add(headroomv1.ProblemKind_PROBLEM_KIND_FAILED_SOURCE, "source "+source.GetName()+" fails: "+source.GetMessage(), cmp.Or(sourceFixes[source.GetName()], "see the exporter's log"))
	}
	if node.Kubelet == nil || node.Approximate {
		if !node.Setting.NoKubelet {
			add(headroomv1.ProblemKind_PROBLEM_KIND_FAILED_SOURCE, "the exporter sees no kubelet, though the node has one", mountKubelet)
		}
		return problems
	}
	for _, gap := range node.Kubelet.Gaps(node.KubeletVersion) {
		switch gap.Cause {
		case headroomv1.DoubtCause_DOUBT_CAUSE_POLICY_UNKNOWN:
			add(headroomv1.ProblemKind_PROBLEM_KIND_UNREADABLE_POLICY, gap.Message,
				"give the exporter --kubelet-url and the right to get nodes/configz, or make the kubelet's configuration file readable under --root")
		case headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED:
			add(headroomv1.ProblemKind_PROBLEM_KIND_NOT_MODELLED, gap.Message, "expect MAY_FAIL for the pods that this bears on, or keep the node out of the extender's --extender-nodes")
		}
	}
	return problems
}
