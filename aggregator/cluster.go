package aggregator

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/headroom/headroom/aggregator/internal/edge/extender"
	"github.com/headroom/headroom/aggregator/internal/edge/kube"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/service"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ExtenderConfig says how kube-scheduler is answered. The zero value is shadow
// mode, which records what it would have refused and changes nothing.
type ExtenderConfig struct {
	Enforce bool
	// Namespaces and NodeSelector, a label selector, narrow Enforce. Elsewhere it stays in shadow mode.
	Namespaces   []string
	NodeSelector string
	// RefuseMayFail and RefuseNoExporter refuse nodes that would otherwise pass with a low score.
	RefuseMayFail, RefuseNoExporter bool
	// Strategy, pack or spread, counts in a score beside alignment.
	Strategy headroomv1.Strategy
	// Bind lets the scheduler hand over its bindings. It needs a cluster.
	Bind bool
	// WakeObject is the NAMESPACE/NAME of a CSIStorageCapacity, which the aggregator changes to make the schedulers try
	// refused pods again. It needs a cluster.
	WakeObject string
}

func (c ExtenderConfig) checked(client *kube.Cluster) (config extender.Config, err error) {
	config = extender.Config{
		Enforce:          c.Enforce,
		RefuseMayFail:    c.RefuseMayFail,
		RefuseNoExporter: c.RefuseNoExporter,
	}
	if c.Strategy != headroomv1.Strategy_STRATEGY_UNSPECIFIED {
		strategy, err := message.ParseStrategy(c.Strategy)
		if err != nil {
			return config, err
		}
		config.Strategy = &strategy
	}
	switch {
	case !c.Enforce && (len(c.Namespaces) > 0 || c.NodeSelector != ""):
		return config, errors.New("namespaces and a node selector narrow enforcement, which is off")
	case c.Bind && client == nil:
		return config, errors.New("binding needs a cluster to watch")
	case c.Bind:
		config.Binder = client
	}
	if c.WakeObject != "" {
		config.Wake, err = newWake(client, c.WakeObject)
		if err != nil {
			return config, err
		}
	}
	for _, namespace := range c.Namespaces {
		config.Namespaces = append(config.Namespaces, namespace)
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return config, fmt.Errorf("%.63q cannot be the name of a namespace", namespace)
		}
	}
	if c.NodeSelector != "" {
		config.Nodes, err = labels.Parse(c.NodeSelector)
		if err != nil {
			return config, fmt.Errorf("node selector: %w", err)
		}
	}
	return config, nil
}

func newWake(client *kube.Cluster, object string) (func(context.Context) error, error) {
	namespace, name, _ := strings.Cut(object, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, fmt.Errorf("%.100q is not the NAMESPACE/NAME of an object", object)
	}
	if client == nil {
		return nil, errors.New("waking the scheduler needs a cluster to watch")
	}
	return func(ctx context.Context) error {
		return client.WakeSchedulers(ctx, types.NamespacedName{Namespace: namespace, Name: name})
	}, nil
}

func connect(kubeconfig string) (*kube.Cluster, error) {
	client, err := kube.Connect(kubeconfig)
	if err != nil {
		return nil, service.Mark(ErrBadInput, fmt.Errorf("kubeconfig: %w", err))
	}
	return client, nil
}

// AddCluster adds the objects that a cluster has now, and does not
// follow it. The notes say what could not be read but is not essential.
func (a *Aggregator) AddCluster(ctx context.Context, config *rest.Config) (notes []string, _ error) {
	client, err := kube.NewCluster(config)
	if err != nil {
		return nil, service.Mark(ErrBadInput, fmt.Errorf("kubeconfig: %w", err))
	}
	return client.Read(ctx, a.cluster, a.log)
}
