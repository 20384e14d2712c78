package kube

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headroom/headroom/aggregator/internal/fleet"
)

// Cluster is a client of one API server.
type Cluster struct{ core rest.Interface }

// Connect reads a kubeconfig or, given no path, the pod's service account. It sends nothing yet.
func Connect(kubeconfig string) (*Cluster, error) {
	config, err := restConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion, config.UserAgent = "/api", &corev1.SchemeGroupVersion, "headroom"
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	core, err := rest.RESTClientFor(config)
	return &Cluster{core: core}, err
}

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

// Watch keeps the fleet's Nodes and Pods current until ctx ends. It calls
// synced once the fleet has all that the cluster had at the start.
func (c *Cluster) Watch(ctx context.Context, into *fleet.Fleet, log *slog.Logger, synced func()) {
	ctx = logr.NewContextWithSlogLogger(ctx, log.With("source", "kubernetes"))
	setNode := func(name string, object *fleet.Object) {
		if err := into.SetObject(name, object); err != nil {
			log.Error("leaving out a Node", "node", name, "error", err)
		}
	}
	nodes := follow(cache.NewListWatchFromClient(c.core, "nodes", metav1.NamespaceAll, fields.Everything()),
		func(node *corev1.Node) watchedNode {
			object := nodeObject(node)
			object.Watched = true
			return watchedNode{node.Name, object}
		},
		func(n watchedNode) { setNode(n.name, n.object) },
		func(n watchedNode) { setNode(n.name, nil) })

	takingRoom := fields.ParseSelectorOrDie("spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed")
	pods := follow(cache.NewListWatchFromClient(c.core, "pods", metav1.NamespaceAll, takingRoom),
		func(pod *corev1.Pod) watchedPod { return watchedPod{pod.Spec.NodeName, podName(pod), residentPod(pod)} },
		func(p watchedPod) {
			if p.pod == nil {
				into.RemovePod(p.node, p.name)
			} else {
				into.SetPod(p.node, p.pod)
			}
		},
		func(p watchedPod) { into.RemovePod(p.node, p.name) })

	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { nodes.RunWithContext(ctx) })
	running.Go(func() { pods.RunWithContext(ctx) })
	if cache.WaitForCacheSync(ctx.Done(), nodes.HasSynced, pods.HasSynced) {
		log.Info("following the cluster", "nodes", into.View().Len())
		synced()
	}
}

type watchedNode struct {
	name   string
	object *fleet.Object
}

type watchedPod struct {
	node, name string
	pod        *fleet.Pod
}

// kept is all that an informer keeps of an object.
type kept[T any] struct {
	metav1.ObjectMeta
	value T
}

// follow returns an informer that keeps only what convert makes of each object.
func follow[Object any, Pointer interface {
	*Object
	runtime.Object
	metav1.Object
}, T any](source cache.ListerWatcher, convert func(Pointer) T, set, remove func(T)) cache.Controller {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source,
		ObjectType:    Pointer(new(Object)),
		Transform: func(item any) (any, error) {
			object, whole := item.(Pointer)
			if !whole {
				return item, nil
			}
			meta := metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion()}
			return &kept[T]{meta, convert(object)}, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(item any) { set(item.(*kept[T]).value) },
			UpdateFunc: func(before, after any) {
				// While a watch is down, an object can be replaced by another of its name.
				if old := before.(*kept[T]); old.UID != after.(*kept[T]).UID {
					remove(old.value)
				}
				set(after.(*kept[T]).value)
			},
			DeleteFunc: func(item any) {
				if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
					item = missed.Obj
				}
				if last, ok := item.(*kept[T]); ok {
					remove(last.value)
				}
			},
		},
	})
	return informer
}
