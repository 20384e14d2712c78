package objectkind

import (
	"strings"
	"testing"
)

func TestMalformedNetworkObjects(t *testing.T) {
	member := func(fields string) string {
		return "{metadata: {name: x}, spec: {tier: 1, members: [{" + fields + "}]}}"
	}
	annotated := func(annotation string) string {
		return "metadata: {name: x, annotations: {k8s.v1.cni.cncf.io/" + annotation + "}}"
	}
	for _, c := range []struct{ kind, text, want string }{
		{"HyperNode", "metadata: {name: x}", "spec.tier: missing"},
		{"HyperNode", "{metadata: {name: x}, spec: {tier: top}}", `spec.tier: "top" is not a whole number`},
		{"HyperNode", member("type: Rack"), "spec.members[0].type: must be Node or HyperNode"},
		{"HyperNode", member("type: Node"), "spec.members[0].selector: needs exactly one"},
		{"HyperNode", member("type: Node, selector: {regexMatch: {pattern: '('}}"), "spec.members[0].selector.regexMatch.pattern: "},
		{"HyperNode", member("type: Node, selector: {labelMatch: {matchLabels: {'a b': c}}}"), "spec.members[0].selector.labelMatch: "},
		{"NetworkAttachmentDefinition", annotated("resourceName: cpu"), "metadata.annotations.k8s.v1.cni.cncf.io/resourceName: "},
		{"NetworkAttachmentDefinition", annotated("nodeSelector: 'a=b,c=d'"), "metadata.annotations.k8s.v1.cni.cncf.io/nodeSelector: "},
	} {
		_, err := Find("", c.kind).Convert(decode(t, c.kind, c.text))
		if err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.text, err, c.want)
		}
	}
}
