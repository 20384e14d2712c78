//go:build kubelet

package kubelet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/scrape"
	"github.com/headroom/headroom/e2e/lab"
)

const installedValues = `
aggregator:
  tolerations: [{key: dedicated, operator: Exists}]
  config:
    classes.yaml: "{apiVersion: headroom.dev/v1, kind: Topology, metadata: {name: from-values}, spec: {levels: [{name: rack, nodeLabel: example.com/rack}]}}"
  shapes:
    wide.yaml: "{apiVersion: v1, kind: Pod, metadata: {name: wide}, spec: {containers: [{name: app, resources: {limits: {cpu: 4, memory: 1Gi}}}]}}"
auth: {serviceAccounts: {reader: [headroom-live/viewer]}}
extender: {enabled: true, mode: enforce, bind: true, scheduler: {kubeconfig: %s, clientCertificateDir: %s, address: "127.0.0.1:19411"}}
`

func TestChartRunsOnAKubelet(t *testing.T) {
	in := installChart(t)
	admin := string(in.secret(t, in.name+"-tokens")["admin"])
	reader := string(in.secret(t, in.name+"-tokens")["reader"])
	admit(t, in.node, guaranteed(10, 2))

	t.Run("the exporter reads the node with no capability, and takes no CPU", func(t *testing.T) {
		awaitSources(t, "machine cgroups pod_resources pod_resources_allocatable cpu_manager memory_manager device_manager kubelet_config pod_logs")
		programs.Eventually(t, func() error {
			return scrape.Get(t, exporterAddress).Check(map[string]float64{`headroom_numa_cpus\{.*state="exclusive"`: 10, `headroom_numa_devices\{.*state="exclusive"`: 2})
		})
	})
	t.Run("the budget and the monitors find the pods", func(t *testing.T) {
		programs.Eventually(t, func() error {
			budget, err := in.Client.PolicyV1().PodDisruptionBudgets(in.name).Get(t.Context(), in.name, metav1.GetOptions{})
			if err == nil && budget.Status.CurrentHealthy != 1 {
				return fmt.Errorf("%+v", budget.Status)
			}
			return err
		})
		objects := in.render(t, "monitors: {enabled: true}")
		for _, component := range []string{"exporter", "aggregator"} {
			monitor := decode[struct {
				Spec struct {
					Selector            metav1.LabelSelector
					PodMetricsEndpoints []struct{ Port string }
				}
			}](t, objects["PodMonitor/"+in.name+"-"+component]).Spec
			selector, err := metav1.LabelSelectorAsSelector(&monitor.Selector)
			check(t, err)
			container := in.awaitReady(t, selector).Spec.Containers[0]
			if container.Name != component || container.Ports[0].Name != monitor.PodMetricsEndpoints[0].Port {
				t.Errorf("the monitor %+v finds %+v", monitor, container)
			}
		}
	})
	t.Run("with the operator's Secret there is no Postgres", func(t *testing.T) {
		found, err := in.Client.AppsV1().StatefulSets(in.name).List(t.Context(), metav1.ListOptions{})
		if err != nil || len(found.Items) > 0 {
			t.Errorf("got %v, %v", found, err)
		}
	})

	t.Run("both are confined", func(t *testing.T) {
		exporter, status := containerProcess(t, "headroom-exporter")
		wantIn(t, status, "CapEff:\t0000000000000000")
		aggregator, status := containerProcess(t, "headroom")
		wantIn(t, status, "CapEff:\t0000000000000000", "Uid:\t65532")
		for _, folder := range []string{aggregator + "/root", exporter + "/root", exporter + "/root/host/var/lib/kubelet", exporter + "/root/host/var/log/pods"} {
			if err := unix.Access(folder, unix.W_OK); !errors.Is(err, unix.EROFS) {
				t.Errorf("%s is not read-only: %v", folder, err)
			}
		}
	})
	t.Run("its reports reach advice", func(t *testing.T) {
		programs.Eventually(t, func() error {
			result := programs.Run(t, nil, "headroom", "advise", "--cpus", "17", "--memory", "1Gi", "--candidates", in.node.Name,
				"--server", aggregatorURL, "--ca-file", in.caFile, "--token", admin)
			if !strings.Contains(result.Stdout, "needs 17 CPUs on one NUMA node") {
				return fmt.Errorf("%+v", result)
			}
			return nil
		})
	})
	t.Run("callers need a token and a role", func(t *testing.T) {
		in.await(t, "", "GET /v1/nodes", "^401")
		in.await(t, in.tokenOf(t, "stranger"), "GET /v1/nodes", "^40[13]")
		in.await(t, in.tokenOf(t, "viewer"), "GET /v1/nodes/live-0", "(?s)^200.*pod_resources")
		in.await(t, reader, "POST /v1/extender/filter", "^403")
		in.await(t, reader, "GET /metrics", `(?s)^200.*shape="[^"]*wide"`)
		in.await(t, reader, "GET /readyz", "^200 ok\n$")
		wantIn(t, programs.Run(t, nil, "headroom", "get", "topologies", "--server", aggregatorURL, "--ca-file", in.caFile, "--token", reader).Stdout, "from-values")
	})
	t.Run("an exporter cannot report another node", func(t *testing.T) {
		(&fleet{Cluster: in.Cluster}).create(t, "/api/v1/nodes", "{apiVersion: v1, kind: Node, metadata: {name: neighbour}}")
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "misnamed"}, Spec: in.awaitReady(t, exporterLabels).Spec}
		pod.Spec.Containers[0].Args = append(pod.Spec.Containers[0].Args, "--node-name=neighbour", "--web.listen-address=127.0.0.1:0", "--state-dir=/var/lib/headroom-exporter/misnamed")
		_, err := in.Client.CoreV1().Pods(in.name).Create(t.Context(), pod, metav1.CreateOptions{})
		check(t, err)
		programs.Eventually(t, func() error {
			if log, _ := os.ReadFile(filepath.Join(lab.LogDir(), "misnamed.log")); !strings.Contains(string(log), "PermissionDenied") {
				return fmt.Errorf("it has not been refused: %s", log)
			}
			return nil
		})
		if reply := in.await(t, reader, "GET /v1/nodes/neighbour", "^200"); strings.Contains(reply, "pod_resources") {
			t.Errorf("its report was taken: %s", reply)
		}
	})
	t.Run("the scheduler asks the extender, which binds", func(t *testing.T) {
		for name, cpus := range map[string]int64{"wide": 17, "narrow": 2} {
			spec := guaranteed(cpus, 0)
			spec.NodeSelector = map[string]string{corev1.LabelHostname: in.node.Name}
			_, err := in.Client.CoreV1().Pods(in.node.Name).Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
			check(t, err)
		}
		in.await(t, reader, "GET /v1/explanation?namespace=live-0&name=wide", "Headroom: needs 17 CPUs on one NUMA node")
		in.await(t, reader, "GET /metrics", `headroom_extender_binds_total\{result="held"\} 1`)
	})
	t.Run("the scheduler's log has no credential", func(t *testing.T) {
		log, err := os.ReadFile(filepath.Join(lab.LogDir(), in.name+".kube-scheduler.log"))
		check(t, err)
		wantIn(t, string(log), "urlPrefix: https://127.0.0.1:19411/v1/extender")
		wantNoSecretIn(t, string(log), in.secret(t, in.name+"-scheduler")["tls.key"], in.secret(t, in.name+"-tokens")["scheduler"])
	})
	t.Run("with the kubelet's API, the exporter's role is enough", func(t *testing.T) {
		in.install(t, in.values(), "--set", "exporter.kubelet.api.enabled=true,exporter.kubelet.api.insecureTLS=true")
		awaitSources(t, "configz pods node")
	})
}
