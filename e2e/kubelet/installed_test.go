//go:build kubelet

package kubelet

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/scrape"
	"github.com/headroom/headroom/e2e/lab"
)

// These are as kubectl port-forward would give them.
const (
	aggregatorURL   = "https://127.0.0.1:19411"
	exporterAddress = "127.0.0.1:19410"
)

var exporterLabels = labels.Set{"app.kubernetes.io/component": "exporter"}

// installed is the chart with a database of the operator's, as the extender of the cluster's own scheduler.
type installed struct {
	*site
	node   *lab.Node
	caFile string
	// schedulerDir has the files of the scheduler's Secret, as an operator would copy them.
	schedulerDir string
}

func installChart(t *testing.T) *installed {
	t.Helper()
	in := &installed{site: startSite(t, "live", singleNUMA), schedulerDir: t.TempDir()}
	in.node = in.pool.nodes[0]
	setTaints := func(taints string) {
		patch := fmt.Appendf(nil, `{"spec": {"taints": %s}}`, taints)
		_, err := in.Client.CoreV1().Nodes().Patch(t.Context(), in.node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		check(t, err)
	}
	setTaints(`[{"key": "dedicated", "effect": "NoSchedule"}]`)
	in.pool.create(t, "/api/v1/namespaces/"+in.name+"/secrets",
		fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: headroom-database}, stringData: {url: %q}}", database.Start(t, "").URL()))
	in.install(t, in.values())
	in.awaitReady(t, exporterLabels)

	// The taint has shown that the exporter tolerates it, and would only keep the tests' pods away.
	setTaints("null")
	in.scheduler.Stop()
	in.startScheduler(t)
	in.caFile = in.pool.connectTo(t, in.site)
	return in
}

func (in *installed) values() string {
	return fmt.Sprintf(installedValues, in.Kubeconfig, in.schedulerDir)
}

// startScheduler runs kube-scheduler on the chart's files, at a verbosity at which it logs its configuration.
func (in *installed) startScheduler(t *testing.T) {
	t.Helper()
	for name, content := range in.secret(t, in.name+"-scheduler") {
		check(t, os.WriteFile(filepath.Join(in.schedulerDir, name), content, 0o600))
	}
	config := filepath.Join(in.schedulerDir, "config.yaml")
	command := exec.Command("kube-scheduler", "--config", config, "--secure-port=0", "--leader-elect=false", "--v=2")
	scheduler, err := lab.Start(in.name+".kube-scheduler", command)
	check(t, err)
	t.Cleanup(scheduler.Stop)
}

// connectTo makes the fleet ask a site's aggregator, as its admin. It returns a file with the aggregator's authority.
func (f *fleet) connectTo(t *testing.T, s *site) (caFile string) {
	t.Helper()
	published, err := s.Client.CoreV1().ConfigMaps(s.name).Get(t.Context(), s.name+"-ca", metav1.GetOptions{})
	check(t, err)
	authority := []byte(published.Data["ca.crt"])
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	f.url = aggregatorURL
	f.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	f.token = string(s.secret(t, s.name+"-tokens")["admin"])

	caFile = filepath.Join(t.TempDir(), "ca.crt")
	check(t, os.WriteFile(caFile, authority, 0o600))
	return caFile
}

// awaitReady waits until the labels match just one pod, and that has passed its probes.
func (in *installed) awaitReady(t *testing.T, selector fmt.Stringer) (pod corev1.Pod) {
	t.Helper()
	(&pool{fleet: &fleet{Cluster: in.Cluster}, name: in.name}).awaitPods(t, selector.String(), func(pods []corev1.Pod) error {
		if len(pods) != 1 {
			return fmt.Errorf("%d pods have the labels %s", len(pods), selector)
		}
		pod = pods[0]
		if !slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Ready }) {
			return fmt.Errorf("%s is not ready: %+v", pod.Name, pod.Status)
		}
		return nil
	})
	return pod
}

// await waits until the status code and the body of the answer to "METHOD PATH" match a pattern, and returns them.
func (in *installed) await(t *testing.T, token, call, pattern string) (reply string) {
	t.Helper()
	method, path, _ := strings.Cut(call, " ")
	programs.Eventually(t, func() error {
		request, err := http.NewRequestWithContext(t.Context(), method, aggregatorURL+path, nil)
		check(t, err)
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := in.pool.client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		reply = fmt.Sprintf("%d %s", response.StatusCode, body)
		if !regexp.MustCompile(pattern).MatchString(reply) {
			return fmt.Errorf("%s lacks %q: %.2000s", call, pattern, reply)
		}
		return err
	})
	return reply
}

// awaitSources waits until the exporter reads these sources, and fails to read none.
func awaitSources(t *testing.T, sources string) {
	t.Helper()
	want := map[string]float64{}
	for source := range strings.FieldsSeq(sources) {
		want[`headroom_source_success\{source="`+source+`"`] = 1
	}
	programs.Eventually(t, func() error {
		page, err := scrape.Try(exporterAddress)
		if failing := page.Lines(`headroom_source_success\S+ 0`); len(failing) > 0 {
			return fmt.Errorf("sources fail: %v", failing)
		}
		return cmp.Or(err, page.Check(want))
	})
}

// tokenOf makes a service account, and gives it a token for Headroom.
func (in *installed) tokenOf(t *testing.T, name string) string {
	t.Helper()
	accounts := in.Client.CoreV1().ServiceAccounts(in.name)
	_, err := accounts.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	check(t, err)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{"headroom"}}}
	request, err = accounts.CreateToken(t.Context(), name, request, metav1.CreateOptions{})
	check(t, err)
	return request.Status.Token
}

// containerProcess returns the folder in /proc of a program of the image, and its status.
func containerProcess(t *testing.T, program string) (folder, status string) {
	t.Helper()
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		if line, _ := os.ReadFile(folder + "/cmdline"); strings.HasPrefix(string(line), "/usr/local/bin/"+program+"\x00") {
			status, err := os.ReadFile(folder + "/status")
			check(t, err)
			return folder, string(status)
		}
	}
	t.Fatalf("%s is not running", program)
	return "", ""
}
