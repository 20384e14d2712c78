// Package prepare is the Helm chart's pre-install and pre-upgrade hook. It creates the keys, tokens and passwords, which a
// template cannot render the same way twice, and the volume for Postgres. It keeps those that already exist.
package prepare

import (
	"context"
	"fmt"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/cmd/headroom/internal/kubeapi"
)

// Plan says what a release needs. The chart's template prepare.yaml writes it.
type Plan struct {
	// Namespace and Name are the release's. The name of each object starts with Name.
	Namespace string
	Name      string
	Labels    map[string]string
	// Node is the node that the command runs on.
	Node string

	// AllowHostMounts labels the namespace for Pod Security's privileged level, unless it has a level already.
	AllowHostMounts bool
	// Aggregator is nil for a release without an aggregator.
	Aggregator *AggregatorPlan
	// Postgres is nil unless the chart installs a Postgres.
	Postgres *PostgresPlan
}

// Run carries out a plan. It can be run again after a failure at any point.
func Run(ctx context.Context, api *kubeapi.Client, plan Plan, log *slog.Logger) error {
	r := &release{Plan: plan, api: api, log: log}
	if plan.AllowHostMounts {
		if err := r.allowHostMounts(ctx); err != nil {
			return fmt.Errorf("label the namespace: %w", err)
		}
	}
	if plan.Aggregator != nil {
		if err := r.prepareAggregator(ctx); err != nil {
			return err
		}
	}
	if plan.Postgres != nil {
		return r.preparePostgres(ctx)
	}
	return nil
}

type release struct {
	Plan
	api *kubeapi.Client
	log *slog.Logger
}

func (r *release) allowHostMounts(ctx context.Context) error {
	const label = "pod-security.kubernetes.io/enforce"
	var namespace corev1.Namespace
	err := r.api.Get(ctx, kubeapi.CorePath(r.Namespace), &namespace)
	if err != nil || namespace.Labels[label] != "" {
		return err
	}

	r.log.Info("labelling the namespace", "label", label+"=privileged")
	patch := map[string]any{"metadata": metav1.ObjectMeta{Labels: map[string]string{label: "privileged"}}}
	return r.api.Patch(ctx, kubeapi.CorePath(r.Namespace), patch)
}

// metadata returns the metadata of a new object. The object is in no manifest, so its annotations tell Helm and Argo CD to keep it.
func (r *release) metadata(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:   name,
		Labels: r.Labels,
		Annotations: map[string]string{
			"helm.sh/resource-policy":            "keep",
			"argocd.argoproj.io/sync-options":    "Prune=false",
			"argocd.argoproj.io/compare-options": "IgnoreExtraneous",
		},
	}
}

// secretData is the content of a Secret.
type secretData = map[string][]byte

// readSecret returns empty data for a Secret that does not exist.
func (r *release) readSecret(ctx context.Context, name string) (secretData, error) {
	secret := corev1.Secret{Data: secretData{}}
	err := r.api.Get(ctx, kubeapi.CorePath(r.Namespace, "secrets", name), &secret)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("read the Secret %s: %w", name, err)
	}
	return secret.Data, nil
}

// updateSecret reads a Secret, calls change on its data, and stores and returns that data. A missing Secret has empty data.
func (r *release) updateSecret(ctx context.Context, name string, change func(secretData) error) (secretData, error) {
	data, err := r.readSecret(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := change(data); err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", name, err)
	}
	return data, r.write(ctx, "secrets", name, &corev1.Secret{ObjectMeta: r.metadata(name), Data: data})
}

// write creates an object, or merges it into the one that exists.
func (r *release) write(ctx context.Context, resource, name string, object any) error {
	err := r.api.Patch(ctx, kubeapi.CorePath(r.Namespace, resource, name), object)
	if apierrors.IsNotFound(err) {
		r.log.Info("creating", "resource", resource, "name", name)
		err = r.api.Create(ctx, kubeapi.CorePath(r.Namespace, resource), object)
	}
	if err != nil {
		return fmt.Errorf("write %s/%s: %w", resource, name, err)
	}
	return nil
}
