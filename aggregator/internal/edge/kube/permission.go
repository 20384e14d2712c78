package kube

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// permission is what RBAC must allow for a call to the API server.
type permission struct {
	resource schema.GroupResource
	verbs    []string
}

func permissionTo(resource schema.GroupResource, verbs ...string) permission {
	return permission{resource: resource, verbs: verbs}
}

// fix says how to grant the permission. The rule in it is YAML that can be pasted into a ClusterRole.
func (p permission) fix() string {
	group := cmp.Or(p.resource.Group, `""`)
	rule := fmt.Sprintf("{apiGroups: [%s], resources: [%s], verbs: [%s]}", group, p.resource.Resource, strings.Join(p.verbs, ", "))
	return fmt.Sprintf("let Headroom's account %s %s, by adding this rule to its ClusterRole: %s", strings.Join(p.verbs, " and "), p.resource, rule)
}
