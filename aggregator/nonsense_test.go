package aggregator_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/store"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var notANumber = regexp.MustCompile(`NaN|Infinity|[+-]Inf`)

type snapshot = *headroomv1.NodeSnapshot

func workingNode(name string) snapshot {
	s := machine(name, sample.Pod{Name: "a", CPUs: 2, MemoryGiB: 1, GPUs: 1}, cpus("b", 2))
	s.Labels = map[string]string{"topology.kubernetes.io/zone": "z"}
	return s
}

func app(s snapshot, pod int) *headroomv1.Container { return s.Pods[pod].Containers[0] }

// noise is text that Postgres cannot compress.
func noise(size int) string {
	text := make([]byte, size)
	random := rand.New(rand.NewPCG(1, 1))
	for i := range text {
		text[i] = byte('0' + random.IntN(75))
	}
	return string(text)
}

// nonsense is by what the diagnosis says of it.
var nonsense = map[string]func(snapshot){
	"are another owner's too":         func(s snapshot) { app(s, 1).Cpus.Exclusive = app(s, 0).Cpus.Exclusive },
	"exclusive: CPUs 9 are grantable": func(s snapshot) { app(s, 1).Cpus.Exclusive = "9" },
	"grantedCpus: CPUs 9":             func(s snapshot) { app(s, 1).GrantedCpus = "9" },
	"in a state other than shared":    func(s snapshot) { s.Kubelet.GrantableCpus = new("0-31") },
	"in another state":                func(s snapshot) { s.Cpus.Shared = "0-31" },
	"CPUs 8000 are not online":        func(s snapshot) { app(s, 0).Cpus.Exclusive = "8000" },
	"id 99999999 is above":            func(s snapshot) { app(s, 0).Cpus.Shared = "99999999" },
	"enforcedCpus":                    func(s snapshot) { app(s, 0).EnforcedCpus = new("p") },
	"on another NUMA node":            func(s snapshot) { s.Machine.NumaNodes[1].Cpus = "0-31" },
	"is another pod's too":            func(s snapshot) { app(s, 1).Devices = app(s, 0).Devices },
	"is free too":                     func(s snapshot) { s.Devices[0].Slots[0].State = headroomv1.DeviceState_DEVICE_STATE_FREE },
	"is there twice":                  func(s snapshot) { s.Devices = append(s.Devices, s.Devices[3]) },
	`name: "a\x00b"`:                  func(s snapshot) { s.Pods[0].Name = "a\x00b" },
	`name: "\x00"`:                    func(s snapshot) { s.Pods[0].Namespace, s.Pods[1].Namespace = "\x00", "\uFFFD" },
	"pods[1].name":                    func(s snapshot) { s.Pods[1].Namespace = noise(4000) },
	"labels":                          func(s snapshot) { s.Labels["topology.kubernetes.io/zone"] = noise(4000) },
	"a resource has no name":          func(s snapshot) { s.Devices[3].Resource = "" },
	`"-8" is negative`:                func(s snapshot) { s.Pods[0].Requests["cpu"] = "-8" },
	"requests.cpu: more than":         func(s snapshot) { s.Pods[0].Requests["cpu"] = "1e18" },
	"allocatable.memory: more than":   func(s snapshot) { s.Kubelet.Allocatable["memory"] = "7Ei" },
	"requestBounds":                   func(s snapshot) { s.Pods[0].RequestBounds = &headroomv1.RequestBounds{MinMillicpus: math.MinInt64} },
	"memory: -1 is not":               func(s snapshot) { s.Memory[1].ExclusiveBytes = -1 },
	"do not sum":                      func(s snapshot) { s.Memory[1].SharedBytes *= 2 },
	"more than NUMA node 1 has":       func(s snapshot) { s.Machine.NumaNodes[1].MemoryBytes = 1 },
	"memoryBytes":                     func(s snapshot) { s.Machine.NumaNodes[0].MemoryBytes = math.MaxInt64 },
	"hugePages": func(s snapshot) {
		s.Machine.NumaNodes[0].HugePages = []*headroomv1.HugePages{{PageBytes: 1 << 40, Pages: 1 << 40}}
	},
	"containers.memory":           func(s snapshot) { app(s, 0).Memory[0].Bytes = math.MaxInt64 },
	"has no NUMA node -7":         func(s snapshot) { s.Memory[1].NumaNode = -7 },
	"slots.numaNodes: 2147483647": func(s snapshot) { s.Devices[3].Slots[0].NumaNodes = []int32{math.MaxInt32} },
	"distances: -5":               func(s snapshot) { s.Machine.NumaNodes[0].Distances[1] = -5 },
	"hiddenDevices":               func(s snapshot) { s.Kubelet.HiddenDevices = map[string]int32{sample.GPU: math.MaxInt32} },
	"declaredResources.scalar":    func(s snapshot) { s.DeclaredResources = []*headroomv1.DeclaredResource{{Name: "a", Scalar: "-1"}} },
	"1000 different resources": func(s snapshot) {
		for i := range 1000 {
			s.Kubelet.Allocatable[fmt.Sprint("a.io/r", i)] = "1"
		}
	},
}

// tellAll reports the nodes at one time, so that they share transactions, and returns each one's refusal.
func (s *server) tellAll(since time.Time, nodes []snapshot) []error {
	refusals := make([]error, len(nodes))
	var all sync.WaitGroup
	for i, node := range nodes {
		all.Go(func() {
			_, refusals[i] = s.report(&headroomv1.ReportRequest{Node: node.Name, Position: &headroomv1.Position{Epoch: 1}, Snapshot: node, Age: durationpb.New(time.Since(since))})
		})
	}
	all.Wait()
	return refusals
}

func (s *server) wantSound(routes ...string) {
	s.t.Helper()
	for _, route := range routes {
		if code, text := s.call("GET", route, ""); code != http.StatusOK || notANumber.MatchString(text) && route != "/metrics" {
			s.t.Errorf("%s: got %d %.500s", route, code, text)
		}
	}
}

var fleetRoutes = []string{"/v1/nodes", "/v1/nodes?at=30m", "/v1/classes", "/v1/topologies", "/v1/problems", "/v1/allocations", "/v1/changes?since=30m", "/v1/report", "/metrics"}

func TestNonsenseIsSetAsideAndTouchesNoOtherNode(t *testing.T) {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	start := time.Now().Add(-time.Hour)
	nodes := []snapshot{workingNode("good")}
	faults := map[string]string{}
	for want, spoil := range nonsense {
		node := workingNode(fmt.Sprint("bad", len(nodes)))
		spoil(node)
		nodes = append(nodes, node)
		faults[node.Name] = want
	}
	if err := errors.Join(s.tellAll(start, nodes)...); err != nil {
		t.Fatal(err)
	}
	diagnosis, err := headroomv1.NewDiagnosisServiceClient(s.conn).Diagnose(t.Context(), &headroomv1.DiagnoseRequest{})
	if err != nil {
		t.Fatal(err)
	}
	said := map[string]string{}
	for _, problem := range diagnosis.Problems {
		for _, node := range problem.Nodes {
			said[node] += problem.Message
		}
	}
	tiny := placing(asking("cpu: 1m"))
	for node, want := range faults {
		if !strings.Contains(said[node], want) {
			t.Errorf("the diagnosis is %q, want %q", said[node], want)
		}
		s.expect(
			exchange{advising + "?options.candidates=" + node, asks(2), 200, "report is invalid"},
			exchange{advising + "?options.candidates=" + node, tiny, 200, `{"verdict":"VERDICT_MAY_FAIL"`},
		)
	}
	if said["good"] != "" {
		t.Errorf("the good node has %q", said["good"])
	}
	s.expect([]exchange{
		{advising, asks(2), 200, `"node":"good"`},
		{advising + "?options.at=30m", asks(2), 200, `"node":"good"`},
		{advising + "?options.at=30m&options.candidates=bad1", asks(2), 200, "report is invalid"},
		{"POST /v1/what-if", "{add: [{like: bad1, count: 1}], remove: [{names: [bad2]}]}", 200, `"before"`},
		{"GET /v1/classes/" + sample.GPU, "", 200, `"total":4,"exclusive":1`},
		{"GET /metrics", "", 200, `headroom_class_devices{class="nvidia.com/gpu",kind="Resource",state="free"} 3`},
	}...)
	for _, point := range s.series(&headroomv1.GetSeriesRequest{Resources: []string{"cpu"}})[0].Points {
		if math.Abs(point.Capacity-30) > 0.5 || math.Abs(point.Allocated-4) > 0.1 {
			t.Errorf("the fleet's CPUs are not the good node's: %v", point)
		}
	}
	s.wantSound(fleetRoutes...)

	s.reportNode(2, workingNode("bad1"))
	s.expect(exchange{advising + "?options.candidates=bad1", asks(2), 200, `"verdict":"VERDICT_FITS"`})
}

func TestNodeObjectLendsNonsenseNoConfidence(t *testing.T) {
	node := workingNode("n")
	nonsense["in another state"](node)
	a := fleetWith(t, nodeObject("n"), node)
	for _, request := range []string{asks(2), placing(asking("cpu: 1m")), placing("{containers: [{}]}")} {
		if advice := adviseOn(t, a, request); advice.Verdict != headroomv1.Verdict_VERDICT_MAY_FAIL {
			t.Errorf("got %v", advice)
		}
	}
}

func TestWhatRealNodesDoIsNoNonsense(t *testing.T) {
	for name, change := range map[string]func(snapshot){
		"an ended pod listed with another's CPUs": func(s snapshot) {
			s.Pods = append(s.Pods, &headroomv1.Pod{Name: "ended", Containers: []*headroomv1.Container{{GrantedCpus: app(s, 0).GrantedCpus}}})
		},
		"an init container that passed its grants on": func(s snapshot) {
			s.Pods[0].Containers = append(s.Pods[0].Containers, &headroomv1.Container{Finished: true, GrantedCpus: app(s, 0).GrantedCpus, Devices: app(s, 0).Devices})
		},
		"a granted CPU that went offline":    func(s snapshot) { app(s, 0).GrantedCpus += ",40" },
		"a plugin's made-up NUMA node":       func(s snapshot) { s.Devices[3].Slots[0].NumaNodes = []int32{7} },
		"a file system that claims exabytes": func(s snapshot) { s.Kubelet.Allocatable["ephemeral-storage"] = "8Ei" },
		"a limit that means none":            func(s snapshot) { s.Pods[0].Limits = map[string]string{"cpu": "1e9"} },
	} {
		node := workingNode("n")
		change(node)
		if advice := adviseOn(t, fleetWith(t, "", node), asks(2)); advice.Verdict != headroomv1.Verdict_VERDICT_FITS {
			t.Errorf("%s: got %v", name, advice)
		}
	}
}

// extremes returns what to try in a field.
func extremes(field protoreflect.FieldDescriptor) []any {
	switch field.Kind() {
	case protoreflect.StringKind:
		return []any{"", "\x00", "0-8191", "9E", noise(1000)}
	case protoreflect.Int32Kind:
		return []any{int32(-1), int32(8191), int32(math.MaxInt32)}
	case protoreflect.Int64Kind:
		return []any{int64(math.MinInt64), int64(1 << 50), int64(math.MaxInt64)}
	case protoreflect.EnumKind:
		return []any{protoreflect.EnumNumber(-1)}
	}
	return nil
}

// spoilers returns, for each field that a message can have and each extreme, what sets it. Of a list it takes the first item.
func spoilers(message protoreflect.MessageDescriptor) (all []func(protoreflect.Message)) {
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		switch {
		case field.IsMap():
			for _, extreme := range extremes(field.MapValue()) {
				all = append(all, func(m protoreflect.Message) {
					m.Mutable(field).Map().Set(protoreflect.ValueOf(sample.GPU).MapKey(), protoreflect.ValueOf(extreme))
				})
			}
		case field.Message() != nil && field.Message() != message:
			for _, spoil := range spoilers(field.Message()) {
				all = append(all, func(m protoreflect.Message) {
					if !field.IsList() {
						spoil(m.Mutable(field).Message())
					} else if list := m.Mutable(field).List(); list.Len() > 0 {
						spoil(list.Get(0).Message())
					} else {
						spoil(list.AppendMutable().Message())
					}
				})
			}
		default:
			for _, extreme := range extremes(field) {
				all = append(all, func(m protoreflect.Message) {
					if field.IsList() {
						m.Mutable(field).List().Append(protoreflect.ValueOf(extreme))
					} else {
						m.Set(field, protoreflect.ValueOf(extreme))
					}
				})
			}
		}
	}
	return all
}

func TestNoValueOfAnyFieldBreaksTheFleet(t *testing.T) {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	nodes := []snapshot{workingNode("good")}
	base := workingNode("n")
	base.DeclaredResources = []*headroomv1.DeclaredResource{{Name: "lanes", Scalar: "1"}}
	for i, spoil := range spoilers(base.ProtoReflect().Descriptor()) {
		node := proto.CloneOf(base)
		node.Name = fmt.Sprint("n", i)
		spoil(node.ProtoReflect())
		nodes = append(nodes, node)
	}
	for i, err := range s.tellAll(time.Now().Add(-31*time.Minute), nodes) {
		if err != nil && (i == 0 || status.Code(err) != codes.InvalidArgument) {
			t.Errorf("%v: %v", nodes[i], err)
		}
	}
	for _, group := range []string{"", "namespace"} {
		if len(s.series(&headroomv1.GetSeriesRequest{GroupBy: group})) == 0 {
			t.Errorf("no series by %q", group)
		}
	}
	s.wantSound(fleetRoutes...)
	s.expect(
		exchange{advising + "?options.candidates=good&options.at=30m", asks(2), 200, `"verdict":"VERDICT_FITS"`},
		exchange{advising, placing(times(2000, asking("cpu: 4, memory: 1Gi, nvidia.com/gpu: 1, lanes: 1m"))), 200, `"node":"n`},
		exchange{"POST /v1/fits/manifest", asks(2), 200, `"count"`},
	)
}

func TestMalformedReportsAreRefused(t *testing.T) {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	s.wantOutcome(state(1, 1, "a"), "CURRENT", "a")
	for _, use := range []*headroomv1.NamespaceUsage{{Cpus: math.Inf(1)}, {IdleExclusiveCpus: math.NaN()}, {Cpus: -1}, {MemoryBytes: math.MaxInt64}} {
		request := state(1, 2, "b")
		request.Usage = &headroomv1.Usage{Period: durationpb.New(time.Minute), Namespaces: []*headroomv1.NamespaceUsage{use}}
		if _, err := s.report(request); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), "usage.namespaces[0]") {
			t.Errorf("%v: got %v", use, err)
		}
	}
	// Unknown fields are sent as they are.
	encoded, _ := proto.Marshal(state(1, 2, "MARK"))
	request := &headroomv1.ReportRequest{}
	request.ProtoReflect().SetUnknown(bytes.Replace(encoded, []byte("MARK"), []byte("\xff\xff\xff\xff"), 1))
	if _, err := s.report(request); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), "UTF-8") || s.currentState() != "a" {
		t.Errorf("got %v", err)
	}
}

// A topology's paths grow with its levels, and the Kubernetes API gives names too.
func TestRollupsTakeAnyName(t *testing.T) {
	db, err := store.Open(t.Context(), pgtest.URL(t), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	hour := time.Now().Truncate(time.Hour)
	var rows []capacity.Row
	for _, name := range []string{"\x00", "\uFFFD", noise(5000), noise(5001)} {
		rows = append(rows, capacity.Row{Key: capacity.Key{Scope: capacity.ScopeNamespace, Resource: name, Name: name}, Start: hour, Seconds: 1})
	}
	if err := db.SaveRollups(t.Context(), hour, rows); err != nil {
		t.Fatal(err)
	}
	if count, err := db.CountSeries(t.Context(), capacity.Query{Scope: capacity.ScopeNamespace, Since: hour, Until: hour.Add(time.Hour)}); count != len(rows) {
		t.Errorf("got %d series, %v", count, err)
	}
}
