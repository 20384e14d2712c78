package kube

import (
	"os"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

func parseRule(t *testing.T, text string) rbacv1.PolicyRule {
	t.Helper()
	var rule rbacv1.PolicyRule
	if err := yaml.UnmarshalStrict([]byte(text), &rule); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return rule
}

func (p permission) isGrantedBy(rule rbacv1.PolicyRule) bool {
	lacksVerb := slices.ContainsFunc(p.verbs, func(verb string) bool { return !slices.Contains(rule.Verbs, verb) })
	return !lacksVerb && slices.Contains(rule.APIGroups, p.resource.Group) && slices.Contains(rule.Resources, p.resource.Resource)
}

func readPermissions() []permission {
	var needed []permission
	for _, k := range new(Cluster).kinds(nil) {
		needed = append(needed, permissionTo(k.groupResource(), "list", "watch"))
	}
	for _, k := range kindsMatching(cluster.WorkloadRef{}, cache.Snapshot{}) {
		needed = append(needed, permissionTo(schema.GroupResource{Group: k.Group, Resource: k.Plural}, "get"))
	}
	return needed
}

func TestChartGrantsEverythingThatIsRead(t *testing.T) {
	chart, err := os.ReadFile("../../../../deploy/helm/headroom/templates/aggregator-rbac.yaml")
	if err != nil {
		t.Fatal(err)
	}
	// The rules before the first condition are granted whatever the chart's values are.
	unconditional, _, _ := strings.Cut(string(chart), "{{- if")
	var rules []rbacv1.PolicyRule
	for line := range strings.Lines(unconditional) {
		if text, isRule := strings.CutPrefix(line, "- "); isRule {
			rules = append(rules, parseRule(t, text))
		}
	}
	for _, needed := range readPermissions() {
		if !slices.ContainsFunc(rules, needed.isGrantedBy) {
			t.Errorf("the chart does not let the aggregator %v %s", needed.verbs, needed.resource)
		}
	}
}

func TestFixEndsInARuleThatGrantsThePermission(t *testing.T) {
	for _, needed := range readPermissions() {
		_, rule, _ := strings.Cut(needed.fix(), "ClusterRole: ")
		if !needed.isGrantedBy(parseRule(t, rule)) {
			t.Errorf("got %q", needed.fix())
		}
	}
}
