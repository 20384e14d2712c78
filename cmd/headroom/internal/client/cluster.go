package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/headroom/headroom/cmd/headroom/internal/kubeapi"
)

// This file reaches the aggregator that the chart has installed in a cluster, through the API server's proxy for Services.

const (
	aggregatorSelector = "app.kubernetes.io/name=headroom,app.kubernetes.io/component=aggregator"
	// usualNamespace is searched when the caller may not list the Services of all namespaces.
	usualNamespace = "headroom"
	// The API server removes the header Authorization from a request that it passes on.
	proxiedTokenHeader = "Headroom-Authorization"
)

// roles has the roles in descending order of rights. The chart has a service account for each.
var roles = []string{"admin", "scheduler", "reader"}

// ErrNotInstalled means that the caller can see no aggregator in the cluster.
var ErrNotInstalled = errors.New("found no Headroom aggregator in the cluster")

// ForCluster returns a client of a cluster's aggregator. It signs in with the highest role for whose service account RBAC
// lets the caller request a token. If namespace is empty, it looks in all namespaces.
func ForCluster(ctx context.Context, config *rest.Config, namespace string) (*Client, error) {
	api, err := kubeapi.New(config)
	if err != nil {
		return nil, err
	}
	service, err := findService(ctx, api, namespace)
	if err != nil {
		return nil, err
	}
	token, err := requestToken(ctx, api, service)
	if err != nil {
		return nil, err
	}

	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	apiServer, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{
		base:        apiServer.JoinPath(kubeapi.CorePath(service.Namespace, "services", "https:"+service.Name+":https", "proxy")),
		token:       token,
		tokenHeader: proxiedTokenHeader,
		http:        http.Client{Timeout: requestTimeout, Transport: transport},
	}, nil
}

func findService(ctx context.Context, api *kubeapi.Client, namespace string) (*corev1.Service, error) {
	path := "/api/v1/services"
	if namespace != "" {
		path = kubeapi.CorePath(namespace, "services")
	}
	var found corev1.ServiceList
	err := api.List(ctx, path, aggregatorSelector, &found)
	switch {
	case apierrors.IsForbidden(err) && namespace == "":
		return findService(ctx, api, usualNamespace)
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w, since you may not list the Services in namespace %s", ErrNotInstalled, namespace)
	case err != nil:
		return nil, fmt.Errorf("look for the aggregator's Service: %w", err)
	case len(found.Items) == 0:
		return nil, ErrNotInstalled
	case len(found.Items) > 1:
		first, second := found.Items[0], found.Items[1]
		return nil, fmt.Errorf("both %s/%s and %s/%s are aggregators; choose one with --headroom-namespace",
			first.Namespace, first.Name, second.Namespace, second.Name)
	}
	return &found.Items[0], nil
}

func requestToken(ctx context.Context, api *kubeapi.Client, service *corev1.Service) (string, error) {
	const shortestLifeSeconds = 600
	for _, role := range roles {
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
			Audiences:         []string{"headroom"},
			ExpirationSeconds: new(int64(shortestLifeSeconds)),
		}}
		err := api.Create(ctx, kubeapi.CorePath(service.Namespace, "serviceaccounts", service.Name+"-as-"+role, "token"), request)
		if !apierrors.IsForbidden(err) {
			return request.Status.Token, err
		}
	}
	return "", fmt.Errorf("RBAC gives you no role in Headroom; an administrator can run:\n"+
		"  kubectl -n %s create rolebinding NAME --role %s-as-reader --user YOU", service.Namespace, service.Name)
}
