package live

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"k8s.io/utils/ptr"
)

const maxBodyBytes = 128 << 20

// Credentials are how to trust a server and be known to it. Each is optional.
type Credentials struct {
	TokenFile, CAFile string
	SkipVerify        bool
}

// Endpoint is the kubelet's or the API server's HTTP API.
type Endpoint struct {
	base      string
	tokenFile string
	client    *http.Client
}

// bareIPv6 matches a URL with an IPv6 address and a port, but no brackets. A pod's manifest cannot add the brackets for
// only one family of addresses.
var bareIPv6 = regexp.MustCompile(`^(https?://)((?:[[:xdigit:]]*:){2,}[[:xdigit:]]*)(:\d+)$`)

// NewEndpoint checks the address and the credentials. It returns nil for no address.
func NewEndpoint(address string, credentials Credentials) (*Endpoint, error) {
	if address == "" {
		return nil, nil
	}
	// No error repeats the address, which could hold a password.
	base, err := url.Parse(bareIPv6.ReplaceAllString(address, "$1[$2]$3"))
	if err != nil || !isBaseURL(base) {
		return nil, errors.New("not of the form https://HOST:PORT")
	}
	if base.User != nil {
		return nil, errors.New("it must hold no user or password; give a token file")
	}
	endpoint := &Endpoint{base: strings.TrimRight(base.String(), "/"), tokenFile: credentials.TokenFile}
	if _, err := endpoint.token(); err != nil {
		return nil, err
	}
	isLoopback := base.Hostname() == "localhost" || net.ParseIP(base.Hostname()).IsLoopback()
	if base.Scheme == "http" && !isLoopback {
		endpoint.tokenFile = "" // The token would cross the network in the clear.
	}
	trust := &tls.Config{InsecureSkipVerify: credentials.SkipVerify}
	if credentials.CAFile != "" {
		authorities, err := os.ReadFile(credentials.CAFile)
		if err != nil {
			return nil, fmt.Errorf("CA file: %w", err)
		}
		trust.RootCAs = x509.NewCertPool()
		if !trust.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("CA file %s holds no PEM certificate", credentials.CAFile)
		}
	}
	endpoint.client = &http.Client{
		Transport:     &http.Transport{TLSClientConfig: trust, IdleConnTimeout: 80 * time.Second, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return endpoint, nil
}

func isBaseURL(address *url.URL) bool {
	isHTTP := address.Scheme == "https" || address.Scheme == "http"
	endsWithPath := address.RawQuery == "" && address.Fragment == ""
	return isHTTP && address.Host != "" && endsWithPath
}

// token reads the file each time, because Kubernetes rotates it.
func (e *Endpoint) token() (string, error) {
	if e.tokenFile == "" {
		return "", nil
	}
	token, err := os.ReadFile(e.tokenFile)
	if err != nil {
		return "", fmt.Errorf("token file: %w", err)
	}
	return strings.TrimSpace(string(token)), nil
}

// Metrics returns the endpoint's metrics, in Prometheus's text format.
func (e *Endpoint) Metrics(ctx context.Context) ([]byte, error) {
	text, err := get(ctx, e, "/metrics", whole(func(data []byte) (*[]byte, error) { return &data, nil }))
	return ptr.Deref(text, nil), err
}

func get[T any](ctx context.Context, e *Endpoint, route string, parse func(io.Reader) (*T, error)) (*T, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.base+route, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json, text/plain")
	token, err := e.token()
	if err != nil {
		return nil, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := e.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("GET %s: %s (is there a token, and does its role allow this?)", request.URL, response.Status)
	default:
		return nil, fmt.Errorf("GET %s: %s", request.URL, response.Status)
	}
	body := http.MaxBytesReader(nil, response.Body, maxBodyBytes)
	parsed, err := parse(body)
	if err != nil {
		return nil, fmt.Errorf("GET %s: %w", request.URL, err)
	}
	// The connection is used again only if its body was read to the end. An error here costs only the connection.
	_, _ = io.Copy(io.Discard, body)
	return parsed, nil
}
