//go:build bench

package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/headroom/headroom/aggregator"
)

// serve returns the REST address of a fleet, which is served until the test ends.
func serve(t *testing.T, fleet *aggregator.Aggregator, config aggregator.ServeConfig) string {
	ctx, stop := context.WithCancel(t.Context())
	ready, ended := make(chan string, 1), make(chan error, 1)
	config.DataDir, config.HTTPAddress, config.GRPCAddress = t.TempDir(), "127.0.0.1:0", "127.0.0.1:0"
	config.Ready = func(address, _ string) { ready <- address }
	go func() { ended <- fleet.Serve(ctx, config) }()
	select {
	case err := <-ended:
		t.Fatal(err)
	case address := <-ready:
		t.Cleanup(func() {
			stop()
			check(t, <-ended)
		})
		return address
	}
	stop()
	return ""
}

// TestFilter times whole calls over loopback, which is more than the server's time.
func TestFilter(t *testing.T) {
	const calls, target = 1001, 10 * time.Millisecond
	f := newGangFleet(t, 5000/nodesPerSpine, func(random *rand.Rand) int { return 1 + random.IntN(22) })
	url := "http://" + serve(t, f.headroom, aggregator.ServeConfig{Extender: aggregator.ExtenderConfig{Enforce: true}}) + "/v1/extender/filter"
	var names []string
	for _, h := range f.hosts {
		names = append(names, h.name)
	}
	for _, newShapes := range []bool{false, true} {
		t.Run(map[bool]string{false: "seen", true: "new"}[newShapes], func(t *testing.T) {
			var took timings
			for i := range warmUpQueries + calls {
				query, want := f.nextQuery(newShapes), 0
				for _, c := range query.changes {
					check(t, f.headroom.ReplaceSnapshot(c.host.snapshot()))
				}
				for _, h := range f.hosts {
					want += min(1, h.room(memberCPUs, memberGPUs))
				}
				call := fmt.Appendf(nil, `{"Pod": {"metadata": {"name": "p%d"}, "spec": {"containers": [{"name": "app", "resources": {"limits": %s}}]}}, "NodeNames": %s}`,
					i, encode(t, query.limits), encode(t, names))
				var reply []byte
				took = append(took, measure(1, func() {
					response, err := http.Post(url, "application/json", bytes.NewReader(call))
					check(t, err)
					defer response.Body.Close()
					reply, err = io.ReadAll(response.Body)
					check(t, err)
				})...)
				var result extenderv1.ExtenderFilterResult
				if check(t, json.Unmarshal(reply, &result)); len(*result.NodeNames) != want {
					t.Fatalf("%d nodes pass, and %d have room", len(*result.NodeNames), want)
				}
			}
			took = took[warmUpQueries:]
			t.Logf("%d names: median %v, p99 %v, for a target of under %v", len(names), took.median(), took.quantile(0.99), target)
			if took.quantile(0.99) >= target {
				t.Error("the target is missed")
			}
		})
	}
}
