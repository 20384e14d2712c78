// Package kubeapi is a small client of the Kubernetes API, for the commands that install or find Headroom in a cluster.
// client-go's typed clients would link the types of every Kubernetes API into the program.
package kubeapi

import (
	"context"
	"encoding/json"
	"path"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

const requestTimeout = 30 * time.Second

// Client sends and receives objects as JSON. Its errors are those of package apierrors.
type Client struct{ rest rest.Interface }

// New returns a client of the API server in a configuration. It sends nothing yet.
func New(config *rest.Config) (*Client, error) {
	config = dynamic.ConfigFor(config)
	config.Timeout = requestTimeout
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	client, err := rest.UnversionedRESTClientFor(config)
	return &Client{rest: client}, err
}

// CorePath returns the path of a resource of the core API in a namespace. The parts are the resource, and then
// optionally an object's name and a subresource.
func CorePath(namespace string, parts ...string) string {
	return path.Join("/api/v1/namespaces", namespace, path.Join(parts...))
}

// Get reads one object or a whole list.
func (c *Client) Get(ctx context.Context, path string, into any) error {
	return do(ctx, c.rest.Get().AbsPath(path), into)
}

// List reads the objects that match a label selector.
func (c *Client) List(ctx context.Context, path, selector string, into any) error {
	return do(ctx, c.rest.Get().AbsPath(path).Param("labelSelector", selector), into)
}

// Create sends a new object, and replaces it with the API server's answer.
func (c *Client) Create(ctx context.Context, path string, object any) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return do(ctx, c.rest.Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body(body), object)
}

// Patch merges the fields of patch into an object.
func (c *Client) Patch(ctx context.Context, path string, patch any) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return c.rest.Patch(types.MergePatchType).AbsPath(path).Body(body).Do(ctx).Error()
}

func do(ctx context.Context, request *rest.Request, into any) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw() // Error has returned the same error.
	return json.Unmarshal(body, into)
}
