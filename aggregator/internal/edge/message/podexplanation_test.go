package message

import (
	"errors"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/diagnosis"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestSummaryOfAPod(t *testing.T) {
	evidence := func(advice string) []byte {
		incident := &headroomv1.Incident{}
		if err := prototext.Unmarshal([]byte("advice {"+advice+"}"), incident); err != nil {
			t.Fatal(err)
		}
		encoded, _ := proto.Marshal(incident)
		return encoded
	}
	waiting := func(advice string) diagnosis.Explanation {
		return diagnosis.Explanation{State: cluster.PodUnscheduled, Incident: incidents.Incident{EncodedEvidence: evidence(advice)}}
	}
	rejected := func(predicted headroomv1.Verdict, advice string) diagnosis.Explanation {
		incident := incidents.Incident{Node: "a", Predicted: reason.Verdict(predicted), EncodedEvidence: evidence(advice)}
		return diagnosis.Explanation{State: cluster.PodRejected, Incident: incident}
	}
	deleted := waiting(`verdict: VERDICT_NO_FIT`)
	deleted.Deleted = true
	for want, explanation := range map[string]diagnosis.Explanation{
		"No advice can be given on it: bad.":                                                {InvalidSpec: errors.New("bad")},
		"Headroom could not work out where the pod would start.":                            {},
		"Headroom has too little data on the pod's node to explain the kubelet's decision.": {State: cluster.PodBound, Incident: incidents.Incident{Node: "a"}},
		"The kubelet has not yet admitted or rejected the pod. As the node stands, it fits.": {
			State:  cluster.PodBound,
			Advice: &placement.Advice{Verdict: reason.Fits, Basis: placement.BasisKubelet},
		},
		"The pod was deleted while it was pending, so this explanation is from that time. The fleet has no nodes.": deleted,

		"No node can take it. On 1 node: full.":               waiting(`rejections {node_count: 1 message: "full"}`),
		"No node can take it. On 2 nodes: full.":              waiting(`rejections {node_count: 2 message: "full"}`),
		"No node is sure to admit it. On a it may fail: why.": waiting(`placements {node: "a" doubts {message: "why"}}`),
		"Headroom did not see the pod being bound. As the node stood later, it does not fit: why.": rejected(
			headroomv1.Verdict_VERDICT_UNSPECIFIED, `verdict: VERDICT_NO_FIT nearest_miss {message: "why"}`),
		"As the node stood, it may fail: why.": rejected(headroomv1.Verdict_VERDICT_MAY_FAIL, `verdict: VERDICT_MAY_FAIL warnings: "why"`),
		"Headroom predicted that the pod would be admitted, and was wrong. The incident has the node's state that reproduces the prediction.": rejected(
			headroomv1.Verdict_VERDICT_FITS, `verdict: VERDICT_FITS basis: BASIS_KUBELET`),
	} {
		response, err := ExplainResponse(&diagnosis.Explanations{Pods: []diagnosis.Explanation{explanation}}, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		if got := response.GetPods()[0].GetSummary(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
