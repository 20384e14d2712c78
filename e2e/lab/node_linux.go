package lab

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/e2e/lab/hardware"
	"github.com/headroom/headroom/e2e/lab/internal/fakecri"
	"github.com/headroom/headroom/e2e/lab/internal/plugins"
	"github.com/headroom/headroom/e2e/lab/recording"
)

// Where a program that runs on a node finds the cluster's credentials.
const (
	TokenFile = "/run/credentials/token"
	CAFile    = "/run/credentials/ca.crt"
)

const (
	kubeletDir     = "/var/lib/kubelet"
	kubeletConfig  = kubeletDir + "/config.yaml"
	nodeKubeconfig = "/run/credentials/kubeconfig"
)

// Node is a real kubelet with its fake runtime and device plugins. One goroutine at a time may use it.
type Node struct {
	// Name is also the namespace of the pods that Decide creates.
	Name string
	// Address is where the kubelet listens. The Node lacks it, because a kubelet will not take an address on loopback for its own.
	Address string
	// KubeletURL has a certificate that nobody signed.
	KubeletURL string

	cluster      *Cluster
	root         string
	runtime      *fakecri.Runtime
	plugins      *plugins.Set
	kubelet      *Process
	podResources *grpc.ClientConn
	allocatable  corev1.ResourceList
	running      []corev1.Pod
	run          recording.Run
}

// StartNode starts a kubelet, and waits until its Node is ready and has its devices.
func (c *Cluster) StartNode(ctx context.Context, name string, shape hardware.Shape, policy Policy) (_ *Node, err error) {
	number := int(c.nodes.Add(1))
	address := netip.AddrFrom4([4]byte{127, 1, byte(number >> 8), byte(number)}).String()
	machine := shape.Machine()
	n := &Node{
		Name:       name,
		Address:    address,
		KubeletURL: "https://" + address + ":10250",
		cluster:    c,
		root:       filepath.Join(stateDir, fmt.Sprint("node", number)),
		plugins:    plugins.New(machine.Devices()),
		run: recording.Run{Header: recording.Header{
			Name:    name,
			Mode:    "random",
			Machine: machine,
			Devices: machine.Devices(),
		}},
	}
	defer func() {
		if err != nil {
			n.Stop()
			err = fmt.Errorf("node %s: %w", name, err)
		}
	}()
	n.run.KubeletConfig, err = policy.kubeletConfig(kubeletMinor(), len(machine.NUMA), address)
	if err != nil {
		return nil, err
	}
	if err := n.writeFiles(); err != nil {
		return nil, err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if _, err := c.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	n.runtime, err = fakecri.Start(n.root)
	if err != nil {
		return nil, err
	}
	n.podResources, err = grpc.NewClient("unix://"+n.path(kubeletDir, "pod-resources/kubelet.sock"),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, MaxDelay: 100 * time.Millisecond},
			MinConnectTimeout: patience,
		}))
	if err != nil {
		return nil, err
	}
	if err := n.StartKubelet(ctx); err != nil {
		return nil, err
	}
	if err := n.RegisterPlugins(ctx); err != nil {
		return nil, err
	}
	n.run.NodeAllocatable = n.allocatable
	n.run.Allocatable, err = n.readAllocatable(ctx)
	if err != nil {
		return nil, err
	}
	n.run.KubeletVersion = kubeletVersion()
	return n, nil
}

// kubeletVersion is what the kubelet on PATH prints as its version. It is empty if there is no kubelet.
var kubeletVersion = sync.OnceValue(func() string {
	version, _ := exec.Command("kubelet", "--version").Output() // Starting the kubelet gives the error.
	return strings.TrimSpace(string(version))
})

func kubeletMinor() (minor int) {
	_, _ = fmt.Sscanf(kubeletVersion(), "Kubernetes v1.%d", &minor) // An unknown version is 0.
	return minor
}

func (n *Node) path(onNode ...string) string { return filepath.Join(n.root, filepath.Join(onNode...)) }

func (n *Node) writeFiles() error {
	errs := []error{
		os.CopyFS(n.root, n.run.Machine.Files()),
		writeFile(n.path(kubeletConfig), n.run.KubeletConfig),
		writeFile(n.path(TokenFile), []byte(n.cluster.token)),
		writeFile(n.path(CAFile), n.cluster.ca),
		n.cluster.WriteKubeconfig(n.path(nodeKubeconfig), n.cluster.token),
	}
	for _, dir := range writablePaths {
		errs = append(errs, os.MkdirAll(n.path(dir), 0o755))
	}
	for path, value := range tunables {
		errs = append(errs, writeFile(n.path(path), []byte(value+"\n")))
	}
	return errors.Join(errs...)
}

// Start runs a program on the node: it sees the node's hardware and the kubelet's files,
// and can write only under /run, /var/lib and /var/log, which are the node's own.
func (n *Node) Start(program string, args ...string) (*Process, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, err
	}
	cmd := again(syscall.CLONE_NEWCGROUP, append([]string{path}, args...)...)
	cmd.Env = append(cmd.Env, nodeRootVariable+"="+n.root)
	return Start(n.Name+"."+filepath.Base(program), cmd)
}

// StartKubelet starts the kubelet again after StopKubelet, and waits until it answers.
// It knows no device until RegisterPlugins.
func (n *Node) StartKubelet(ctx context.Context) (err error) {
	n.kubelet, err = n.Start("kubelet", "--config", kubeletConfig, "--kubeconfig", nodeKubeconfig, "--hostname-override", n.Name)
	if err != nil {
		return err
	}
	_, err = n.list(ctx)
	return err
}

// StopKubelet ends the kubelet. Its containers go on running.
func (n *Node) StopKubelet() { n.kubelet.Stop() }

// RegisterPlugins announces the device plugins, and waits until the Node has their devices.
func (n *Node) RegisterPlugins(ctx context.Context) error {
	dir := n.path(kubeletDir, "device-plugins")
	err := n.kubelet.Await(ctx, "the device plugins to register", func(ctx context.Context) error {
		if _, err := os.Stat(filepath.Join(dir, "kubelet.sock")); err != nil {
			return err
		}
		return n.plugins.Register(ctx, dir)
	})
	if err != nil {
		return err
	}
	return n.awaitStatus(ctx)
}

// SetHealth changes a device's health, and waits until the Node shows it.
func (n *Node) SetHealth(ctx context.Context, id string, healthy bool) error {
	n.plugins.SetHealth(id, healthy)
	return n.awaitStatus(ctx)
}

// Unhealthy returns the ids of the unhealthy devices, sorted.
func (n *Node) Unhealthy() []string { return n.plugins.Unhealthy() }

func (n *Node) awaitStatus(ctx context.Context) error {
	err := n.kubelet.Await(ctx, "the Node's status", func(ctx context.Context) error {
		node, err := n.cluster.Client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		n.allocatable = node.Status.Allocatable
		for resource, healthy := range n.plugins.Healthy() {
			if listed := n.allocatable[corev1.ResourceName(resource)]; listed.Value() != healthy {
				return fmt.Errorf("%d of %s are allocatable, and %d healthy", listed.Value(), resource, healthy)
			}
		}
		if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}) {
			return errors.New("it is not ready")
		}
		return nil
	})
	// The kubelet admits by its own watch's copy of the Node, and nothing shows when that has caught up.
	time.Sleep(300 * time.Millisecond)
	return err
}

// Stop ends the kubelet, its runtime and its plugins. The Node and its pods stay in the cluster.
func (n *Node) Stop() {
	if n.kubelet != nil {
		n.kubelet.Stop()
	}
	if n.podResources != nil {
		n.podResources.Close()
	}
	if n.runtime != nil {
		n.runtime.Stop()
	}
	n.plugins.Stop()
}

// WriteFile writes a file on the node, below one of /run, /var/lib and /var/log.
func (n *Node) WriteFile(path string, data []byte) error { return writeFile(n.path(path), data) }
