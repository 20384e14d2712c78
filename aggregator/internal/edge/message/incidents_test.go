package message

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestIncidentOfEachKindReadsBack(t *testing.T) {
	for kind, want := range map[incidents.Kind]headroomv1.IncidentKind{
		incidents.Rejection:     headroomv1.IncidentKind_INCIDENT_KIND_REJECTION,
		incidents.Disagreement:  headroomv1.IncidentKind_INCIDENT_KIND_DISAGREEMENT,
		incidents.ShadowRefusal: headroomv1.IncidentKind_INCIDENT_KIND_SHADOW_REFUSAL,
		incidents.Unscheduled:   headroomv1.IncidentKind_INCIDENT_KIND_UNSCHEDULED,
	} {
		incident := incidents.Incident{
			ID: 7, Kind: kind, Time: time.Unix(1, 2), Namespace: "ns", Pod: "p", UID: "u", Workload: "Job/j", Node: "a",
			Reason: "reason", Message: "message", Predicted: reason.Fits, Basis: placement.BasisTotals,
		}
		converted := Incident(&incident)
		if diff := cmp.Diff(incident, ParseIncident(converted)); diff != "" || converted.GetKind() != want {
			t.Errorf("%s became %v: %s", kind, converted.GetKind(), diff)
		}
	}
}
