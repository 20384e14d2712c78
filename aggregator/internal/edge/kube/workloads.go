package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// This file finds a workload by its name, to explain why it lacks pods. Workloads are not watched, since nothing else reads them.

type workloadKind struct{ name, groupVersion string }

var workloadKinds = []workloadKind{
	{name: "Deployment", groupVersion: "apps/v1"},
	{name: "StatefulSet", groupVersion: "apps/v1"},
	{name: "DaemonSet", groupVersion: "apps/v1"},
	{name: "Job", groupVersion: "batch/v1"},
	{name: "ReplicaSet", groupVersion: "apps/v1"},
}

func (k workloadKind) groupResource() schema.GroupResource {
	group, _, _ := strings.Cut(k.groupVersion, "/")
	return schema.GroupResource{Group: group, Resource: strings.ToLower(k.name) + "s"}
}

func isWorkloadKind(o manifest.Object) bool {
	return slices.Contains(workloadKinds, workloadKind{name: o.Kind, groupVersion: o.APIVersion})
}

// findAmongKinds returns the first workload of a name. kind may be empty, or in any letter case. get returns nil for a missing object.
func findAmongKinds(kind, name string, get func(workloadKind) ([]byte, error)) (*cluster.Workload, error) {
	for _, candidate := range workloadKinds {
		if kind != "" && !strings.EqualFold(kind, candidate.name) {
			continue
		}
		text, err := get(candidate)
		if err != nil {
			return nil, err
		}
		if text == nil {
			continue
		}
		request, _, err := manifest.Request(text, candidate.name+" "+name)
		if err != nil {
			return nil, err
		}
		query, err := message.ParseQuery(request)
		return &cluster.Workload{Name: candidate.name + "/" + name, Query: query}, err
	}
	return nil, nil
}

// findWorkload implements cluster.WorkloadSource.
func (c *Cluster) findWorkload(ctx context.Context, namespace, kind, name string) (*cluster.Workload, error) {
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, nil
	}
	return findAmongKinds(kind, name, func(k workloadKind) ([]byte, error) {
		resource := k.groupResource()
		request := c.rest.Get().AbsPath("/apis", k.groupVersion, "namespaces", namespace, resource.Resource, name)
		text, err := request.Timeout(requestTimeout).MaxRetries(0).Do(ctx).Raw()
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		if err != nil {
			fault, fix := describeError(err, permissionTo(resource, "get"))
			return nil, errors.New(fault + "; " + fix)
		}
		return text, nil
	})
}

// findWorkload implements cluster.WorkloadSource.
func (f *Files) findWorkload(_ context.Context, namespace, kind, name string) (*cluster.Workload, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return findAmongKinds(kind, name, func(k workloadKind) ([]byte, error) {
		return f.workloads[objectKey{kind: k.name, namespace: namespace, name: name}], nil
	})
}

func (l *loader) workload(o manifest.Object) error {
	var object unstructured.Unstructured
	if err := json.Unmarshal(o.JSON, &object.Object); err != nil {
		return objectError(o, err)
	}
	// The items of a typed list lack their kind.
	object.SetAPIVersion(o.APIVersion)
	object.SetKind(o.Kind)
	object.SetManagedFields(nil)
	text, _ := json.Marshal(object.Object) // It was decoded from JSON a moment ago.
	l.workloads[objectKey{kind: o.Kind, namespace: cmp.Or(o.Namespace, corev1.NamespaceDefault), name: o.Name}] = text
	return nil
}
