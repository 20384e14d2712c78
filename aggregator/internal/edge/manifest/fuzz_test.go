package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/iotest"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// wantPlaced holds that an error is bad input, which says where and what.
func wantPlaced(t *testing.T, err error, source string) {
	t.Helper()
	if bad, ok := errors.AsType[*Error](err); !ok || !strings.HasPrefix(bad.Place, source) || bad.Problem == "" {
		t.Fatalf("got %T %q", err, err)
	}
}

func FuzzDecode(f *testing.F) {
	const item = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a]}\""}}`
	examples := []string{
		"%YAML 1.1\n---\nkind: Pod # one\nmetadata: &m {name: a}\nspec: *m\n...\n--- {kind: Node, n: 1.5, s: 'it''s'}\n",
		"apiVersion: v1\nitems:\n- metadata:\n    name: a\n  text: |\n    - x\n- kind: List\n  items: [{kind: Pod}]\nkind: PodList\n",
		`{"kind": "List", "items": [` + item + ",\n" + item + "]}\n[" + item + "]" + item,
	}
	seeded.Fuzz(f, 500, examples, func(t *testing.T, text string) {
		objects, err := decodeAll(strings.NewReader(text))
		if err != nil {
			wantPlaced(t, err, "f")
		}
		for _, o := range objects {
			if !json.Valid(o.JSON) || o.Kind == "" {
				t.Fatalf("got %s of kind %q", o.JSON, o.Kind)
			}
		}
		// Where a read ends must not matter.
		slowly, slowErr := decodeAll(iotest.OneByteReader(strings.NewReader(text)))
		if (err == nil) != (slowErr == nil) || names(objects) != names(slowly) {
			t.Fatalf("got %s, %v; and a byte at a time %s, %v", names(objects), err, names(slowly), slowErr)
		}
	})
}

// checkAccepted holds that what a file gave could be sent to a server, which would take it as it is.
func checkAccepted(t *testing.T, request *headroomv1.PlacementRequest) {
	t.Helper()
	text, err := protojson.Marshal(request)
	if err != nil {
		t.Fatal(err)
	}
	if len(text) > 256<<10 {
		return
	}
	if again, err := RequestJSON(text); err != nil || !proto.Equal(again, request) {
		t.Fatalf("%s reads back as %v, %v", text, again, err)
	}
}

func FuzzRequest(f *testing.F) {
	const claim = "devices: {requests: [{name: r, exactly: {deviceClassName: c, count: 2, selectors: [{cel: {expression: 'true'}}]}}]}"
	examples := []string{
		podAsking("requests: {cpu: 1500m, memory: 1Gi}, limits: {cpu: 2, memory: 1Gi, hugepages-2Mi: 4Mi, a.io/gpu: 1}"),
		podWith("initContainers: [{name: s, restartPolicy: Always, ports: [{hostPort: 80}]}], overhead: {cpu: 1}, tolerations: [{key: a, operator: Exists}], nodeSelector: {a: b}"),
		podWith("resourceClaims: [{name: c, resourceClaimName: w}]") + "---\n" + object("resource.k8s.io/v1", "ResourceClaim", claim),
		object("apps/v1", "Deployment", "replicas: 3, "+template),
		headroomGang("leader: {containers: [{}]}, maxLatency: 1us, minBandwidth: 9Gbps, slices: [{level: rack, size: 2}], constraints: [{level: rack, type: spread, max: 2}]"),
		sakkaraGroup("2", `{"rack": {"type": "spread", "partitions": 2}}`) + memberPod("a", "app", inGroup),
		labelled("b", "*size: '3', *constraint.type.rack: spread, *constraint.max.rack: '2'"),
		jobOf(8, `slice-required-topology-constraints: '[{"topology": "block", "size": 4}]'`),
		jobSetOf(replicatedJobOf("a", 2, 2, required, "group-name: g"), replicatedJobOf("b", 1, 1, required, "group-name: g")),
		leaderWorkers(2, "size: 3, workerTemplate: "+annotated("app", required)),
		object("scheduling.k8s.io/v1alpha2", "PodGroup", "schedulingPolicy: {gang: {minCount: 2}}") + "---\n" + podWith("schedulingGroup: {podGroupName: w}"),
	}
	seeded.Fuzz(f, 600, examples, func(t *testing.T, text string) {
		if request, _, err := Request([]byte(text), "f"); err != nil {
			wantPlaced(t, err, "f")
		} else {
			checkAccepted(t, request)
		}
	})
}

func FuzzRequestBody(f *testing.F) {
	examples := []string{
		`{"pods": [{"count": 2, "containers": [{"name": "a", "limits": {"cpu": 2, "memory": "1Gi", "big": 0.5}}]}], "options": {"strategy": "spread", "maxAlternatives": 3}}`,
		headroomGang("running: [{rank: 1, node: a}]"),
	}
	seeded.Fuzz(f, 300, examples, func(t *testing.T, text string) {
		if request, err := RequestJSON([]byte(text)); err != nil {
			wantPlaced(t, err, bodySource)
		} else {
			checkAccepted(t, request)
		}
	})
}

// What is stored of a definition must read back as itself, or a restart would lose it.
func FuzzDefinitions(f *testing.F) {
	examples := []string{
		"SwitchName=a Nodes=n[01-04]\nSwitchName=b \\\n Nodes=\"n[05-08],login\" # two\nSwitchName=top Switches=a,b LinkSpeed=100\n",
		"BlockSizes=4,8\nBlockName=a Nodes=n[01-04]\nBlockName=b Nodes=m[1-4]\nBlockName=c",
		racks(`{"r1": {"n1": {}, "n0": {}}, "r2": {"n2": {}}}`), kueueLevels("a.io/block", "a.io/rack", "kubernetes.io/hostname"),
		object("headroom.dev/v1", "Topology", "levels: [{name: rack, hops: 2, latency: 2us, bandwidth: 400Gbps}], tree: [{name: a, nodes: ['n[1-3]']}]"),
		object("headroom.dev/v1", "ResourceClass", "resourceSelector: [{matchExpressions: [{key: memory, operator: Gt, values: [40G]}]}]"),
		object("headroom.dev/v1", "ResourcePool", "resources: [{name: licences, scalar: 4}]"),
	}
	seeded.Fuzz(f, 400, examples, func(t *testing.T, text string) {
		list, err := Definitions([]byte(text), "f")
		if err != nil {
			wantPlaced(t, err, "f")
		}
		for _, d := range list {
			again, err := Definitions(d.Manifest, "stored")
			if err != nil || len(again) != 1 || again[0].Ref != d.Ref || !bytes.Equal(again[0].Manifest, d.Manifest) {
				t.Fatalf("%s reads back as %v, %v", d.Manifest, again, err)
			}
		}
	})
}
