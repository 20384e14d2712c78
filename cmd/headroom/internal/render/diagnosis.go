package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func podState(e *headroomv1.PodExplanation) span {
	switch e.State {
	case headroomv1.PodState_POD_STATE_ADMITTED:
		return span{"admitted on " + e.Node, green}
	case headroomv1.PodState_POD_STATE_REJECTED:
		return span{"rejected by " + e.Node, red}
	case headroomv1.PodState_POD_STATE_BOUND:
		return span{"bound to " + e.Node, yellow}
	case headroomv1.PodState_POD_STATE_NOT_CREATED:
		return span{"pod not created", yellow}
	}
	return span{"no node", yellow}
}

// Explanations says why each pod has not started. If several pods have the same explanation, it is written only for the first.
func (s Style) Explanations(response *headroomv1.ExplainResponse) string {
	p := &page{style: s}
	for _, workload := range response.Workloads {
		p.pendingWorkload(workload)
	}
	firstPodWith := map[string]string{}
	for _, e := range response.Pods {
		name := cmp.Or(e.Pod, e.Workload)
		owner := when(e.Pod != "", wrap(" (", e.Workload, ")"))
		p.heading(e.Namespace+"/"+name, text(owner+": "), podState(e), text(when(e.Deleted, ", deleted")))
		explanation := join("\n", e.Reason, e.Message, e.Summary)
		if first, known := firstPodWith[explanation]; known {
			p.line(span{"  The explanation is the same as for pod " + first + ".", faint})
			continue
		}
		firstPodWith[explanation] = name
		if message := join(": ", e.Reason, e.Message); message != "" {
			component := "scheduler"
			if e.Node != "" {
				component = "kubelet"
			}
			p.line(span{"  The " + component + " says: ", faint}, text(message))
		}
		p.line(text("  " + e.Summary))
		if miss := e.Advice.GetNearestMiss(); e.Node == "" && len(miss.GetSmaller()) > 0 {
			p.line(span{"  Nearest miss: ", faint}, text(miss.GetMessage()))
		}
		if e.Node == "" && len(e.Advice.GetRejections()) > 1 {
			p.refusals(e.Advice.Rejections)
		}
		if e.Node == "" {
			for _, warning := range e.Advice.GetWarnings() {
				p.line(span{"  Note: " + warning, faint})
			}
		}
		if e.Incident != 0 {
			p.line(span{fmt.Sprintf("  At %s; see 'headroom incidents %d'.", moment(e.Time), e.Incident), faint})
		}
	}
	if response.Omitted > 0 {
		p.heading("And " + count(response.Omitted, "more pod") + ".")
	}
	p.list("Warnings", response.Warnings)
	return p.out.String()
}

func incidentKind(incident *headroomv1.Incident) string {
	return enumWord(incident.Kind, "INCIDENT_KIND_")
}

// Incidents returns a table with a row for each incident.
func (s Style) Incidents(list *headroomv1.ListIncidentsResponse) string {
	const longest = 100
	p := &page{style: s}
	if len(list.Incidents) == 0 {
		p.line(text("No incidents found."))
	}
	var rows [][]span
	for _, in := range list.Incidents {
		what := cmp.Or(in.Reason, in.Message, "admitted")
		rows = append(rows, []span{
			textf("%d", in.Id),
			text(moment(in.Time)),
			text(incidentKind(in)),
			text(in.Namespace + "/" + in.Pod),
			text(in.Workload),
			text(in.Node),
			verdictOf(&headroomv1.Placement{Verdict: in.Predicted, Basis: in.Basis}),
			textf("%.*s%s", longest, what, when(width(what) > longest, "...")),
		})
	}
	p.table("", []string{"ID", "TIME", "KIND", "POD", "WORKLOAD", "NODE", "PREDICTED", "WHAT HAPPENED"}, rows)
	if list.NextPageToken != "" {
		p.line(span{"There are older ones; raise --limit.", faint})
	}
	return p.out.String()
}

// Incident shows one incident, and the advice for its pod at the time of the incident.
func (s Style) Incident(in *headroomv1.Incident) string {
	p := &page{style: s}
	p.heading(fmt.Sprintf("Incident %d", in.Id), text(": "+incidentKind(in)+" at "+moment(in.Time)))
	var rows [][]span
	reproduce := fmt.Sprintf("headroom incidents %d -o evidence > e.yaml; headroom advise --from e.yaml -f e.yaml", in.Id)
	fields := []struct{ title, value string }{
		{"Pod", in.Namespace + "/" + in.Pod},
		{"Workload", in.Workload},
		{"Node", in.Node},
		{"Predicted", verdictOf(&headroomv1.Placement{Verdict: in.Predicted, Basis: in.Basis}).text},
		{"What happened", cmp.Or(join(": ", in.Reason, in.Message), "its kubelet admitted it")},
		{"To reproduce", when(in.NodeState != nil, reproduce)},
	}
	for _, field := range fields {
		if field.value != "" {
			rows = append(rows, []span{text(field.title), text(field.value)})
		}
	}
	p.table("  ", nil, rows)
	for _, pod := range in.GetRequest().GetPods() {
		requests := figure.PodRequests(pod)
		p.figures(requests, len(requests.Rows))
	}
	if in.Advice.GetVerdict() == headroomv1.Verdict_VERDICT_UNSPECIFIED {
		p.rejections("Nodes that refuse", in.Advice.GetRejections())
		return p.out.String()
	}
	p.heading("Advice as things stood")
	return p.out.String() + s.Advice(in.Advice)
}

// Evidence is an incident's node and request as one YAML file, which both --from and -f read.
func Evidence(in *headroomv1.Incident) ([]byte, error) {
	var documents []string
	objects := []struct {
		kind, name string
		spec       proto.Message
	}{
		{"NodeState", in.Node, in.NodeState},
		{"PlacementRequest", in.Pod, in.Request},
	}
	for _, object := range objects {
		spec, err := protojson.Marshal(object.spec)
		if err != nil {
			return nil, err
		}
		document, err := yaml.Marshal(map[string]any{
			"apiVersion": "headroom.dev/v1",
			"kind":       object.kind,
			"metadata":   map[string]string{"name": object.name},
			"spec":       json.RawMessage(spec),
		})
		if err != nil {
			return nil, err
		}
		documents = append(documents, string(document))
	}
	return []byte(strings.Join(documents, "---\n")), nil
}

// Problems lists each problem with its nodes and its fix.
func (s Style) Problems(response *headroomv1.DiagnoseResponse) string {
	p := &page{style: s}
	if len(response.Problems) == 0 {
		p.line(span{"No problems", green}, text(" on "+count(response.Nodes, "node")+"."))
	}
	for _, problem := range response.Problems {
		subject := "The aggregator"
		if len(problem.Nodes) > 0 {
			subject = count(len(problem.Nodes), "node")
		}
		p.heading(subject+": ", span{problem.Message, yellow})
		if len(problem.Nodes) > 0 {
			p.line(span{"  " + firstFew(problem.Nodes), faint})
		}
		p.line(text("  Fix: " + problem.Fix))
	}
	return p.out.String()
}
