package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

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
			text(o.GetName()), text(o.GetKind()), revision(o), text(o.GetSource()),
			text(when(o.GetCreatedAt() != nil, o.GetCreatedAt().AsTime().Format(time.RFC3339))), text(gist(o.GetManifest())),
		})
	}
	p.table("", []string{"NAME", "KIND", "REVISION", "SOURCE", "SINCE", "DEFINITION"}, rows)
	if rows == nil {
		p.line(text("None are defined. 'headroom apply' defines them."))
	}
	return p.out.String()
}

// gist says in a short line what a manifest defines.
func gist(manifest *structpb.Struct) string {
	if manifest == nil {
		return "deleted"
	}
	field := func(v *structpb.Value, name string) *structpb.Value { return v.GetStructValue().GetFields()[name] }
	each := func(v *structpb.Value, separator string, describe func(*structpb.Value) string) string {
		var parts []string
		for _, item := range v.GetListValue().GetValues() {
			parts = append(parts, describe(item))
		}
		return strings.Join(parts, separator)
	}
	spec := manifest.GetFields()["spec"]
	terms := each(field(spec, "resourceSelector"), " or ", func(term *structpb.Value) string {
		return each(field(term, "matchExpressions"), " and ", func(e *structpb.Value) string {
			return join(" ", field(e, "key").GetStringValue(), field(e, "operator").GetStringValue(), each(field(e, "values"), ",", (*structpb.Value).GetStringValue))
		})
	})
	line := []rune(strings.Join(strings.Fields(join(": ", field(spec, "resourceName").GetStringValue(), terms,
		each(field(spec, "selectors"), " && ", func(s *structpb.Value) string { return field(field(s, "cel"), "expression").GetStringValue() }),
		each(field(spec, "levels"), " > ", func(l *structpb.Value) string {
			return cmp.Or(field(l, "name").GetStringValue(), field(l, "nodeLabel").GetStringValue())
		}),
		each(field(spec, "nodes"), ",", (*structpb.Value).GetStringValue),
		each(field(spec, "resources"), ", ", func(r *structpb.Value) string { return field(r, "name").GetStringValue() }))), " "))
	const most = 70
	return string(line[:min(len(line), most)]) + when(len(line) > most, "...")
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
			annotations := &structpb.Struct{Fields: map[string]*structpb.Value{"headroom.dev/revision": structpb.NewStringValue(fmt.Sprint(o.GetRevision()))}}
			metadata.Fields["annotations"] = structpb.NewStructValue(annotations)
		}
		if !asList {
			return manifest
		}
		items.Values = append(items.Values, structpb.NewStructValue(manifest))
	}
	return &structpb.Struct{Fields: map[string]*structpb.Value{
		"apiVersion": structpb.NewStringValue("v1"), "kind": structpb.NewStringValue("List"), "items": structpb.NewListValue(items),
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
			text(o.GetName()), text(o.GetKind()), text(when(dryRun, "would be ") + outcome), revision(o), text(when(strings.HasSuffix(o.GetKind(), "Class"), matches)),
		})
	}
	p.table("", []string{"NAME", "KIND", "OUTCOME", "REVISION", "MATCHES"}, rows)
	for _, r := range response.GetResults() {
		rows = nil
		for _, d := range r.GetDevices() {
			rows = append(rows, []span{text(d.GetNode()), text(d.GetResource()), text(d.GetPool()), text(d.GetId()), text(strings.Join(pairs(d.GetAttributes()), " "))})
		}
		title := "Devices of " + r.GetObject().GetName() + when(len(rows) < int(r.GetDeviceCount()), fmt.Sprintf(" (%d rows)", len(rows)))
		p.titled(title, []string{"NODE", "RESOURCE", "POOL", "ID", "VALUES"}, rows)
	}
	p.list("Warnings", response.GetWarnings())
	return p.out.String()
}
