//go:build release

package release

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/scrape"
)

// chartPod returns the pod of one of the chart's workloads. The exporters run without an aggregator or a kubelet to ask.
func chartPod(t *testing.T, kind, name string, values string) corev1.PodSpec {
	t.Helper()
	rendered := run(t, programs.Root(), programs.Tool(t, "helm", "kubernetes-helm, on conda-forge"), "template", "headroom", "deploy/helm/headroom", "--set", values)
	for document := range strings.SplitSeq(rendered, "\n---\n") {
		var workload struct {
			metav1.PartialObjectMetadata
			Spec struct{ Template corev1.PodTemplateSpec }
		}
		check(t, yaml.Unmarshal([]byte(document), &workload))
		if workload.Kind == kind && workload.Name == name {
			return workload.Spec.Template.Spec
		}
	}
	t.Fatalf("the chart has no %s %s", kind, name)
	return corev1.PodSpec{}
}

// pod runs the containers of a pod under runc, from the unpacked image, in the host's network.
type pod struct {
	spec corev1.PodSpec
	// volumes has the folder of each volume. One that is not in it gets an empty folder.
	volumes map[string]string
}

// start runs a container with the user, the mounts, the capabilities and the read-only root of its spec.
func (p pod) start(t *testing.T, container corev1.Container, moreArgs ...string) (process *programs.Process, id string) {
	t.Helper()
	bundle := filepath.Join(t.TempDir(), "bundle")
	tag := strings.TrimPrefix(container.Image, "headroom:")
	run(t, distDir, programs.Tool(t, "umoci", "umoci"), "unpack", "--image", "image:"+tag, bundle)
	var spec specs.Spec
	check(t, json.Unmarshal([]byte(run(t, bundle, "cat", "config.json")), &spec))

	var capabilities []string
	for _, name := range container.SecurityContext.Capabilities.Add {
		capabilities = append(capabilities, "CAP_"+string(name))
	}
	spec.Process.Capabilities = &specs.LinuxCapabilities{Bounding: capabilities, Effective: capabilities, Permitted: capabilities}
	spec.Process.NoNewPrivileges = !*container.SecurityContext.AllowPrivilegeEscalation
	spec.Process.User = specs.User{UID: uint32(*p.spec.SecurityContext.RunAsUser), GID: uint32(*p.spec.SecurityContext.RunAsGroup)}
	spec.Process.Args = slices.Concat(container.Command, container.Args, moreArgs)
	spec.Process.Terminal = false
	spec.Root.Readonly = *container.SecurityContext.ReadOnlyRootFilesystem
	spec.Mounts = append(spec.Mounts, p.mounts(t, container)...)
	spec.Linux.Namespaces = slices.DeleteFunc(spec.Linux.Namespaces, func(n specs.LinuxNamespace) bool { return n.Type == specs.NetworkNamespace })
	text, err := json.Marshal(spec)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(bundle, "config.json"), text, 0o600))

	id = "headroom-test-" + strings.ToLower(rand.Text())
	process = programs.StartCommand(t, exec.Command(programs.Tool(t, "runc", "runc"), "run", "--bundle", bundle, id))
	t.Cleanup(func() { run(t, bundle, "runc", "delete", "--force", id) })
	return process, id
}

// mounts returns a container's mounts in containerd's order, in which paths with fewer parts come first.
func (p pod) mounts(t *testing.T, container corev1.Container) (mounts []specs.Mount) {
	for _, mount := range container.VolumeMounts {
		if p.volumes[mount.Name] == "" {
			p.volumes[mount.Name] = t.TempDir()
			check(t, os.Chmod(p.volumes[mount.Name], 0o777))
		}
		options := []string{"rbind"}
		if mount.ReadOnly {
			options = append(options, "ro")
		}
		source := filepath.Join(p.volumes[mount.Name], mount.SubPath)
		mounts = append(mounts, specs.Mount{Destination: mount.MountPath, Type: "bind", Source: source, Options: options})
	}
	slices.SortStableFunc(mounts, func(a, b specs.Mount) int {
		return strings.Count(a.Destination, "/") - strings.Count(b.Destination, "/")
	})
	return mounts
}

// folderWith returns a folder with some files, which any user can read.
func folderWith(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	check(t, os.Chmod(folder, 0o755))
	for name, text := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
	}
	return folder
}

func TestExportersRunFromTheImage(t *testing.T) {
	for _, daemonSet := range []string{"headroom-exporter", "headroom-nvml"} {
		t.Run(daemonSet, func(t *testing.T) {
			// This kubelet's folder has neither pki nor plugins.
			kubeletDir := folderWith(t, map[string]string{"kubeconfig": "a credential", "pods/secret": "a secret", "other": "no secret"})
			p := pod{
				spec:    chartPod(t, "DaemonSet", daemonSet, "aggregator.enabled=false,exporter.kubelet.configz=false"),
				volumes: map[string]string{"kubelet": kubeletDir},
			}
			for _, volume := range p.spec.Volumes {
				if volume.HostPath != nil && !strings.HasPrefix(volume.HostPath.Path, "/var") {
					p.volumes[volume.Name] = volume.HostPath.Path
				}
			}

			initContainer, _ := p.start(t, p.spec.InitContainers[0])
			programs.Eventually(t, func() error {
				if initContainer.Running() {
					return errors.New("the init container still runs")
				}
				return nil
			})
			exporter, id := p.start(t, p.spec.Containers[0], "--node-name=this-host", "--web.listen-address=127.0.0.1:0")
			page := scrape.Get(t, exporter.Await(`msg=serving address=(\S+)`)[0])
			check(t, page.Check(map[string]float64{`headroom_source_success\{source="(machine|cgroups)"`: 2}))

			var state struct{ PID int }
			check(t, json.Unmarshal([]byte(run(t, "", "runc", "state", id)), &state))
			seen := run(t, fmt.Sprintf("/proc/%d/root/host/var/lib/kubelet", state.PID), "grep", "--recursive", ".", ".")
			if seen != "./other:no secret\n" {
				t.Errorf("in the kubelet's folder, the exporter sees:\n%s", seen)
			}
		})
	}
}

func TestAggregatorRunsFromTheImage(t *testing.T) {
	const token = "a-token-of-the-reader"
	certificate, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(t, err)
	p := pod{spec: chartPod(t, "Deployment", "headroom", "exporter.enabled=false"), volumes: map[string]string{
		"tls":    folderWith(t, map[string]string{"tls.crt": string(certificate), "tls.key": string(key)}),
		"tokens": folderWith(t, map[string]string{"tokens.yaml": "tokens: [{name: reader, role: reader, token: " + token + "}]"}),
	}}

	// Service accounts need a cluster.
	container := p.spec.Containers[0]
	container.Args = slices.DeleteFunc(container.Args, func(arg string) bool { return strings.HasPrefix(arg, "--service-account") })
	server, _ := p.start(t, container, "--samples", "--database-url="+database.Start(t, "").URL(), "--http-address=127.0.0.1:0", "--grpc-address=127.0.0.1:0")
	result := programs.Run(t, nil, "headroom", "advise", "--cpus", "8", "--memory", "32Gi",
		"--server", server.Await(`msg=serving http=(\S+)`)[0], "--token", token, "--ca-file", filepath.Join(p.volumes["tls"], "tls.crt"))
	wantIn(t, result.Stdout+result.Stderr, "FITS: 1 pod on sample-")
}
