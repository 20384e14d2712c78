package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ListClasses returns every class's availability.
func (c *Client) ListClasses(ctx context.Context, request *headroomv1.ListClassesRequest) (*headroomv1.ListClassesResponse, error) {
	list := &headroomv1.ListClassesResponse{}
	return list, c.get(ctx, "/v1/classes", request, list)
}

// GetClass returns one class's availability, also by node.
func (c *Client) GetClass(ctx context.Context, request *headroomv1.GetClassRequest) (*headroomv1.Class, error) {
	class := &headroomv1.Class{}
	// The route takes the slash in a name such as nvidia.com/gpu unescaped.
	name := strings.ReplaceAll(url.PathEscape(request.GetName()), "%2F", "/")
	return class, c.get(ctx, "/v1/classes/"+name, request, class, "name")
}

// ExportDeviceClass returns a class as a DeviceClass.
func (c *Client) ExportDeviceClass(ctx context.Context, request *headroomv1.ExportDeviceClassRequest) (*headroomv1.ExportDeviceClassResponse, error) {
	exported := &headroomv1.ExportDeviceClassResponse{}
	return exported, c.call(ctx, http.MethodGet, "/v1/deviceclasses/"+url.PathEscape(request.GetName()), nil, exported)
}

// Apply creates or replaces the objects of a file.
func (c *Client) Apply(ctx context.Context, request *headroomv1.ApplyRequest) (*headroomv1.ApplyResponse, error) {
	response := &headroomv1.ApplyResponse{}
	// The API server's proxy refuses a parameter named dryRun.
	query := url.Values{"dry_run": {strconv.FormatBool(request.GetDryRun())}, "fileName": {request.GetFileName()}}
	return response, c.call(ctx, http.MethodPost, "/v1/objects?"+query.Encode(), request.GetManifest(), response)
}

// ListObjects returns the current objects.
func (c *Client) ListObjects(ctx context.Context, request *headroomv1.ListObjectsRequest) (*headroomv1.ListObjectsResponse, error) {
	list := &headroomv1.ListObjectsResponse{}
	return list, c.call(ctx, http.MethodGet, "/v1/objects?kind="+url.QueryEscape(request.GetKind()), nil, list)
}

func objectRoute(kind, name string) string {
	return "/v1/objects/" + url.PathEscape(kind) + "/" + url.PathEscape(name)
}

// GetObject returns one revision of an object.
func (c *Client) GetObject(ctx context.Context, request *headroomv1.GetObjectRequest) (*headroomv1.Object, error) {
	object := &headroomv1.Object{}
	route := objectRoute(request.GetKind(), request.GetName()) + "?revision=" + strconv.FormatInt(request.GetRevision(), 10)
	return object, c.call(ctx, http.MethodGet, route, nil, object)
}

// ListRevisions returns an object's history.
func (c *Client) ListRevisions(ctx context.Context, request *headroomv1.ListRevisionsRequest) (*headroomv1.ListRevisionsResponse, error) {
	list := &headroomv1.ListRevisionsResponse{}
	return list, c.call(ctx, http.MethodGet, objectRoute(request.GetKind(), request.GetName())+"/revisions", nil, list)
}

// DeleteObject deletes an object, and keeps its revisions.
func (c *Client) DeleteObject(ctx context.Context, request *headroomv1.DeleteObjectRequest) (*headroomv1.Object, error) {
	object := &headroomv1.Object{}
	return object, c.call(ctx, http.MethodDelete, objectRoute(request.GetKind(), request.GetName()), nil, object)
}
