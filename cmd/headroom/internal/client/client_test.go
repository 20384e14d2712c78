package client

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// serve returns a client with a password, for a server behind a path.
func serve(t *testing.T, handler http.HandlerFunc) (*Client, *httptest.Server) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New("me:SECRET@"+server.Listener.Addr().String()+"/headroom/", Credentials{})
	if err != nil {
		t.Fatal(err)
	}
	return c, server
}

func TestNamesStayText(t *testing.T) {
	var asked []string
	c, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		asked = append(asked, r.URL.EscapedPath()+" "+r.URL.Query().Get("labelSelector")+" "+password)
		_, _ = io.WriteString(w, `{"name": "n", "fromANewerServer": 1}`)
	})
	node, err := c.GetNode(t.Context(), &headroomv1.GetNodeRequest{Name: "../a?b#c"})
	if err != nil || node.Name != "n" {
		t.Fatalf("got %v, %v", node, err)
	}
	if _, err := c.ListNodes(t.Context(), &headroomv1.ListNodesRequest{LabelSelector: "a=b&c in (d)"}); err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(asked, "\n"), "/headroom/v1/nodes/..%2Fa%3Fb%23c  SECRET\n/headroom/v1/nodes a=b&c in (d) SECRET"; got != want {
		t.Errorf("asked %q, want %q", got, want)
	}
}

func TestFailures(t *testing.T) {
	for name, c := range map[string]struct {
		status     int
		body, want string
		code       codes.Code
	}{
		"refusal":         {400, `{"code": 3, "message": "pods: none"}`, "pods: none", codes.InvalidArgument},
		"a proxy's error": {404, "<html>", "answered 404 Not Found", codes.Unknown},
		"another program": {200, "<html>", "is not Headroom's", codes.Unknown},
		"no server":       {0, "", "Start 'headroom serve'", codes.Unknown},
	} {
		client, server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		if c.status == 0 {
			server.Close()
		}
		_, err := client.Advise(t.Context(), &headroomv1.PlacementRequest{})
		if status.Code(err) != c.code || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v, want %v with %q", name, err, c.code, c.want)
		}
	}
}

func TestBadAddresses(t *testing.T) {
	for _, address := range []string{"", "ftp://h", "h:port", "http://", "u:SECRET@h:x", "u:1/SECRET@h", "u:1?SECRET@h", "u:1#SECRET@h"} {
		if _, err := New(address, Credentials{}); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: got %v", address, err)
		}
	}
}
