package aggregator_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/internal/declared"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func (s *server) reportNode(sequence int64, snapshot *headroomv1.NodeSnapshot) {
	s.t.Helper()
	if _, err := s.report(&headroomv1.ReportRequest{Node: snapshot.Name, Position: &headroomv1.Position{Epoch: 1, Sequence: sequence}, Snapshot: snapshot}); err != nil {
		s.t.Fatal(err)
	}
}

func holding(query string) string { return "POST /v1/holds/manifest?owner=me&" + query }

const (
	advising = "POST /v1/advice/manifest"
	active   = `"state":"HOLD_STATE_ACTIVE"`
	noFit    = `"verdict":"VERDICT_NO_FIT"`
	fits     = `"verdict":"VERDICT_FITS"`
)

// race has 64 clients each ask for one hold, through two aggregators, and returns how many got one.
func race(t *testing.T, fleet func() *aggregator.Aggregator, request string) int64 {
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	servers := []*server{serve(t, fleet(), config), serve(t, fleet(), config)}
	var held atomic.Int64
	var clients sync.WaitGroup
	start := make(chan struct{})
	for i := range 64 {
		clients.Go(func() {
			<-start
			response, err := headroomv1.NewHoldServiceClient(servers[i%2].conn).CreateManifestHold(t.Context(),
				&headroomv1.CreateManifestHoldRequest{Manifest: []byte(request), Owner: fmt.Sprint("client", i)})
			if response.GetHold() != nil {
				held.Add(1)
			} else if response.GetAdvice().GetVerdict() != headroomv1.Verdict_VERDICT_NO_FIT {
				t.Errorf("client %d: %v, %v", i, response, err)
			}
		})
	}
	close(start)
	clients.Wait()
	if _, text := servers[0].call("GET", "/v1/holds", ""); int64(strings.Count(text, active)) != held.Load() {
		t.Errorf("%d were granted, and the list is %s", held.Load(), text)
	}
	return held.Load()
}

func TestRacingClientsGetExactlyTheRoomThereIs(t *testing.T) {
	nodes := func() (all []*headroomv1.NodeSnapshot) {
		for i := range 5 {
			all = append(all, machine(fmt.Sprint("n", i)))
		}
		return all
	}
	licences := object("headroom.dev/v1", "ResourcePool", "site", "spec: {resources: [{name: licence, scalar: 10}]}")
	for name, c := range map[string]struct{ objects, request string }{
		"NUMA nodes":          {"", asks(9)},
		"a cluster-wide pool": {licences, placing(asking("cpu: 100m, licence: 1"))},
		"gangs":               {"", object("headroom.dev/v1", "PlacementRequest", "r", "spec: {gangs: [{workers: "+times(2, asking("cpu: 2, memory: 1Gi, nvidia.com/gpu: 1"))+"}]}")},
	} {
		t.Run(name, func(t *testing.T) {
			if held := race(t, func() *aggregator.Aggregator { return fleetWith(t, c.objects, nodes()...) }, c.request); held != 10 {
				t.Errorf("%d holds for 10 slots", held)
			}
		})
	}
}

func TestHoldLastsThroughARestartUntilItIsReleased(t *testing.T) {
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	s := serve(t, quiet(), config)
	both := placing(times(2, asking("cpu: 9, memory: 1Gi, nvidia.com/gpu: 1")))
	s.reportNode(1, machine("n"))
	s.expect([]exchange{
		{holding("id=big"), placing(times(3, asking("cpu: 9, memory: 1Gi"))), 200, noFit},
		{"GET /v1/holds", "", 200, `"holds":[]`},
		{holding("id=a&idempotencyKey=k"), both, 200, active},
		{holding("id=a&idempotencyKey=k"), both, 200, active},
		{holding("id=a&idempotencyKey=k"), asks(1), 409, "was given with another request"},
		{holding("id=a"), asks(1), 409, "is active already"},
		{"GET /v1/classes/nvidia.com/gpu", "", 200, `"held":2`},
	}...)
	s.stop()

	s = serve(t, quiet(), config)
	s.expect([]exchange{
		{advising, asks(9), 200, noFit},
		{advising, strings.Replace(asks(9), "{containers", "{hold: a, containers", 1), 200, fits},
		{"GET /v1/nodes", "", 200, `"heldPods":2`},
		{"GET /v1/holds?node=n&owner=me", "", 200, `"pods":2,"waiting":2`},
		{"GET /v1/holds?owner=other", "", 200, `"holds":[]`},
		{"GET /v1/holds/a", "", 200, `"placements"`},
		{"POST /v1/holds/a/renew", `{"ttl": "3600s"}`, 200, `"ttl":"3600s"`},
		{"POST /v1/holds/a/renew", "", 200, `"ttl":"3600s"`},
		{"DELETE /v1/holds/a", "", 200, "HOLD_STATE_RELEASED"},
		{"DELETE /v1/holds/a", "", 200, "HOLD_STATE_RELEASED"},
		{"POST /v1/holds/a/renew", "", 400, "has been released"},
		{holding("id=a&idempotencyKey=k"), both, 200, "HOLD_STATE_RELEASED"},
		{advising, asks(9), 200, fits},
		{holding("id=a"), asks(1), 200, active},
	}...)
}

func TestHoldEndsByTimeOrWithItsPods(t *testing.T) {
	url := pgtest.URL(t)
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: url})
	s.reportNode(1, machine("n"))
	s.expect(exchange{holding("id=late"), asks(16), 200, active}, exchange{advising, asks(16), 200, noFit})
	execute(t, url, "UPDATE holds SET expires_at = now()")
	s.expect(exchange{"POST /v1/holds/late/renew", "", 400, "has been expired"})
	s.await(exchange{advising, asks(16), 200, fits})

	pod := cpus("p", 16)
	s.expect(exchange{holding("id=named"), podObject(pod, "", "", ""), 200, active})
	s.reportNode(2, machine("n", pod))
	s.expect(exchange{advising, asks(14), 200, fits})
	s.await(exchange{"GET /v1/holds/named", "", 200, "HOLD_STATE_FULFILLED"})
}

func TestHoldsAllocateOnAHostWithoutKubernetes(t *testing.T) {
	host := sample.Machine{Cores: 8, MemoryGiB: 16}.Snapshot("host")
	var err error
	host.DeclaredResources, err = declared.Parse("ports:[8000-8001]")
	if err != nil {
		t.Fatal(err)
	}
	host.Kubelet = nil
	s := serve(t, fleetWith(t, "", host), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	port := placing(asking("ports: 1"))
	s.expect([]exchange{
		{holding("id=a"), port, 200, `"id":"8000"`},
		{holding("id=b"), port, 200, `"id":"8001"`},
		{holding("id=c"), port, 200, noFit},
		{"DELETE /v1/holds/a", "", 200, "RELEASED"},
		{holding("id=c"), port, 200, `"id":"8000"`},
	}...)
}

func TestBadHolds(t *testing.T) {
	url := pgtest.URL(t)
	s := serve(t, withSamples(), aggregator.ServeConfig{DatabaseURL: url})
	const request = `"request": {"pods": [{"containers": [{"limits": {"cpu": 1}}]}]}`
	s.expect([]exchange{
		{"POST /v1/holds", `{"owner": "me", "ttl": "60s", ` + request + "}", 200, active},
		{"POST /v1/holds", "{" + request + "}", 400, "owner: missing"},
		{"POST /v1/holds", `{"owner": "me"}`, 400, "pods"},
		{"POST /v1/holds", `{"owner": "a\u0000", ` + request + "}", 400, "control characters"},
		{holding("ttl=25h"), asks(1), 400, "limit of 24h"},
		{holding("id=Big"), asks(1), 400, "lower-case"},
		{holding("id=bind-1"), asks(1), 400, "not start with"},
		{"GET /v1/holds/none", "", 404, "no hold"},
		{"DELETE /v1/holds/%00", "", 404, "no hold"},
		{"GET /v1/holds?pageToken=x", "", 400, "pageToken"},
	}...)
	// Each try then finds that another has been first.
	execute(t, url, `CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TRIGGER lose BEFORE INSERT ON generations FOR EACH ROW EXECUTE FUNCTION lose()`)
	_, err := headroomv1.NewHoldServiceClient(s.conn).CreateManifestHold(t.Context(), &headroomv1.CreateManifestHoldRequest{Manifest: []byte(asks(1)), Owner: "me"})
	if status.Code(err) != codes.Aborted {
		t.Errorf("after losing every race: %v", err)
	}
}
