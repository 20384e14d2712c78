package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/backend/httpclient"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const maxAnswerBytes = 256 << 20

// client calls an aggregator's REST API.
type client struct {
	http  *http.Client
	base  string
	token string
}

// callError is a failed call to the aggregator. If there was no usable answer, its status is 502 Bad Gateway.
type callError struct {
	status  int
	message string
}

func (e *callError) Error() string { return e.message }

func noAnswer(format string, args ...any) error {
	return &callError{http.StatusBadGateway, fmt.Sprintf(format, args...)}
}

func newClient(ctx context.Context, settings backend.DataSourceInstanceSettings) (*client, error) {
	base, err := url.Parse(strings.TrimSpace(settings.URL))
	if err != nil || !isBaseURL(base) {
		return nil, errors.New("URL: give the aggregator's REST address, such as http://localhost:19411, without credentials or a query")
	}
	options, err := settings.HTTPClientOptions(ctx)
	if err != nil {
		return nil, fmt.Errorf("settings: %w", err)
	}
	httpClient, err := httpclient.New(options)
	if err != nil {
		return nil, fmt.Errorf("settings: %w", err)
	}
	// The API never redirects, and the token is for this address alone.
	httpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client{
		http:  httpClient,
		base:  strings.TrimRight(base.String(), "/"),
		token: strings.TrimSpace(settings.DecryptedSecureJSONData["token"]),
	}, nil
}

// isBaseURL reports whether u is an HTTP address without credentials, to which the API's routes can be appended.
func isBaseURL(u *url.URL) bool {
	if u.Scheme != "http" && u.Scheme != "https" {
		return false
	}
	if u.RawQuery != "" || u.Fragment != "" {
		return false
	}
	return u.Host != "" && u.User == nil
}

func (c *client) get(ctx context.Context, path string, params url.Values, into proto.Message) error {
	return c.call(ctx, http.MethodGet, path, params, nil, into)
}

func (c *client) call(ctx context.Context, method, path string, params url.Values, body []byte, into proto.Message) error {
	reply, err := c.send(ctx, method, path, params, body)
	if err != nil {
		return err
	}
	// A newer aggregator may have more fields.
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(reply, into); err != nil {
		return noAnswer("%s does not answer as Headroom does: %v", c.base, err)
	}
	return nil
}

func (c *client) send(ctx context.Context, method, path string, params url.Values, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = params.Encode()
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, noAnswer("cannot reach Headroom: %v", err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
		return nil, noAnswer("Headroom's answer broke off: %v", err)
	case len(reply) > maxAnswerBytes:
		return nil, noAnswer("Headroom's answer is past the limit of %d MiB", maxAnswerBytes>>20)
	case response.StatusCode != http.StatusOK:
		return nil, refusal(response, reply)
	}
	return reply, nil
}

func refusal(response *http.Response, reply []byte) error {
	var status struct{ Message string }
	if json.Unmarshal(reply, &status) != nil || status.Message == "" {
		status.Message = fmt.Sprintf("%s: %.300s", response.Status, bytes.ToValidUTF8(bytes.TrimSpace(reply), nil))
	}
	code := response.StatusCode
	switch {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		status.Message += " (the data source needs a token with the role reader)"
	case code < http.StatusBadRequest:
		return noAnswer("%s (is the URL the aggregator's own?)", status.Message)
	}
	return &callError{response.StatusCode, status.Message}
}
