package kube

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// servedList is what an API server answers to a list of one resource.
type servedList struct{ apiVersion, resource, kind, item string }

// readServed reads an API server that has the given lists. Its other core kinds are empty, and it serves no other group.
func readServed(t *testing.T, lists ...servedList) *cluster.Cluster {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		var resources []string
		for _, list := range lists {
			if strings.HasSuffix(r.URL.Path, "/"+list.apiVersion+"/"+list.resource) {
				fmt.Fprintf(w, `{"apiVersion": %q, "kind": "%sList", "items": [%s]}`, list.apiVersion, list.kind, list.item)
				return
			}
			if r.URL.Path == "/apis/"+list.apiVersion {
				resources = append(resources, fmt.Sprintf(`{"name": %q}`, list.resource))
			}
		}
		switch {
		case resources != nil:
			fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "APIResourceList", "resources": [%s]}`, strings.Join(resources, ","))
		case strings.HasPrefix(r.URL.Path, "/api/"):
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "PodList"}`)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	const format = "current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: %q}}]\n"
	if err := os.WriteFile(kubeconfig, fmt.Appendf(nil, format, server.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := Connect(kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	into := cluster.New(time.Now, time.Minute)
	notes, err := client.Read(t.Context(), into, slog.New(slog.NewTextHandler(t.Output(), nil)))
	if err != nil || notes != nil {
		t.Fatal(notes, err)
	}
	return into
}

func TestClusterThatServesOnlyV1beta1(t *testing.T) {
	const beta = "resource.k8s.io/v1beta1"
	const request = `"requests": [{"name": "r", "deviceClassName": "gpu"}]`
	snapshot := readServed(t,
		servedList{"v1", "nodes", "Node", `{"metadata": {"name": "n", "resourceVersion": "1"}}`},
		servedList{beta, "deviceclasses", "DeviceClass", `{"metadata": {"name": "gpu", "resourceVersion": "1"}}`},
		servedList{beta, "resourceslices", "ResourceSlice", `{"metadata": {"name": "s", "resourceVersion": "1"}, "spec": {
			"driver": "d.io", "nodeName": "n", "pool": {"name": "n", "resourceSliceCount": 1},
			"devices": [{"name": "g0", "basic": {"attributes": {"uuid": {"string": "GPU-0"}}}}]}}`},
		servedList{beta, "resourceclaims", "ResourceClaim", `{
			"metadata": {"namespace": "ns", "name": "c", "resourceVersion": "1"}, "spec": {"devices": {` + request + `}},
			"status": {"allocation": {"devices": {"results": [{"request": "r", "driver": "d.io", "pool": "n", "device": "g0"}]}}}}`},
		servedList{beta, "resourceclaimtemplates", "ResourceClaimTemplate", `{
			"metadata": {"namespace": "ns", "name": "t", "resourceVersion": "1"}, "spec": {"spec": {"devices": {` + request + `}}}}`},
	).Fleet.Snapshot()

	devices := snapshot.Get("n").Devices
	if len(devices) != 1 || devices[0].UUID != "GPU-0" {
		t.Errorf("got the devices %+v, want one with its attributes", devices)
	}
	if snapshot.Catalog.Find("DeviceClass", "gpu") == nil {
		t.Error("the DeviceClass is missing")
	}
	if claim := snapshot.Claim(model.ClaimKey("ns", "c", false)); claim == nil || len(claim.Results) != 1 {
		t.Errorf("got the claim %+v, want one that is allocated", claim)
	}
	if template := snapshot.Claim(model.ClaimKey("ns", "t", true)); template == nil || template.Spec.Requests[0].Class != "gpu" {
		t.Errorf("got the template %+v, want one that asks for the class", template)
	}
}

func TestClusterWithNetworksAndHyperNodes(t *testing.T) {
	snapshot := readServed(t,
		servedList{"k8s.cni.cncf.io/v1", "network-attachment-definitions", "NetworkAttachmentDefinition", `{"metadata": {
			"namespace": "ns", "name": "sriov", "resourceVersion": "1", "annotations": {"k8s.v1.cni.cncf.io/resourceName": "intel.com/vf"}}}`},
		servedList{"topology.volcano.sh/v1alpha1", "hypernodes", "HyperNode", `{
			"metadata": {"name": "leaf", "resourceVersion": "1"}, "spec": {"tier": 1}}`},
	).Fleet.Snapshot()

	network := kubeobject.Get[*kubeobject.NetworkAttachmentDefinition](snapshot.Objects, "ns", "sriov")
	if network == nil || network.Resource != "intel.com/vf" {
		t.Errorf("got the network %+v", network)
	}
	if got := snapshot.Topologies.List()[0]; got.Name != "volcano" || got.Depth("tier-1") != 1 {
		t.Errorf("got the topology %+v", got)
	}
}
