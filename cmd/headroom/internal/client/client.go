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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// requestTimeout is longer than any of the server's own time limits for a search.
	requestTimeout = 5 * time.Minute
	maxAnswerBytes = 1 << 30
	binaryType     = "application/x-protobuf"
)

// Client calls the REST API of one aggregator.
type Client struct {
	base        *url.URL
	http        http.Client
	token       string
	tokenHeader string
}

// Credentials identify the caller to the server. They are empty for a server without authentication.
type Credentials struct {
	Token string
	// If TLS is set, an address without a scheme uses https.
	TLS *tls.Config
}

// New returns a client for an address. The address is HOST:PORT, or an http(s) URL that may have a path and a password.
func New(address string, credentials Credentials) (*Client, error) {
	if !strings.Contains(address, "://") {
		scheme := "http://"
		if credentials.TLS != nil {
			scheme = "https://"
		}
		address = scheme + address
	}
	base, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || !isBaseURL(base) {
		// The message quotes neither the address nor the parser's error, since they may contain a password.
		return nil, errors.New("want HOST:PORT or a URL such as https://headroom.example.com")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = credentials.TLS
	return &Client{
		base:        base,
		token:       credentials.Token,
		tokenHeader: "Authorization",
		http:        http.Client{Timeout: requestTimeout, Transport: transport},
	}, nil
}

// isBaseURL reports whether the API's routes can be appended to u.
func isBaseURL(u *url.URL) bool {
	if u.Scheme != "http" && u.Scheme != "https" {
		return false
	}
	if u.RawQuery != "" || u.Fragment != "" {
		return false
	}
	// An @ in the path is the sign of a password with an unescaped slash.
	return u.Host != "" && !strings.Contains(u.Path, "@")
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
		request.Header.Set(c.tokenHeader, "Bearer "+c.token)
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
		return fmt.Errorf("%s: %w; --ca-file names the CA to trust", c.base.Redacted(), err)
	}
	return fmt.Errorf("no answer from %s: %w\nStart 'headroom serve', give its REST address with --server, or read files with --from",
		c.base.Redacted(), err)
}

func (c *Client) refusal(httpStatus string, body []byte) error {
	var refusal struct {
		Code    codes.Code
		Message string
	}
	err := json.Unmarshal(body, &refusal)
	isFromHeadroom := err == nil && refusal.Code != codes.OK && refusal.Message != ""
	if isFromHeadroom {
		return status.Error(refusal.Code, refusal.Message)
	}
	var fromAPIServer metav1.Status
	if json.Unmarshal(body, &fromAPIServer) == nil && fromAPIServer.Kind == "Status" {
		return fmt.Errorf("the API server cannot pass the question on to the aggregator: %s", fromAPIServer.Message)
	}
	if bytes.Contains(body, []byte("HTTPS server")) {
		return fmt.Errorf("%s serves TLS; begin --server with https://", c.base.Redacted())
	}
	return fmt.Errorf("%s answered %s; is --server the aggregator's REST address?", c.base.Redacted(), httpStatus)
}
