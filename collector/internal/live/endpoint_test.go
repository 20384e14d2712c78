package live

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestReadingsShareAConnection(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		// The parser stops at the end of the list, which is before the end of the body.
		fmt.Fprint(w, `{"items": []}`, strings.Repeat("\n", 1<<20))
	}))
	var connections atomic.Int64
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	kubelet, err := NewEndpoint(server.URL, Credentials{})
	if err != nil {
		t.Fatal(err)
	}
	services := &Services{Kubelet: kubelet}
	defer services.Close()
	for range 3 {
		if _, err := services.Pods(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if got := connections.Load(); got != 1 {
		t.Errorf("three readings made %d connections, want 1", got)
	}
}
