package render

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func revision(o *headroomv1.Object) span {
	return text(when(o.GetRevision() > 0, fmt.Sprint(o.GetRevision())))
}

// Objects gives a row for each revision.
func (s Style) Objects(objects []*headroomv1.Object) string {
	p := &page{style: s}
	var rows [][]span
	for _, o := range objects {
		rows = append(rows, []span{
			text(o.GetName()),
			text(o.GetKind()),
			revision(o),
			text(o.GetSource()),
			text(moment(o.GetCreatedAt())),
			text(summarize(o.GetManifest())),
		})
	}
	p.table("", []string{"NAME", "KIND", "REVISION", "SOURCE", "SINCE", "DEFINITION"}, rows)
	if rows == nil {
		p.line(text("None are defined. 'headroom apply' defines them."))
	}
	return p.out.String()
}

// summarize says in one short line what a manifest defines.
func summarize(manifest *structpb.Struct) string {
	if manifest == nil {
		return "deleted"
	}
	spec := manifest.GetFields()["spec"]
	summary := join(": ",
		field(spec, "resourceName").GetStringValue(),
		field(spec, "kind").GetStringValue(),
		joinList(field(spec, "resourceSelector"), " or ", describeSelectorTerm),
		joinList(field(spec, "selectors"), " && ", func(selector *structpb.Value) string {
			return field(field(selector, "cel"), "expression").GetStringValue()
		}),
		joinList(field(spec, "levels"), " > ", func(level *structpb.Value) string {
			return cmp.Or(field(level, "name").GetStringValue(), field(level, "nodeLabel").GetStringValue())
		}),
		joinList(field(spec, "nodes"), ",", (*structpb.Value).GetStringValue),
		joinList(field(spec, "resources"), ", ", func(resource *structpb.Value) string {
			return field(resource, "name").GetStringValue()
		}),
	)
	const maxRunes = 70
	line := []rune(strings.Join(strings.Fields(summary), " "))
	if len(line) > maxRunes {
		return string(line[:maxRunes]) + "..."
	}
	return string(line)
}

func describeSelectorTerm(term *structpb.Value) string {
	return joinList(field(term, "matchExpressions"), " and ", func(expression *structpb.Value) string {
		key := field(expression, "key").GetStringValue()
		operator := field(expression, "operator").GetStringValue()
		values := joinList(field(expression, "values"), ",", (*structpb.Value).GetStringValue)
		return join(" ", key, operator, values)
	})
}

// field returns a field of a JSON object, or nil if there is no such field.
func field(object *structpb.Value, name string) *structpb.Value {
	return object.GetStructValue().GetFields()[name]
}

// joinList describes each item of a JSON list, and joins the descriptions.
func joinList(list *structpb.Value, separator string, describe func(*structpb.Value) string) string {
	var parts []string
	for _, item := range list.GetListValue().GetValues() {
		parts = append(parts, describe(item))
	}
	return strings.Join(parts, separator)
}

// Manifests returns objects as they can be applied again: one alone, or a List.
// A revision that deletes has no manifest, and is left out.
func Manifests(objects []*headroomv1.Object, asList bool) *structpb.Struct {
	items := &structpb.ListValue{}
	for _, o := range objects {
		if o.GetManifest() == nil {
			continue
		}
		manifest := proto.CloneOf(o.GetManifest())
		if metadata := manifest.GetFields()["metadata"].GetStructValue(); metadata != nil && o.GetRevision() > 0 {
			number := structpb.NewStringValue(fmt.Sprint(o.GetRevision()))
			annotations := &structpb.Struct{Fields: map[string]*structpb.Value{"headroom.dev/revision": number}}
			metadata.Fields["annotations"] = structpb.NewStructValue(annotations)
		}
		if !asList {
			return manifest
		}
		items.Values = append(items.Values, structpb.NewStructValue(manifest))
	}
	return &structpb.Struct{Fields: map[string]*structpb.Value{
		"apiVersion": structpb.NewStringValue("v1"),
		"kind":       structpb.NewStringValue("List"),
		"items":      structpb.NewListValue(items),
	}}
}

// Applied says what became of each object and, for a dry run, which devices each class matches.
func (s Style) Applied(response *headroomv1.ApplyResponse, dryRun bool) string {
	p := &page{style: s}
	var rows [][]span
	for _, r := range response.GetResults() {
		o := r.GetObject()
		outcome := strings.ToLower(strings.TrimPrefix(r.GetOutcome().String(), "APPLY_OUTCOME_"))
		matches := count(r.GetDeviceCount(), "device") + when(r.GetNodeCount() > 0, " on "+count(r.GetNodeCount(), "node"))
		rows = append(rows, []span{
			text(o.GetName()),
			text(o.GetKind()),
			text(when(dryRun, "would be ") + outcome),
			revision(o),
			text(when(strings.HasSuffix(o.GetKind(), "Class"), matches)),
		})
	}
	p.table("", []string{"NAME", "KIND", "OUTCOME", "REVISION", "MATCHES"}, rows)
	for _, r := range response.GetResults() {
		rows = nil
		for _, d := range r.GetDevices() {
			rows = append(rows, []span{
				text(d.GetNode()),
				text(d.GetResource()),
				text(d.GetPool()),
				text(d.GetId()),
				text(strings.Join(pairs(d.GetAttributes()), " ")),
			})
		}
		title := "Devices of " + r.GetObject().GetName() + when(len(rows) < int(r.GetDeviceCount()), fmt.Sprintf(" (%d rows)", len(rows)))
		p.titled(title, []string{"NODE", "RESOURCE", "POOL", "ID", "VALUES"}, rows)
	}
	p.list("Warnings", response.GetWarnings())
	return p.out.String()
}
