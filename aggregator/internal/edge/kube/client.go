// Package kube brings Kubernetes objects into the fleet, from the API server
// or from files, and makes Headroom's few writes to the cluster.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	nrtv1 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// requestTimeout bounds one page of a list, one discovery call and one write.
const requestTimeout = time.Minute

// Cluster is a client of one API server.
type Cluster struct {
	rest rest.Interface
	// published has the digest of each NodeResourceTopology that the cluster has.
	published       sync.Map
	customResources customResources
}

// Connect reads a kubeconfig or, given no path, the pod's service account. It sends nothing yet.
func Connect(kubeconfig string) (*Cluster, error) {
	config, err := restConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	return NewCluster(config)
}

// NewCluster returns a client of the API server in a configuration. It sends nothing yet.
func NewCluster(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.APIPath = "/api"
	config.GroupVersion = &corev1.SchemeGroupVersion
	config.UserAgent = "headroom"
	config.NegotiatedSerializer = serializer.NewCodecFactory(newScheme()).WithoutConversion()
	config.WarningHandler = rest.NoWarnings{}
	// A rate limit here would slow the scheduler's bindings, and the API server has a limit of its own.
	config.QPS = -1
	client, err := rest.RESTClientFor(config)
	return &Cluster{rest: client}, err
}

// newScheme registers only the types that Headroom reads or writes.
// client-go's typed clients would link the types of every Kubernetes API into the binary.
func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion,
		&corev1.Node{}, &corev1.NodeList{},
		&corev1.Pod{}, &corev1.PodList{},
		&corev1.Binding{},
	)
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	scheme.AddKnownTypes(nrtv1.SchemeGroupVersion, &nrtv1.NodeResourceTopology{}, &nrtv1.NodeResourceTopologyList{})
	for _, kind := range objectKinds {
		for _, version := range kind.Versions {
			scheme.AddKnownTypeWithName(version.WithKind(kind.Name), kind.Empty)
			scheme.AddKnownTypeWithName(version.WithKind(kind.Name+"List"), kind.EmptyList)
		}
	}
	addDRAV1beta1(scheme)
	for _, version := range draVersionsLikeV1 {
		scheme.AddKnownTypes(version,
			&resourcev1.ResourceSlice{}, &resourcev1.ResourceSliceList{},
			&resourcev1.DeviceClass{}, &resourcev1.DeviceClassList{},
			&resourcev1.ResourceClaim{}, &resourcev1.ResourceClaimList{},
			&resourcev1.ResourceClaimTemplate{}, &resourcev1.ResourceClaimTemplateList{},
		)
	}
	for _, version := range objectkind.KueueVersions {
		scheme.AddKnownTypeWithName(version.WithKind(model.Topology), &kueueTopologyObject{})
		scheme.AddKnownTypeWithName(version.WithKind(model.Topology+"List"), &objectkind.CustomList[kueueTopologyObject]{})
	}
	for name := range headroomResources {
		scheme.AddKnownTypeWithName(headroomVersion.WithKind(name), &headroomObject{})
		scheme.AddKnownTypeWithName(headroomVersion.WithKind(name+"List"), &objectkind.CustomList[headroomObject]{})
	}
	for _, version := range taintRuleVersions {
		scheme.AddKnownTypeWithName(version.WithKind(taintRuleKind), &deviceTaintRule{})
		scheme.AddKnownTypeWithName(version.WithKind(taintRuleKind+"List"), &deviceTaintRuleList{})
	}
	return scheme
}

// draVersionsLikeV1 are the versions of the DRA API that have the JSON of v1, in order of preference.
var draVersionsLikeV1 = []schema.GroupVersion{resourcev1.SchemeGroupVersion, {Group: resourcev1.GroupName, Version: "v1beta2"}}

func restConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		return rest.InClusterConfig()
	}
	// The deferred loader would fall back to the pod's own cluster when the file is empty.
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("%s has no current context with a cluster", kubeconfig)
	}
	return config, err
}

// servedVersion returns the first of the versions that has the resource, or nil. It asks discovery,
// because RBAC forbids a list without the right to it whether or not the resource exists.
func (c *Cluster) servedVersion(ctx context.Context, resource string, versions []schema.GroupVersion) (*schema.GroupVersion, error) {
	for _, version := range versions {
		if version.Group == corev1.GroupName {
			return &version, nil
		}
		var list metav1.APIResourceList
		err := c.rest.Get().AbsPath("/apis", version.String()).Timeout(requestTimeout).Do(ctx).Into(&list)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource }) {
			return &version, nil
		}
	}
	return nil, nil
}

// listRequest builds the request that lists or watches a resource in all namespaces.
func (c *Cluster) listRequest(version schema.GroupVersion, resource string, options metav1.ListOptions) *rest.Request {
	request := c.rest.Get().SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).MaxRetries(1)
	if version.Group == "" {
		return request.Resource(resource).SetHeader("Accept", runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON)
	}
	return request.AbsPath("/apis", version.String(), resource)
}

// Pod reads a pod from the API server, for when the watch may not have delivered it yet.
func (c *Cluster) Pod(ctx context.Context, namespace, name string) (*cluster.Pod, error) {
	var object corev1.Pod
	if err := c.rest.Get().Namespace(namespace).Resource("pods").Name(name).Do(ctx).Into(&object); err != nil {
		return nil, err
	}
	return Pod(&object), nil
}

// Bind gives a pod its node, as a scheduler does. It fails with service.ErrRefused when the pod is known to be left unbound.
func (c *Cluster) Bind(ctx context.Context, namespace, name, uid, node string) error {
	err := c.rest.Post().Namespace(namespace).Resource("pods").Name(name).SubResource("binding").Body(&corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(uid)},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	}).Do(ctx).Error()
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if ok && answer.Status().Code < http.StatusInternalServerError {
		return service.Mark(service.ErrRefused, err)
	}
	return err
}

// WakeSchedulers changes an annotation of a CSIStorageCapacity. A scheduler tries the pods that an extender has refused
// again after any change to the objects that it watches, and this is the kind whose change costs it least.
func (c *Cluster) WakeSchedulers(ctx context.Context, object types.NamespacedName) error {
	const resource = "csistoragecapacities"
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"headroom.dev/woken-at": %q}}}`, time.Now().UTC().Format(time.RFC3339Nano))
	err := c.rest.Patch(types.MergePatchType).
		AbsPath("/apis", storagev1.SchemeGroupVersion.String(), "namespaces", object.Namespace, resource, object.Name).
		Param("fieldManager", manager).Body(patch).Timeout(requestTimeout).Do(ctx).Error()
	if err != nil {
		fault, fix := describeError(err, permissionTo(storagev1.Resource(resource), "patch"))
		return errors.New(fault + "; " + fix)
	}
	return nil
}
