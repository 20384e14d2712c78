package aggregator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
)

type exchange struct {
	call, body string
	status     int
	want       string
}

// mismatch is empty if the server answers as expected. JSON's spacing is left out.
func (s *server) mismatch(c exchange) string {
	method, route, _ := strings.Cut(c.call, " ")
	got, text := s.call(method, route, c.body)
	text = strings.ReplaceAll(text, `, "`, `,"`)
	if got == c.status && strings.Contains(text, c.want) {
		return ""
	}
	return fmt.Sprintf("%s: got %d %.900s\nwant %d with %s", c.call, got, text, c.status, c.want)
}

func (s *server) expect(exchanges ...exchange) {
	s.t.Helper()
	for _, c := range exchanges {
		if mismatch := s.mismatch(c); mismatch != "" {
			s.t.Error(mismatch)
		}
	}
}

func (s *server) await(c exchange) {
	s.t.Helper()
	for start := time.Now(); s.mismatch(c) != ""; time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			s.t.Fatal(s.mismatch(c))
		}
	}
}

func withSamples() *aggregator.Aggregator {
	a := quiet()
	a.AddSamples()
	return a
}

func TestEditsMakeRevisionsThatOutliveTheClassAndARestart(t *testing.T) {
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	s := serve(t, withSamples(), config)
	one := placing(asking("big: 1"))
	s.expect(
		exchange{"POST /v1/objects?dryRun=true", above("big", "40G"), 200, `"id":"gpu7","attributes":{"memory":"80Gi"}`},
		exchange{"POST /v1/advice/manifest", one, 400, "no class or resource is named"},
		exchange{"POST /v1/objects", above("big", "40G"), 200, `"outcome":"APPLY_OUTCOME_CREATED","deviceCount":16,"nodeCount":2`},
		exchange{"POST /v1/objects", "# a comment\n" + above("big", "'40G'"), 200, "APPLY_OUTCOME_UNCHANGED"},
		exchange{"POST /v1/advice/manifest", one, 200, `"class":{"kind":"ResourceClass","name":"big","revision":"1"}`},
		exchange{"POST /v1/advice/manifest", placing(asking("bug: 1")), 400, `did you mean \"big\"`},
		exchange{"GET /v1/classes/nvidia.com/gpu", "", 200, `"total":16,"exclusive":6`},
		exchange{"GET /v1/classes?companion.cpu=lots", "", 400, "companion.cpu"},
		exchange{"GET /metrics", "", 200, `headroom_class_devices{class="big",kind="ResourceClass",state="free"} 10`},
		exchange{"GET /metrics", "", 200, `headroom_class_namespace_devices{class="big",kind="ResourceClass",namespace="ml",state="exclusive"} 6`},
		exchange{"GET /v1/deviceclasses/big", "", 200, "16 of the class's devices are no DRA driver's"},
		exchange{"POST /v1/objects", above("big", "100G"), 200, "matches no device"},
		exchange{"POST /v1/advice/manifest", one, 200, "VERDICT_NO_FIT"},
		exchange{"POST /v1/objects", object("headroom.dev/v1", "ResourcePool", "site", "spec: {resources: [{name: vlan, ranges: [10-19]}]}"), 200, "CREATED"},
	)
	s.stop()
	s = serve(t, withSamples(), config)
	s.expect(
		exchange{"GET /v1/classes/big", "", 200, `"revision":"2"`},
		exchange{"GET /v1/classes/vlan", "", 200, `"total":10`},
		exchange{"DELETE /v1/objects/resourceclass/big", "", 200, `"revision":"3"`},
		exchange{"DELETE /v1/objects/resourceclass/big", "", 404, "no ResourceClass big"},
		exchange{"GET /v1/classes/big", "", 404, "no class"},
		exchange{"GET /v1/objects/ResourceClass/big?revision=1", "", 200, `"40G"`},
		exchange{"GET /v1/objects/ResourceClass/big?revision=4", "", 404, "revisions 1 to 3"},
		exchange{"GET /v1/objects/ResourceClass/%00/revisions", "", 404, "there is no"},
		exchange{"GET /v1/objects/Pod/big", "", 400, "not one of"},
		exchange{"POST /v1/objects", above("big", "40G"), 200, `"revision":"4"`},
	)
}

func TestBadFileAppliesNothing(t *testing.T) {
	s := serve(t, withSamples(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	bad := above("bad", "1G")
	var many strings.Builder
	for i := range 1000 {
		many.WriteString(above(fmt.Sprint("c", i), "1G"))
	}
	for second, want := range map[string]string{
		strings.Replace(bad, "Gt", "Above", 1):          "f.yaml: document 2 (ResourceClass bad): spec.resourceSelector[0].matchExpressions[0].operator",
		strings.Replace(bad, "1G", "", 1):               "matchExpressions[0].values: missing",
		strings.Replace(bad, "1G", "1GB", 1):            "matchExpressions[0].values[0]",
		strings.Replace(bad, "resourceS", "labelS", 1):  "spec.labelSelector: unknown field",
		above("memory", "1G"):                           "one of Kubernetes's own",
		above("Big", "1G"):                              "metadata.name",
		above("good", "2G"):                             "has this name too",
		nodeObject("a"):                                 "cannot be applied",
		many.String():                                   "past the limit of 1000",
		dra("DeviceClass", "d", "spec: {selector: []}"): "spec.selector: unknown field",
		dra("DeviceClass", "d", "spec: {selectors: [{cel: {expression: 'device.'}}]}"):         "spec.selectors[0].cel.expression: compilation failed",
		object("headroom.dev/v1", "ResourcePool", "p", "spec: {resources: [{name: a, x: 1}]}"): `(ResourcePool p): spec: resources[0]: unknown field \"x\"`,
	} {
		s.expect(exchange{"POST /v1/objects?fileName=f.yaml", above("good", "1G") + second, 400, want})
	}
	s.expect(
		exchange{"GET /v1/objects", "", 200, `{"objects":[]}`},
		exchange{"POST /v1/objects", strings.Replace(bad, "key: memory", "key: memroy", 1), 200, `no device has the key \"memroy\"; the nearest is \"memory\"`},
	)
}

func TestRacingEditsEachGetARevision(t *testing.T) {
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	servers := []*server{serve(t, quiet(), config), serve(t, quiet(), config)}
	var edits sync.WaitGroup
	for i := range 12 {
		edits.Go(func() {
			servers[i%2].expect(exchange{"POST /v1/objects", above("big", fmt.Sprint(i, "G")), 200, "APPLY_OUTCOME_C"})
		})
	}
	edits.Wait()
	servers[0].expect(exchange{"GET /v1/objects/ResourceClass/big?revision=13", "", 404, "revisions 1 to 12"})
}

func TestConfigFolderIsKeptApplied(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("a.yaml", above("a", "1G"))
	write("b.yaml", above("b", "1G")+above("dropped", "1G"))
	write("README.md", "Not a manifest.")
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t), ConfigDir: dir})
	s.expect(
		exchange{"GET /v1/objects/ResourceClass/a", "", 200, `"source":"folder:a.yaml"`},
		exchange{"POST /v1/objects", above("a", "2G"), 400, "comes from a.yaml in the config folder"},
		exchange{"DELETE /v1/objects/ResourceClass/a", "", 400, "change it there"},
		exchange{"POST /v1/objects", above("by-hand", "2G"), 200, "CREATED"},
	)
	write("a.yaml", above("new", "1G")+above("a", "lots"))
	write("b.yaml", above("b", "2G"))
	s.await(exchange{"GET /v1/objects/ResourceClass/b", "", 200, `"revision":"2"`})
	s.expect(
		exchange{"GET /v1/objects/ResourceClass/dropped", "", 200, ""},
		exchange{"GET /v1/objects/ResourceClass/a", "", 200, `"revision":"1"`},
		exchange{"GET /v1/objects/ResourceClass/new", "", 404, ""},
		exchange{"GET /v1/objects/ResourceClass/by-hand", "", 200, ""},
		exchange{"GET /metrics", "", 200, "headroom_config_broken_files 1"},
	)
}
