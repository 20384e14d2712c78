//go:build kubelet

package kubelet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/headroom/headroom/e2e/internal/programs"
)

func TestChartWithItsDefaults(t *testing.T) {
	s := startSite(t, "defaults", singleNUMA)
	node := s.pool.nodes[0]
	check(t, node.WriteFile("/var/lib/kubelet/kubeconfig", []byte("a credential")))

	t.Run("the plugin answers from the API alone before the install", func(t *testing.T) {
		result := s.plugin(t, s.Kubeconfig, "advise", "--cpus", "17", "--memory", "1Gi")
		wantIn(t, result.Stdout+result.Stderr, "FITS", "by totals", "answering from the Kubernetes API alone")
	})

	s.install(t, "")

	t.Run("the exporter, Postgres and the aggregator give a first answer", func(t *testing.T) {
		awaitSources(t, "machine cgroups pod_resources pod_resources_allocatable cpu_manager memory_manager device_manager configz pod_logs")
		s.awaitPlugin(t, "needs 17 CPUs on one NUMA node", "advise", "--cpus", "17", "--memory", "1Gi")
		if result := s.plugin(t, s.Kubeconfig, "doctor"); result.Code != 0 {
			t.Errorf("%+v", result)
		}
	})

	t.Run("the exporter sees no credential of the node", func(t *testing.T) {
		exporter, _ := containerProcess(t, "headroom-exporter")
		kubeletDir := filepath.Join(exporter, "root/host/var/lib/kubelet")
		if content, err := os.ReadFile(filepath.Join(kubeletDir, "kubeconfig")); err != nil || len(content) > 0 {
			t.Errorf("the kubeconfig has %q, %v", content, err)
		}
		for _, folder := range []string{"pods", "pki"} {
			if entries, err := os.ReadDir(filepath.Join(kubeletDir, folder)); err != nil || len(entries) > 0 {
				t.Errorf("%s has %v, %v", folder, entries, err)
			}
		}
	})

	t.Run("RBAC decides the plugin's role", func(t *testing.T) { testPluginRoles(t, s) })
	t.Run("the plugin follows kubectl's habits", func(t *testing.T) { testPluginHabits(t, s) })
	t.Run("definitions are custom resources", func(t *testing.T) { testCustomResources(t, s) })

	t.Run("the data outlives the release", func(t *testing.T) {
		s.remove(t)
		s.install(t, "")
		s.awaitPlugin(t, "applied-first", "get", "classes")
	})
}

// kubeconfigOf makes a user who has one of the chart's roles, or none for "".
func (s *site) kubeconfigOf(t *testing.T, role string) string {
	t.Helper()
	user := "user" + role
	s.pool.create(t, "/api/v1/namespaces/"+s.pool.name+"/serviceaccounts", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: "+user+"}}")
	if role != "" {
		s.pool.create(t, "/apis/rbac.authorization.k8s.io/v1/namespaces/"+s.name+"/rolebindings", fmt.Sprintf(
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s}, roleRef: {kind: Role, name: %s-as-%s},
  subjects: [{kind: ServiceAccount, namespace: %s, name: %[1]s}]}`, user, s.name, role, s.pool.name))
	}
	token, err := s.Client.CoreV1().ServiceAccounts(s.pool.name).CreateToken(t.Context(), user, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	check(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, s.WriteKubeconfig(path, token.Status.Token))
	return path
}

func testPluginRoles(t *testing.T, s *site) {
	class := filepath.Join(t.TempDir(), "class.yaml")
	check(t, os.WriteFile(class, []byte(resourceClass("applied-first", "resourceName: example.com/gpu")), 0o600))
	for role, want := range map[string]string{"": "no no no", "reader": "yes no no", "scheduler": "yes yes no", "admin": "yes yes yes"} {
		kubeconfig := s.kubeconfigOf(t, role)
		var got []string
		var results []programs.Result
		for _, args := range [][]string{{"nodes"}, {"hold", "--cpus", "1", "--memory", "1Gi"}, {"apply", "-f", class}} {
			result := s.plugin(t, kubeconfig, append(args, "--headroom-namespace", s.name)...)
			results = append(results, result)
			got = append(got, map[bool]string{true: "yes", false: "no"}[result.Code == 0])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("role %q may list, hold and apply: got %v, want %s\n%+v", role, got, want, results)
		}
	}
}

func testPluginHabits(t *testing.T, s *site) {
	config, err := clientcmd.LoadFromFile(s.Kubeconfig)
	check(t, err)
	config.Contexts["team"] = &clientcmdapi.Context{Cluster: "lab", AuthInfo: "lab", Namespace: s.pool.name}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, clientcmd.WriteToFile(*config, kubeconfig))

	s.pool.submit(t, "too-large", guaranteed(100, 0))
	s.awaitPlugin(t, "too-large", "pending", "-A")
	for args, want := range map[string]bool{"pending": false, "pending --context team": true, "pending -n " + s.pool.name: true} {
		result := s.plugin(t, kubeconfig, strings.Fields(args)...)
		if result.Code != 0 || strings.Contains(result.Stdout, "too-large") != want {
			t.Errorf("%s should list the pod: %t. %+v", args, want, result)
		}
	}

	folder := t.TempDir()
	check(t, os.Mkdir(filepath.Join(folder, "more"), 0o700))
	for name, file := range map[string]string{"top": "a.yaml", "nested": "more/b.yml"} {
		pod := "{apiVersion: v1, kind: Pod, metadata: {name: " + name + "}, spec: {containers: [{name: app}]}}"
		check(t, os.WriteFile(filepath.Join(folder, file), []byte(pod), 0o600))
	}
	wantIn(t, s.plugin(t, kubeconfig, "advise", "-f", folder).Stdout, "FITS: 1 pod")
	wantIn(t, s.plugin(t, kubeconfig, "advise", "-f", folder, "-R").Stdout, "FITS: 2 pods")
}
