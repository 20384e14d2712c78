//go:build kubelet

package scheduler

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/headroom/headroom/e2e/internal/programs"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func (c *testCluster) advise(manifest string) *headroomv1.Advice {
	c.t.Helper()
	advice := &headroomv1.Advice{}
	c.ask("advise", "/v1/advice/manifest", manifest, advice)
	return advice
}

// fits returns the room for each pod, in the pods' order.
func (c *testCluster) fits(manifests []string) []*headroomv1.PodFits {
	c.t.Helper()
	fits := &headroomv1.Fits{}
	c.ask("fits", "/v1/fits/manifest", "---\n"+strings.Join(manifests, "\n---\n"), fits)
	if len(fits.Pods) != len(manifests) {
		c.t.Fatalf("asked about %d pods, and got %v", len(manifests), fits)
	}
	return fits.Pods
}

// ask runs a command that reads the cluster itself, and so cannot be out of date.
// The server that watches the cluster must then come to give the same answer.
func (c *testCluster) ask(command, route, manifest string, answer proto.Message) {
	c.t.Helper()
	result := programs.Run(c.t, strings.NewReader(manifest), "headroom", command, "--kubeconfig", c.Kubeconfig, "-f", "-", "-o", "json")
	if err := protojson.Unmarshal([]byte(result.Stdout), answer); err != nil {
		c.t.Fatalf("headroom %s gave %+v for %s", command, result, manifest)
	}
	programs.Eventually(c.t, func() error {
		served := answer.ProtoReflect().New().Interface()
		if err := c.post(route, manifest, served); err != nil {
			return err
		}
		if diff := cmp.Diff(answer, served, protocmp.Transform(), protocmp.IgnoreFields(answer, "warnings")); diff != "" {
			return fmt.Errorf("the answers differ (-command +server):\n%s", diff)
		}
		return nil
	})
}

func (c *testCluster) post(route, manifest string, answer proto.Message) error {
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodPost, "http://"+c.headroom.HTTP+route, strings.NewReader(manifest))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", route, response.Status, body)
	}
	return protojson.Unmarshal(body, answer)
}
