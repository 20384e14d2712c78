package client

import (
	"context"
	"net/http"
	"net/url"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ListNodes returns one page of nodes.
func (c *Client) ListNodes(ctx context.Context, request *headroomv1.ListNodesRequest) (*headroomv1.ListNodesResponse, error) {
	page := &headroomv1.ListNodesResponse{}
	return page, c.get(ctx, "/v1/nodes", request, page)
}

// GetNode returns all that is known of one node.
func (c *Client) GetNode(ctx context.Context, request *headroomv1.GetNodeRequest) (*headroomv1.Node, error) {
	node := &headroomv1.Node{}
	return node, c.get(ctx, "/v1/nodes/"+url.PathEscape(request.GetName()), request, node, "name")
}

// DeleteNode takes a node out of the fleet.
func (c *Client) DeleteNode(ctx context.Context, request *headroomv1.DeleteNodeRequest) (*headroomv1.DeleteNodeResponse, error) {
	deleted := &headroomv1.DeleteNodeResponse{}
	return deleted, c.call(ctx, http.MethodDelete, "/v1/nodes/"+url.PathEscape(request.GetName()), nil, deleted)
}
