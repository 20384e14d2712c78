//go:build kubelet

package kubelet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/lab"
)

// labValues is all that the lab needs beyond the chart's defaults. Its pods share one network, so a port has one listener.
const labValues = `
image: {tag: lab}
aggregator: {replicas: 1}
scheduler: {replicas: 1}
`

// systemPaths give a container the host's shell and libraries.
var systemPaths = []string{"/usr", "/bin", "/lib", "/lib64", "/dev/null", "/dev/urandom"}

// site is a cluster that the chart can be installed in. Its nodes can run the chart's images.
type site struct {
	release
	pool      *pool
	scheduler *lab.Process
}

// startSite starts a node for each policy, and removes those of other tests. The release and its namespace are named headroom-NAME.
func startSite(t *testing.T, name string, policies ...lab.Policy) *site {
	t.Helper()
	f := &fleet{Cluster: theCluster(t)}
	s := &site{release: release{f.Cluster, "headroom-" + name}, pool: &pool{fleet: f, name: name}}
	check(t, f.Client.CoreV1().Nodes().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	f.create(t, "/api/v1/namespaces", "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}")
	s.createNamespace(t)
	for i, policy := range policies {
		s.addNode(t, fmt.Sprint(name, "-", i), policy)
	}

	controllers, err := f.StartControllers("statefulset", "persistentvolume-binder", "endpoint", "endpointslice", "garbagecollector")
	check(t, err)
	t.Cleanup(controllers.Stop)
	s.scheduler, err = f.StartScheduler(name, fmt.Appendf(nil, `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: %s}`, f.Kubeconfig))
	check(t, err)
	t.Cleanup(s.scheduler.Stop)
	t.Cleanup(func() { s.remove(t) })
	return s
}

func (s *site) addNode(t *testing.T, name string, policy lab.Policy) {
	t.Helper()
	node := s.pool.startNode(t, name, twoNUMA, policy)
	s.pool.nodes = append(s.pool.nodes, node)

	programs.Path(t, "headroom-exporter")
	node.AddImage("headroom:lab", filepath.Dir(programs.Path(t, "headroom")))
	// The host's programs stand in for the images of Postgres and of kube-scheduler.
	system := slices.DeleteFunc(slices.Clone(systemPaths), func(path string) bool { return unix.Access(path, unix.F_OK) != nil })
	links := t.TempDir()
	check(t, os.Chmod(links, 0o755))
	for _, program := range []string{"initdb", "postgres"} {
		check(t, os.Symlink(database.Tool(t, program), filepath.Join(links, program)))
	}
	node.AddImage("postgres:17", links, system...)
	version, err := s.Client.Discovery().ServerVersion()
	check(t, err)
	node.AddImage("registry.k8s.io/kube-scheduler:"+version.GitVersion, filepath.Dir(programs.Tool(t, "kube-scheduler", "kubernetes-server, on conda-forge")), system...)

	nodes := s.Client.CoreV1().Nodes()
	_, err = nodes.Patch(t.Context(), name, types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {"pool": %q}}}`, s.pool.name), metav1.PatchOptions{})
	check(t, err)
	_, err = nodes.PatchStatus(t.Context(), name, fmt.Appendf(nil, `{"status": {"addresses": [{"type": "InternalIP", "address": %q}]}}`, node.Address))
	check(t, err)
}

// install waits for the release's pods. values is YAML that is laid over labValues.
func (s *site) install(t *testing.T, values string, flags ...string) {
	t.Helper()
	file := filepath.Join(lab.LogDir(), s.name+".values.yaml")
	check(t, os.WriteFile(file, []byte(values), 0o600))
	// The CRDs of another test's release may still be there.
	s.release.install(t, labValues, append(flags, "--values", file, "--take-ownership", "--wait", "--timeout", "2m")...)
}

func (s *site) remove(t *testing.T) {
	s.uninstall(t)
	for _, namespace := range []string{s.name, s.pool.name} {
		check(t, s.Client.CoreV1().Pods(namespace).DeleteCollection(context.WithoutCancel(t.Context()), *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	}
}

// plugin runs the kubectl plugin with a kubeconfig.
func (s *site) plugin(t *testing.T, kubeconfig string, args ...string) programs.Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.Command(programs.Path(t, "headroom"), args...)
	cmd.Args[0] = "kubectl-headroom"
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return programs.Result{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// awaitPlugin waits until the plugin, run by the cluster's administrator, prints something that matches a pattern.
func (s *site) awaitPlugin(t *testing.T, pattern string, args ...string) {
	t.Helper()
	programs.Eventually(t, func() error {
		if result := s.plugin(t, s.Kubeconfig, args...); !regexp.MustCompile(pattern).MatchString(result.Stdout + result.Stderr) {
			return fmt.Errorf("%v lacks %q: %+v", args, pattern, result)
		}
		return nil
	})
}
