// Package client calls an aggregator's REST API. Its refusals come back as the
// gRPC status errors that the same calls give in-process.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// patience outlasts the server's own search budgets.
	patience       = 5 * time.Minute
	maxAnswerBytes = 1 << 30
	binaryType     = "application/x-protobuf"
)

// Client asks one server.
type Client struct {
	base  *url.URL
	http  http.Client
	token string
}

// Credentials may be empty.
type Credentials struct {
	Token string
	// TLS also makes an address without a scheme one of https.
	TLS *tls.Config
}

// New takes HOST:PORT or an http(s) URL, which may have a path and a password.
func New(address string, signIn Credentials) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = map[bool]string{false: "http://", true: "https://"}[signIn.TLS != nil] + address
	}
	base, err := url.Parse(strings.TrimRight(address, "/"))
	// Neither the address nor the parser's error is quoted: they may hold a password.
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") ||
		base.RawQuery != "" || base.Fragment != "" || strings.Contains(base.Path, "@") {
		return nil, errors.New("want HOST:PORT or a URL such as https://headroom.example.com")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = signIn.TLS
	return &Client{base: base, token: signIn.Token, http: http.Client{Timeout: patience, Transport: transport}}, nil
}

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

// Advise says where the pods would start.
func (c *Client) Advise(ctx context.Context, request *headroomv1.PlacementRequest) (*headroomv1.Advice, error) {
	advice := &headroomv1.Advice{}
	return advice, c.post(ctx, "/v1/advice", request, advice)
}

// CountFits says how many more of each pod would be admitted.
func (c *Client) CountFits(ctx context.Context, request *headroomv1.PlacementRequest) (*headroomv1.Fits, error) {
	fits := &headroomv1.Fits{}
	return fits, c.post(ctx, "/v1/fits", request, fits)
}

func (c *Client) post(ctx context.Context, route string, request, answer proto.Message) error {
	body, err := protojson.Marshal(request)
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "encode the request: %v", err)
	}
	return c.call(ctx, http.MethodPost, route, body, answer)
}

func (c *Client) call(ctx context.Context, method, route string, body []byte, answer proto.Message) error {
	request, err := http.NewRequestWithContext(ctx, method, c.base.String()+route, bytes.NewReader(body))
	if err != nil {
		return c.unreachable(err)
	}
	request.Header.Set("Accept", binaryType)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return fmt.Errorf("read the answer of %s: %w", c.base.Redacted(), err)
	}
	if response.StatusCode != http.StatusOK {
		return c.refusal(response.Status, text)
	}
	// A newer server may know more fields.
	decode := protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal
	if response.Header.Get("Content-Type") == binaryType {
		decode = proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal
	}
	if decode(text, answer) != nil {
		return fmt.Errorf("the answer of %s is not Headroom's; is --server the aggregator's REST address?", c.base.Redacted())
	}
	return nil
}

func (c *Client) unreachable(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%s: %w; --ca-file names the authority to trust", c.base.Redacted(), err)
	}
	return fmt.Errorf("no answer from %s: %w\nStart 'headroom serve', give its REST address with --server, or read files with --from",
		c.base.Redacted(), err)
}

func (c *Client) refusal(httpStatus string, body []byte) error {
	var refusal struct {
		Code    codes.Code
		Message string
	}
	if json.Unmarshal(body, &refusal) != nil || refusal.Code == codes.OK || refusal.Message == "" {
		if bytes.Contains(body, []byte("HTTPS server")) {
			return fmt.Errorf("%s serves TLS; begin --server with https://", c.base.Redacted())
		}
		return fmt.Errorf("%s answered %s; is --server the aggregator's REST address?", c.base.Redacted(), httpStatus)
	}
	return status.Error(refusal.Code, refusal.Message)
}
