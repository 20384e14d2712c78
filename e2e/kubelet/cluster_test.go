//go:build kubelet

package kubelet

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	nrtv1 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/scrape"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestWatchOutlivesMissingRightsAndALostAPIServer(t *testing.T) {
	admin := &fleet{Cluster: theCluster(t)}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	admin.create(t, "/api/v1/namespaces", "{apiVersion: v1, kind: Namespace, metadata: {name: headroom}}")
	admin.create(t, "/api/v1/namespaces/headroom/serviceaccounts", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: headroom}}")
	token, err := admin.Client.CoreV1().ServiceAccounts("headroom").CreateToken(t.Context(), "headroom", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	check(t, err)
	check(t, admin.WriteKubeconfig(kubeconfig, token.Status.Token))
	f := startServer(t, "--kubeconfig", kubeconfig)
	f.await(t, "/readyz", "503.*RBAC forbids it(?s).*list and watch resourceslices.resource.k8s.io")
	f.run(t, 1, "", "advise", "--cpus", "1")
	wantIn(t, f.run(t, 1, "", "doctor"), "Fix: let Headroom's account list and watch pods")

	rights := release{f.Cluster, "headroom"}.render(t, "", "--show-only", "templates/aggregator-rbac.yaml")
	f.create(t, "/apis/rbac.authorization.k8s.io/v1/clusterroles", rights["ClusterRole/headroom"])
	f.create(t, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", rights["ClusterRoleBinding/headroom"])
	f.await(t, "/readyz", "^ok\n$")

	const dra = "/apis/resource.k8s.io/v1/"
	f.create(t, "/api/v1/nodes", "{apiVersion: v1, kind: Node, metadata: {name: dra}, status: {allocatable: {cpu: 8, memory: 8Gi, pods: 10}}}")
	f.create(t, dra+"deviceclasses", `{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: fpga}, spec: {selectors: [{cel: {expression: "device.driver == 'd.io'"}}]}}`)
	f.create(t, dra+"resourceslices", `{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: dra},
  spec: {driver: d.io, nodeName: dra, pool: {name: dra, generation: 1, resourceSliceCount: 1}, devices: [{name: a}, {name: b}]}}`)
	f.await(t, "/v1/classes/fpga", `"total":2`)
	wantIn(t, programs.Run(t, nil, "headroom", "classes", "--kubeconfig", kubeconfig).Stdout, "fpga")

	f.KillAPIServer()
	f.await(t, "/readyz", "503.*out of reach")
	check(t, f.StartAPIServer(t.Context()))
	f.create(t, dra+"namespaces/headroom/resourceclaims", `{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: c},
  spec: {devices: {requests: [{name: r, exactly: {deviceClassName: fpga}}]}}}`)
	check(t, f.Client.Discovery().RESTClient().Patch("application/merge-patch+json").AbsPath(dra+"namespaces/headroom/resourceclaims/c/status").
		Body([]byte(`{"status": {"allocation": {"devices": {"results": [{"request": "r", "driver": "d.io", "pool": "dra", "device": "a"}]}}}}`)).Do(t.Context()).Error())
	f.await(t, "/readyz", "^ok\n$")
	f.await(t, "/v1/classes/fpga", `"exclusive":1`)
	wantIn(t, f.server.Log(), "RBAC forbids it", "out of reach")
}

func TestNodeResourceTopologyIsPublishedOnChangeAndReadBack(t *testing.T) {
	f := startFleet(t, "--publish-node-resource-topology")
	node := f.startNode(t, "published", twoNUMA, singleNUMA)
	f.startExporter(t, node, clusterAccess(node)...)
	f.await(t, "/readyz", "^ok\nwarning: .*lacks the CustomResourceDefinition")
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/k8stopologyawareschedwg/noderesourcetopology-api").Output()
	check(t, err)
	definition, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), "manifests", "crd.yaml"))
	check(t, err)
	f.create(t, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", string(definition))

	const collection = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies"
	pod := admit(t, node, guaranteed(6, 1))
	fingerprint := podfingerprint.NewFingerprint(1)
	check(t, fingerprint.Add(node.Name, pod))
	var object nrtv1.NodeResourceTopology
	var text []byte
	programs.Eventually(t, func() error {
		text, err = f.Client.Discovery().RESTClient().Get().AbsPath(collection, node.Name).DoRaw(t.Context())
		if err != nil {
			return err
		}
		if !strings.Contains(string(text), fingerprint.Sign()) {
			return fmt.Errorf("the fingerprint is not yet the pod's: %s", text)
		}
		return json.Unmarshal(text, &object)
	})
	cpus := object.Zones[0].Resources[0]
	if got := fmt.Sprint(cpus.Name, cpus.Capacity.Value(), cpus.Allocatable.Value(), cpus.Available.Value()); got != "cpu16 14 8" {
		t.Errorf("got %s in %s", got, text)
	}
	wantIn(t, programs.Run(t, strings.NewReader(string(text)), "headroom", "advise", "--from", "-", "--cpus", "17", "--memory", "1Gi").Stdout, "needs 17 CPUs on one NUMA node; the best has 16")

	// A second aggregator has no exporter's report, and takes the object once it is another's.
	other := startFleet(t)
	other.awaitFit(t, node, guaranteed(17, 0), headroomv1.Basis_BASIS_TOTALS)
	check(t, f.Client.Discovery().RESTClient().Patch("application/merge-patch+json").AbsPath(collection, node.Name).
		Body([]byte(`{"metadata": {"labels": null}}`)).Do(t.Context()).Error())
	other.awaitFit(t, node, guaranteed(16, 0), headroomv1.Basis_BASIS_NUMA_TOTALS)

	writes := func() float64 {
		metrics, err := f.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
		check(t, err)
		count, err := scrape.Page(metrics).Sum(`apiserver_request_total\{code="20[01]".*resource="noderesourcetopologies".*verb="APPLY"`)
		check(t, err)
		return count
	}
	before := writes()
	described, err := f.describe(t.Context(), node)
	check(t, err)
	programs.Eventually(t, func() error {
		if now, err := f.describe(t.Context(), node); err != nil || now.LastSeen.AsTime().Equal(described.LastSeen.AsTime()) {
			return fmt.Errorf("the exporter has not been heard again: %w", err)
		}
		return nil
	})
	if after := writes(); after != before {
		t.Errorf("%g writes of an unchanged node", after-before)
	}
}
