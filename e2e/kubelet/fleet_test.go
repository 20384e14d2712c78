//go:build kubelet

package kubelet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/lab"
	"github.com/headroom/headroom/e2e/lab/hardware"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// fleet is `headroom serve`, watching the lab's cluster.
type fleet struct {
	*lab.Cluster
	server           *programs.Process
	url, grpcAddress string
	// client and token are set for an aggregator that the chart has installed.
	client *http.Client
	token  string
}

func theCluster(t *testing.T) *lab.Cluster {
	t.Helper()
	if hostLacks != nil {
		t.Skip(hostLacks)
	}
	cluster, err := startCluster()
	check(t, err)
	return cluster
}

func startFleet(t *testing.T, flags ...string) *fleet {
	t.Helper()
	f := startServer(t, append(flags, "--kubeconfig", theCluster(t).Kubeconfig)...)
	f.await(t, "/readyz", "^ok")
	return f
}

func startServer(t *testing.T, flags ...string) *fleet {
	t.Helper()
	// Not t.TempDir, whose parent the account that runs Postgres may not enter.
	dataDir, err := os.MkdirTemp("/run", "headroom")
	check(t, err)
	server := programs.Start(t, "headroom", append([]string{"serve", "--data-dir", dataDir, "--http-address", "127.0.0.1:0", "--grpc-address", "127.0.0.1:0"}, flags...)...)
	addresses := server.Await(`msg=serving http=(\S+) grpc=(\S+)`)
	return &fleet{Cluster: theCluster(t), server: server, url: "http://" + addresses[0], grpcAddress: addresses[1]}
}

// await waits until a route's answer, or its refusal, matches a pattern.
func (f *fleet) await(t *testing.T, path, pattern string) {
	t.Helper()
	programs.Eventually(t, func() error {
		reply, err := f.send(t.Context(), http.MethodGet, path, nil)
		if err != nil {
			reply = []byte(err.Error())
		}
		if !regexp.MustCompile(pattern).Match(reply) {
			return fmt.Errorf("%s lacks %q: %.2000s", path, pattern, reply)
		}
		return nil
	})
}

// run gives a command's output, and fails unless it exits with a code.
func (f *fleet) run(t *testing.T, code int, stdin string, args ...string) string {
	t.Helper()
	result := programs.Run(t, strings.NewReader(stdin), "headroom", append(args, "--server", f.url)...)
	if result.Code != code {
		t.Fatalf("headroom %v: %+v", args, result)
	}
	return result.Stdout
}

// create takes an object in YAML, and the path of its collection.
func (f *fleet) create(t *testing.T, path, object string) {
	t.Helper()
	check(t, f.Client.Discovery().RESTClient().Post().AbsPath(path).SetHeader("Content-Type", "application/yaml").Body([]byte(object)).Do(t.Context()).Error())
}

func (f *fleet) startNode(t *testing.T, name string, shape hardware.Shape, policy lab.Policy) *lab.Node {
	t.Helper()
	node, err := f.StartNode(t.Context(), name, shape, policy)
	check(t, err)
	t.Cleanup(node.Stop)
	return node
}

// clusterAccess is the exporter's flags for reading the kubelet's API and its own Node.
func clusterAccess(node *lab.Node) []string {
	return []string{
		"--kubelet-url", node.KubeletURL, "--kubelet-insecure-tls",
		"--kube-api-url", lab.APIServerURL, "--kube-token-file", lab.TokenFile, "--kube-ca-file", lab.CAFile,
	}
}

func (f *fleet) startExporter(t *testing.T, node *lab.Node, flags ...string) *lab.Process {
	t.Helper()
	exporter, err := node.Start(programs.Path(t, "headroom-exporter"), slices.Concat(flags, []string{
		"--aggregator", f.grpcAddress, "--node-name", node.Name,
		"--web.listen-address", "127.0.0.1:0", "--state-dir", "/var/lib/headroom",
	})...)
	check(t, err)
	t.Cleanup(exporter.Stop)
	return exporter
}

func (f *fleet) send(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, f.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if f.token != "" {
		request.Header.Set("Authorization", "Bearer "+f.token)
	}
	response, err := cmp.Or(f.client, http.DefaultClient).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return reply, err
}

func (f *fleet) call(ctx context.Context, method, path string, body []byte, into proto.Message) error {
	reply, err := f.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	return protojson.Unmarshal(reply, into)
}

func (f *fleet) describe(ctx context.Context, node *lab.Node) (*headroomv1.Node, error) {
	described := &headroomv1.Node{}
	return described, f.call(ctx, http.MethodGet, "/v1/nodes/"+node.Name, nil, described)
}

// advise asks about one node. The pod goes as its author wrote it, without the API server's defaults.
func (f *fleet) advise(ctx context.Context, node *lab.Node, spec corev1.PodSpec) (*headroomv1.Advice, error) {
	// The UID says that the API server has accepted the pod. The lab's API server lets a pod state its own overhead.
	manifest, err := json.Marshal(corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: "next", UID: "next"}, Spec: spec,
	})
	if err != nil {
		return nil, err
	}
	advice := &headroomv1.Advice{}
	return advice, f.call(ctx, http.MethodPost, "/v1/advice/manifest?options.candidates="+node.Name, manifest, advice)
}
