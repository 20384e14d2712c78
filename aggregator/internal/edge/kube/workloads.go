package kube

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// This file fetches a workload by its name, to explain why it lacks pods. Workloads are not watched, since nothing else reads them.

// kindsMatching returns the kinds that a reference may name, in the order in which they are tried.
// It leaves out Kueue's Workload, which the fleet has among its objects.
func kindsMatching(ref cluster.WorkloadRef, fleet cache.Snapshot) []manifest.KindInfo {
	return slices.DeleteFunc(manifest.WorkloadKinds(fleet.Definitions), func(kind manifest.KindInfo) bool {
		isOtherKind := ref.Kind != "" && !strings.EqualFold(ref.Kind, kind.Kind)
		isOtherGroup := ref.Group != "" && ref.Group != kind.Group
		return isOtherKind || isOtherGroup || kueueWorkloadKind.Is(kind.Group+"/"+kind.Versions[0], kind.Kind)
	})
}

// isCustomGroup reports whether an API group of workloads comes from a CRD. Kubernetes's own are "apps" and "batch".
func isCustomGroup(group string) bool { return strings.Contains(group, ".") }

// FindWorkload implements cluster.WorkloadSource. A kind that RBAC forbids is an error only if no other kind has the name.
func (c *Cluster) FindWorkload(ctx context.Context, fleet cache.Snapshot, ref cluster.WorkloadRef) (*cluster.Workload, error) {
	if len(validation.IsDNS1123Label(ref.Namespace))+len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
		return nil, nil
	}
	var missingRights []string
	for _, kind := range kindsMatching(ref, fleet) {
		found, err := c.getWorkload(ctx, kind, ref)
		if found != nil {
			return found.read(fleet), nil
		}
		if err == nil {
			continue
		}
		fault, fix := describeError(err, permissionTo(schema.GroupResource{Group: kind.Group, Resource: kind.Plural}, "get"))
		if !apierrors.IsForbidden(err) {
			return nil, errors.New(fault + "; " + fix)
		}
		missingRights = append(missingRights, fix)
	}
	if missingRights != nil {
		return nil, errors.New("RBAC forbids it; " + strings.Join(missingRights, "; "))
	}
	return nil, nil
}

// getWorkload returns nil if the cluster lacks the object, or the CRD of its kind.
func (c *Cluster) getWorkload(ctx context.Context, kind manifest.KindInfo, ref cluster.WorkloadRef) (*workloadObject, error) {
	for _, name := range kind.Versions {
		version := schema.GroupVersion{Group: kind.Group, Version: name}
		request := c.rest.Get().AbsPath("/apis", version.String(), "namespaces", ref.Namespace, kind.Plural, ref.Name)
		text, err := request.Timeout(requestTimeout).MaxRetries(0).Do(ctx).Raw()
		if apierrors.IsForbidden(err) && isCustomGroup(kind.Group) {
			// RBAC forbids a request whether or not the CRD is installed.
			served, discoveryErr := c.servedVersion(ctx, kind.Plural, []schema.GroupVersion{version})
			if discoveryErr == nil && served == nil {
				continue
			}
		}
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		object, err := newWorkloadObject(manifest.Object{
			APIVersion: version.String(),
			Kind:       kind.Kind,
			Namespace:  ref.Namespace,
			Name:       ref.Name,
			JSON:       text,
		})
		if err != nil {
			return nil, err
		}
		return &object, nil
	}
	return nil, nil
}

// SuspendedWorkloads implements cluster.WorkloadSource. It knows of none, since Headroom has no right to list workloads.
func (*Cluster) SuspendedWorkloads(context.Context, cache.Snapshot, string) ([]*cluster.Workload, error) {
	return nil, nil
}
