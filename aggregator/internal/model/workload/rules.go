package workload

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Rules says on which nodes the scheduler may put a pod, whatever resources the pod requests.
type Rules struct {
	// LabelKeys lists the keys of the node labels that the pod selects on.
	LabelKeys []string
	// AntiAffinity is the pod's required anti-affinity.
	AntiAffinity []model.AntiAffinityTerm
	affinity     nodeaffinity.RequiredNodeAffinity
	tolerations  []corev1.Toleration
}

func newRules(spec *headroomv1.PodSpec) (Rules, error) {
	r := Rules{LabelKeys: slices.Sorted(maps.Keys(spec.GetNodeSelector()))}
	for _, term := range spec.GetNodeAffinity() {
		for _, expression := range term.GetMatchExpressions() {
			r.LabelKeys = append(r.LabelKeys, expression.GetKey())
		}
	}
	var err error
	r.affinity, err = model.NodeSelector(spec)
	if err != nil {
		return Rules{}, err
	}
	r.AntiAffinity, err = model.AntiAffinityTerms(spec)
	if err != nil {
		return Rules{}, err
	}

	for i, t := range spec.GetTolerations() {
		if !slices.Contains([]string{"", "Equal", "Exists", "Lt", "Gt"}, t.GetOperator()) {
			return Rules{}, fmt.Errorf("tolerations[%d].operator: %q is not Equal, Exists, Lt or Gt", i, t.GetOperator())
		}
		if !slices.Contains([]string{"", "NoSchedule", "PreferNoSchedule", "NoExecute"}, t.GetEffect()) {
			return Rules{}, fmt.Errorf("tolerations[%d].effect: %q is not NoSchedule, PreferNoSchedule or NoExecute", i, t.GetEffect())
		}
		r.tolerations = append(r.tolerations, corev1.Toleration{
			Key:      t.GetKey(),
			Operator: corev1.TolerationOperator(t.GetOperator()),
			Value:    t.GetValue(),
			Effect:   corev1.TaintEffect(t.GetEffect()),
		})
	}
	return r, nil
}

// Selects reports whether a node meets the node selector and required affinity.
func (r Rules) Selects(node *corev1.Node) bool {
	matches, _ := r.affinity.Match(node) // newRules has refused what could fail.
	return matches
}

// Tolerates reports whether the pod tolerates a taint.
func (r Rules) Tolerates(taint corev1.Taint) bool {
	return helpers.TolerationsTolerateTaint(logr.Discard(), r.tolerations, &taint, true)
}

// HostPorts returns the ports that a running pod takes.
func HostPorts(spec *headroomv1.PodSpec) (ports []*headroomv1.HostPort) {
	for i, c := range slices.Concat(spec.GetInitContainers(), spec.GetContainers()) {
		if i < len(spec.GetInitContainers()) && !c.GetSidecar() {
			continue
		}
		for _, port := range c.GetHostPorts() {
			if port.GetPort() > 0 {
				ports = append(ports, port)
			}
		}
	}
	return ports
}
