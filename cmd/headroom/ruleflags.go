package main

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ruleFlags give a request's pods a namespace, tolerations and a node selector.
type ruleFlags struct {
	namespace    string
	tolerations  []string
	nodeSelector []string
}

func (f *ruleFlags) register(flags *pflag.FlagSet) {
	flags.StringVarP(&f.namespace, "namespace", "n", "", "`namespace` for the pods whose manifest names no namespace")
	flags.StringSliceVar(&f.tolerations, "tolerate", nil, "let the pods tolerate this taint, as `KEY[=VALUE][:EFFECT]`; repeatable")
	flags.StringSliceVar(&f.nodeSelector, "node-selector", nil, "place the pods only on nodes with this label, as `KEY=VALUE`; repeatable")
}

func (f *ruleFlags) apply(request *headroomv1.PlacementRequest) error {
	if problems := validation.IsDNS1123Label(f.namespace); f.namespace != "" && len(problems) > 0 {
		return fmt.Errorf("--namespace: %q is not the name of a namespace: %s", f.namespace, problems[0])
	}
	selector, err := parseNodeSelector(f.nodeSelector)
	if err != nil {
		return fmt.Errorf("--node-selector: %w", err)
	}
	var tolerations []*headroomv1.Toleration
	for _, text := range f.tolerations {
		toleration, err := parseToleration(text)
		if err != nil {
			return fmt.Errorf("--tolerate: %w", err)
		}
		tolerations = append(tolerations, toleration)
	}

	for pod := range podSpecsOf(request) {
		pod.Namespace = cmp.Or(pod.GetNamespace(), f.namespace)
		pod.Tolerations = append(pod.Tolerations, tolerations...)
		if len(selector) > 0 {
			pod.NodeSelector = labels.Merge(pod.GetNodeSelector(), selector)
		}
		changesTemplate := len(tolerations)+len(selector) > 0
		if changesTemplate && pod.Update != nil {
			// Without a digest, no running pod counts as having the template.
			pod.Update.TemplateDigest = nil
		}
	}
	for _, claim := range request.GetResourceClaims() {
		claim.Namespace = cmp.Or(claim.GetNamespace(), f.namespace)
	}
	return nil
}

// podSpecsOf yields each of a request's pod specs once, although gangs can share one.
func podSpecsOf(request *headroomv1.PlacementRequest) iter.Seq[*headroomv1.PodSpec] {
	pods := map[*headroomv1.PodSpec]bool{}
	for _, pod := range request.GetPods() {
		pods[pod] = true
	}
	for _, gang := range request.GetGangs() {
		pods[gang.GetWorkers()] = true
		pods[gang.GetLeader()] = true
	}
	delete(pods, nil)
	return maps.Keys(pods)
}

func parseNodeSelector(pairs []string) (labels.Set, error) {
	selector := labels.Set{}
	for _, pair := range pairs {
		key, value, hasValue := strings.Cut(strings.TrimSpace(pair), "=")
		if !hasValue || len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			return nil, fmt.Errorf("%q is not a label as KEY=VALUE, such as pool=gpu", pair)
		}
		if selector.Has(key) && selector[key] != value {
			return nil, fmt.Errorf("%s is given twice, and no node has two values of one label", key)
		}
		selector[key] = value
	}
	return selector, nil
}

// parseToleration reads a taint as kubectl writes it. Without a value it tolerates any value, and without an effect any effect.
func parseToleration(text string) (*headroomv1.Toleration, error) {
	taint, effect, _ := strings.Cut(strings.TrimSpace(text), ":")
	key, value, hasValue := strings.Cut(taint, "=")
	if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
		return nil, fmt.Errorf("%q is not KEY[=VALUE][:EFFECT], such as nvidia.com/gpu or team=ml:NoSchedule", text)
	}
	if !slices.Contains([]string{"", "NoSchedule", "PreferNoSchedule", "NoExecute"}, effect) {
		return nil, fmt.Errorf("the effect %q is not NoSchedule, PreferNoSchedule or NoExecute", effect)
	}
	toleration := &headroomv1.Toleration{Key: key, Operator: "Exists", Effect: effect}
	if hasValue {
		toleration.Operator = "Equal"
		toleration.Value = value
	}
	return toleration, nil
}
