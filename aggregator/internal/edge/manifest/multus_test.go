package manifest

import (
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func podAnnotated(annotations, spec string) []byte {
	return []byte("apiVersion: v1\nkind: Pod\nmetadata: {name: w, annotations: {" + annotations + "}}\nspec: {" + spec + "}")
}

func podOnNetworks(annotation string) []byte {
	return podAnnotated(networksAnnotation+": "+strconv.Quote(annotation), "containers: [{name: app}]")
}

func TestBothFormsOfTheNetworksAnnotation(t *testing.T) {
	for annotation, want := range map[string][]string{
		"":                          nil,
		"[]":                        nil,
		"a, infra/b@net1 ,a@net2\n": {"a", "infra/b", "a"},
		"\n" + `[{"name": "a", "ips": ["10.0.0.1/24"]}, {"name": "b", "namespace": "infra"}]`: {"a", "infra/b"},
	} {
		request, _, err := Request(podOnNetworks(annotation), "f")
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, request.GetPods()[0].GetNetworks()); diff != "" {
			t.Errorf("%q: %s", annotation, diff)
		}
	}
}

func TestMalformedNetworksAnnotation(t *testing.T) {
	for _, annotation := range []string{"a b", "a,", "a/b/c", `[{"name": "a"}`, `{"name": "a"}`, `[{"namespace": "a"}]`} {
		_, _, err := Request(podOnNetworks(annotation), "f")
		wantBadInput(t, err, "f: document 1 (Pod w): metadata.annotations.k8s.v1.cni.cncf.io/networks: ")
	}
}
