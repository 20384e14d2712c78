//go:build kubelet

package kubelet

import (
	"fmt"
	"regexp"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom/headroom/e2e/internal/programs"
)

const headroomAPI = "/apis/headroom.dev/v1/"

func resourceClass(name, spec string) string {
	return fmt.Sprintf("{apiVersion: headroom.dev/v1, kind: ResourceClass, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// awaitRow waits until the row that kubectl get would print for an object matches a pattern.
func (s *site) awaitRow(t *testing.T, object, pattern string) {
	t.Helper()
	programs.Eventually(t, func() error {
		text, err := s.Client.Discovery().RESTClient().Get().AbsPath(headroomAPI+object).
			SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(t.Context())
		check(t, err)
		row := fmt.Sprint(decode[metav1.Table](t, string(text)).Rows[0].Cells)
		if !regexp.MustCompile(pattern).MatchString(row) {
			return fmt.Errorf("the row %s lacks %q", row, pattern)
		}
		return nil
	})
}

// testCustomResources needs the class "applied-first", from 'headroom apply'.
func testCustomResources(t *testing.T, s *site) {
	api := s.Client.Discovery().RESTClient()
	const gpus = "resourceName: example.com/gpu"
	s.pool.create(t, headroomAPI+"resourceclasses", resourceClass("gpus", gpus))
	s.pool.create(t, headroomAPI+"resourceclasses", resourceClass("applied-first", "resourceName: example.com/nic"))
	s.pool.create(t, headroomAPI+"resourcepools", `{apiVersion: headroom.dev/v1, kind: ResourcePool, metadata: {name: licences},
  spec: {resources: [{name: solver, scalar: 2.5}, {name: vlan, ranges: [100-199, 300]}]}}`)
	s.pool.create(t, headroomAPI+"topologies", "{apiVersion: headroom.dev/v1, kind: Topology, metadata: {name: pools}, spec: {levels: [{nodeLabel: pool}]}}")
	s.pool.create(t, headroomAPI+"workloadkinds", `{apiVersion: headroom.dev/v1, kind: WorkloadKind, metadata: {name: trainers.example.com},
  spec: {kind: Trainer, podSets: [{template: spec.template}]}}`)

	s.awaitRow(t, "resourceclasses/gpus", `^.gpus 8 8 8 0 True`)
	s.awaitRow(t, "resourcepools/licences", `solver 2.5/2.5, vlan 101/101 True`)
	s.awaitRow(t, "topologies/pools", `^.pools 1 True`)
	s.awaitRow(t, "workloadkinds/trainers.example.com", `Trainer True`)
	s.awaitPlugin(t, "FITS", "advise", "--class", "gpus=1")

	t.Run("the API server refuses what the schema can tell", func(t *testing.T) {
		for spec, want := range map[string]string{
			"": "needs a resourceName",
			"resourceSelector: [{matchExpressions: [{key: memory, operator: Above}]}]": `Unsupported value: "Above"`,
		} {
			err := api.Post().AbsPath(headroomAPI+"resourceclasses").SetHeader("Content-Type", "application/yaml").Body([]byte(resourceClass("bad", spec))).Do(t.Context()).Error()
			wantIn(t, fmt.Sprint(err), want)
		}
	})

	t.Run("an invalid change is in the status, and the last revision stays", func(t *testing.T) {
		patch := `{"spec": {"resourceSelector": [{"matchExpressions": [{"key": "memory", "operator": "Gt", "values": ["much"]}]}]}}`
		check(t, api.Patch(types.MergePatchType).AbsPath(headroomAPI+"resourceclasses/gpus").Body([]byte(patch)).Do(t.Context()).Error())
		s.awaitRow(t, "resourceclasses/gpus", `^.gpus 8 8 8 0 False spec.resourceSelector.*much`)
	})

	t.Run("a clash is reported and deletes nothing", func(t *testing.T) {
		s.awaitRow(t, "resourceclasses/applied-first", `False .*'headroom apply' defined that name first`)
		s.awaitPlugin(t, "ResourceClass applied-first from a custom resource is not in force", "doctor")
		s.awaitPlugin(t, "change it with kubectl", "delete", "class", "gpus")

		check(t, api.Delete().AbsPath(headroomAPI+"resourceclasses").Do(t.Context()).Error())
		s.awaitPlugin(t, "there is no ResourceClass gpus", "get", "class", "gpus")
		s.awaitPlugin(t, "example.com/gpu", "get", "class", "applied-first", "-o", "yaml")
	})

	for _, resource := range []string{"resourcepools", "topologies", "workloadkinds"} {
		check(t, api.Delete().AbsPath(headroomAPI+resource).Do(t.Context()).Error())
	}
}
