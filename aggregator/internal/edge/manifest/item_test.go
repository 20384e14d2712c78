package manifest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/internal/seeded"
)

// drawObject returns a JSON object with some of the members, in any order and perhaps repeated.
func drawObject(t *rapid.T, members []string) string {
	space := rapid.SampledFrom([]string{"", "\n    "}).Draw(t, "space")
	chosen := rapid.SliceOfN(rapid.SampledFrom(members), 0, 6).Draw(t, "members")
	return "{" + space + strings.Join(chosen, ","+space) + space + "}"
}

func TestItemOfAListIsReadAsKubernetesReadsIt(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		metadata := drawObject(t, []string{
			`"name": "a"`, `"n\u0061me": "b"`, `"Name": "c"`, `"namespace": "n"`, `"resourceVersion": "7"`,
			`"labels": {"name": "x"}`, `"labels": {"kind": null}`, `"managedFields": [{"fieldsV1": {"f:spec": {}}}]`,
			`"ownerReferences": [{"kind": "Job", "name": "j"}]`, `"creationTimestamp": null`,
		})
		text := drawObject(t, []string{
			`"kind": "Pod"`, `"Kind": "Node"`, `"metadata": ` + metadata, `"metadata": ` + metadata, `"metadata": null`, `"news": [1.5]`,
			`"spec": {"containers": [{"resources": {"limits": {"cpu": 1.5, "memory": null}}}]}`,
			`"spec": {"nodeName": "n", "containers": [{"name": "c"}], "tolerations": [], "priority": null}`,
			`"status": {"startTime": "2026-01-01T00:00:00Z"}`,
		})
		var want corev1.Pod
		if err := kjson.Unmarshal([]byte(text), &want); err != nil {
			t.Fatal(err)
		}
		want.ManagedFields = nil

		objects, err := decodeAll(strings.NewReader(fmt.Sprintf(`{"kind": "PodList", "apiVersion": "v1", "items": [%s]}`, text)))
		if err != nil || len(objects) != 1 || !json.Valid(objects[0].JSON) {
			t.Fatalf("got %s, %v", objects, err)
		}
		o := objects[0]
		var got corev1.Pod
		if err := o.Into(&got); err != nil {
			t.Fatal(err)
		}
		wantHeader := []string{"Pod", want.Namespace, want.Name, want.ResourceVersion}
		if diff := cmp.Diff(want, got) + cmp.Diff(wantHeader, []string{o.Kind, o.Namespace, o.Name, o.ResourceVersion}); diff != "" {
			t.Fatal(diff)
		}
	})
}
