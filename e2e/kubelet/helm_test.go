//go:build kubelet

package kubelet

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/lab"
)

var chartDir = filepath.Join(programs.Root(), "deploy", "helm", "headroom")

// release is the chart, installed or rendered in a namespace of the same name. With "headroom" in it, that is also its objects' name.
type release struct {
	*lab.Cluster
	name string
}

// helm takes values in YAML. Its error has what Helm printed.
func (r release) helm(t *testing.T, command, values string, flags ...string) (string, error) {
	t.Helper()
	if _, err := exec.LookPath("helm"); err != nil {
		programs.Skip(t, "helm is not on PATH (see docs/development/kubelet-lab.md)")
	}
	args := []string{command, r.name, chartDir, "--values", "-"}
	if command == "uninstall" {
		args = args[:2]
	}
	var stderr bytes.Buffer
	cmd := exec.Command("helm", slices.Concat(args, flags, []string{"--namespace", r.name, "--kubeconfig", r.Kubeconfig})...)
	cmd.Stdin = strings.NewReader(values)
	cmd.Stderr = &stderr
	cmd.Env = append(os.Environ(), "KUBECACHEDIR=/run/helm")
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w: %s", command, err, &stderr)
	}
	return string(output), nil
}

// install upgrades it if it is there.
func (r release) install(t *testing.T, values string, flags ...string) {
	t.Helper()
	_, err := r.helm(t, "upgrade", values, append(flags, "--install")...)
	check(t, err)
}

func (r release) uninstall(t *testing.T) {
	t.Helper()
	_, err := r.helm(t, "uninstall", "", "--ignore-not-found")
	check(t, err)
}

// render gives each object's YAML, by KIND/NAME.
func (r release) render(t *testing.T, values string, flags ...string) map[string]string {
	t.Helper()
	output, err := r.helm(t, "template", values, flags...)
	check(t, err)
	objects := map[string]string{}
	for _, text := range strings.Split("\n"+output, "\n---\n")[1:] {
		object := decode[metav1.PartialObjectMetadata](t, text)
		objects[object.Kind+"/"+object.Name] = text
	}
	return objects
}

func decode[T any](t *testing.T, text string) (object T) {
	t.Helper()
	check(t, yaml.Unmarshal([]byte(text), &object))
	return object
}

func (r release) createNamespace(t *testing.T) {
	t.Helper()
	_, err := r.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.name}}, metav1.CreateOptions{})
	check(t, err)
}

func (r release) secret(t *testing.T, name string) map[string][]byte {
	t.Helper()
	secret, err := r.Client.CoreV1().Secrets(r.name).Get(t.Context(), name, metav1.GetOptions{})
	check(t, err)
	return secret.Data
}
