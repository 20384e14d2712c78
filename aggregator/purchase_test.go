package aggregator_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// fullGPUNode is a priced node whose 8 GPUs are all allocated, with a DaemonSet pod of 2 CPUs and a pod that waits for 4 GPUs.
const fullGPUNode = `
{apiVersion: v1, kind: Node, metadata: {name: a, labels: {node.kubernetes.io/instance-type: old}},
 status: {allocatable: {cpu: 32, memory: 256Gi, pods: 110, nvidia.com/gpu: 8}, conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: train, namespace: ml, labels: {team: ai}}, status: {phase: Running},
 spec: {nodeName: a, containers: [{name: c, resources: {limits: {nvidia.com/gpu: 8}}}]}}
---
{apiVersion: v1, kind: Pod, status: {phase: Running},
 metadata: {name: agent, namespace: ops, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, uid: u, controller: true}]},
 spec: {nodeName: a, containers: [{name: c, resources: {requests: {cpu: 2}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: waits, namespace: ml}, status: {phase: Pending},
 spec: {containers: [{name: c, resources: {limits: {nvidia.com/gpu: 4}}}]}}
---
{apiVersion: headroom.dev/v1, kind: PriceList, metadata: {name: p}, spec: {currency: EUR, nodeTypes: [{name: old, perHour: 8}, {name: New_16, perHour: 20}]}}
`

func fleetWithFullGPUNode(t *testing.T) *aggregator.Aggregator {
	t.Helper()
	fleet := aggregator.New(aggregator.Options{})
	if _, err := fleet.AddObjects(strings.NewReader(fullGPUNode), "fleet.yaml"); err != nil {
		t.Fatal(err)
	}
	return fleet
}

func TestPlanPurchase(t *testing.T) {
	describe := func(spec string) []*headroomv1.ManifestFile {
		return []*headroomv1.ManifestFile{{Name: "type.yaml", Content: []byte("{apiVersion: headroom.dev/v1, kind: NodeType, metadata: {name: New_16}, spec: " + spec + "}")}}
	}
	const sixteenGPUs = "cpus: 64, memory: 512Gi, numaNodes: 2, devices: [{resource: nvidia.com/gpu, count: 16}]"
	capture := sample.Machine{Cores: 8, MemoryGiB: 64, GPUs: 4}.Snapshot("loan")
	for name, test := range map[string]struct {
		request  string
		files    []*headroomv1.ManifestFile
		captures []*headroomv1.NodeSnapshot
		verdict  headroomv1.Verdict
		want     []string
	}{
		"without history, the plan says so and covers only what waits": {
			request: "{by: 90d}",
			verdict: headroomv1.Verdict_VERDICT_MAY_FAIL,
			want:    []string{"Growth is unknown", "buy 1 of type old now", "5,840 EUR a month"},
		},
		"a stated growth needs no history": {
			request: "{by: 60d, growthPerMonth: 1, ignorePending: true}",
			verdict: headroomv1.Verdict_VERDICT_FITS,
			want:    []string{"buy 2 of type old"},
		},
		"nothing grows and nothing waits": {
			request: "{by: 60d, growthPerMonth: 0, ignorePending: true}",
			verdict: headroomv1.Verdict_VERDICT_FITS,
			want:    []string{"The fleet lasts until"},
		},
		"hardware from a description": {
			request: "{by: 60d, growthPerMonth: 1, ignorePending: true}",
			files:   describe("{" + sixteenGPUs + "}"),
			verdict: headroomv1.Verdict_VERDICT_FITS,
			want:    []string{"buy 1 of type New_16", "14,600 EUR"},
		},
		"described hardware runs the fleet's DaemonSets": {
			// Of 64 CPUs, 2 are reserved and the DaemonSet takes 2.
			request: "{by: 60d, growthPerMonth: 0, ignorePending: true, workload: {pods: [{containers: [{requests: {cpu: '61'}}]}]}}",
			files:   describe("{" + sixteenGPUs + "}"),
			verdict: headroomv1.Verdict_VERDICT_NO_FIT,
			want:    []string{"No purchase"},
		},
		"a description's taint keeps pods off": {
			request: "{by: 60d, growthPerMonth: 1, ignorePending: true}",
			files:   describe("{" + sixteenGPUs + ", taints: ['reserved=yes:NoSchedule']}"),
			verdict: headroomv1.Verdict_VERDICT_NO_FIT,
			want:    []string{"No purchase"},
		},
		"a description's policy keeps a pod to one NUMA node": {
			request: "{by: 60d, growthPerMonth: 0, workload: {pods: [{containers: [{limits: {nvidia.com/gpu: '9'}}]}]}}",
			files:   describe("{" + sixteenGPUs + ", topologyManagerPolicy: single-numa-node}"),
			verdict: headroomv1.Verdict_VERDICT_NO_FIT,
			want:    []string{"buy 1 of type New_16", "which fits on no type"},
		},
		"hardware from a capture": {
			request:  "{by: 60d, growthPerMonth: 0}",
			captures: []*headroomv1.NodeSnapshot{capture},
			verdict:  headroomv1.Verdict_VERDICT_FITS,
			want:     []string{"buy 1 of type loan now"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			request := message(t, &headroomv1.PlanPurchaseRequest{}, test.request)
			request.NodeTypeFiles = test.files
			request.Captures = test.captures
			plan, err := fleetWithFullGPUNode(t).Reports().PlanPurchase(t.Context(), request)
			if err != nil {
				t.Fatal(err)
			}
			for _, part := range test.want {
				if plan.GetVerdict() != test.verdict || !strings.Contains(plan.GetSummary(), part) {
					t.Fatalf("got %v, want %v and %q", plan, test.verdict, part)
				}
			}
		})
	}
}

func TestPlanRefusesBadInputByItsField(t *testing.T) {
	for request, field := range map[string]string{
		"{}":                           "by:",
		"{by: '2001-01-01'}":           "by:",
		"{by: 3000d}":                  "by:",
		"{by: 9d, growthPerMonth: 5}":  "growthPerMonth:",
		"{by: 9d, survive: continent}": "survive:",
		"{by: 9d, like: [missing]}":    "like[0]:",
	} {
		_, err := fleetWithFullGPUNode(t).Reports().PlanPurchase(t.Context(), message(t, &headroomv1.PlanPurchaseRequest{}, request))
		if status.Code(err) != codes.InvalidArgument || !strings.HasPrefix(status.Convert(err).Message(), field) {
			t.Errorf("%s: got %v, want an error that begins with %s", request, err, field)
		}
	}
}

func TestWasteOnFilesHasCostsAndCallsNothingIdle(t *testing.T) {
	report, err := fleetWithFullGPUNode(t).Reports().GetWaste(t.Context(), &headroomv1.GetWasteRequest{TeamLabel: "team"})
	if err != nil {
		t.Fatal(err)
	}
	team := report.GetTeams()[0]
	got := []any{team.GetTeam(), team.GetChargedCost(), team.GetResources()[0].GetUnmeasuredHours(), team.GetResources()[0].IdleHours == nil, report.GetCost().GetTotal()}
	if diff := cmp.Diff([]any{"ai", 8.0, 8.0, true, 8.0}, got); diff != "" {
		t.Error(diff)
	}
}
