package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// APIServerURL is the API server's address. The lab's network is its own, so every port is free.
const APIServerURL = "https://127.0.0.1:443"

const (
	etcdURL, peerURL   = "http://127.0.0.1:2379", "http://127.0.0.1:2380"
	keyFile, tokenFile = stateDir + "/service-accounts.key", stateDir + "/tokens.csv"
)

// Cluster is etcd and kube-apiserver, with no controllers and no scheduler until they are started. It lasts as long as the program.
type Cluster struct {
	// Client has every right.
	Client kubernetes.Interface
	// Kubeconfig is the path of a file with Client's credentials.
	Kubeconfig string

	token     string
	ca        []byte
	nodes     atomic.Int32
	apiServer *Process
	// disabledAdmission names an admission plugin that is off, beside those that wait for controllers.
	disabledAdmission string
}

// StartCluster starts the lab's one control plane, and waits until it is ready.
// The RuntimeClass admission plugin is off, so that a pod can state its own overhead.
func StartCluster(ctx context.Context) (*Cluster, error) {
	return startCluster(ctx, "RuntimeClass")
}

// StartSchedulingCluster is StartCluster for tests of the API server's and the scheduler's rules.
// RuntimeClasses apply as in any cluster. Volumes and claims get no finalizers, because no controller would remove them.
func StartSchedulingCluster(ctx context.Context) (*Cluster, error) {
	return startCluster(ctx, "StorageObjectInUseProtection")
}

func startCluster(ctx context.Context, disabledAdmission string) (*Cluster, error) {
	if os.Getpid() != 1 || LogDir() == "" {
		return nil, errors.New("not inside the lab: call Enter first")
	}
	c := &Cluster{Kubeconfig: filepath.Join(stateDir, "kubeconfig"), token: rand.Text(), disabledAdmission: disabledAdmission}
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(writeFile(keyFile, key), writeFile(tokenFile, []byte(c.token+",admin,1,system:masters\n"))); err != nil {
		return nil, err
	}
	if _, err := Start("etcd", exec.Command("etcd", "--data-dir", filepath.Join(stateDir, "etcd"),
		"--listen-client-urls", etcdURL, "--advertise-client-urls", etcdURL,
		"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL, "--initial-cluster", "default="+peerURL,
	)); err != nil {
		return nil, err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return nil, err
	}
	return c, c.WriteKubeconfig(c.Kubeconfig, c.token)
}

// KillAPIServer ends kube-apiserver as a crash would.
func (c *Cluster) KillAPIServer() {
	_ = c.apiServer.cmd.Process.Kill() // It fails only if the program has already ended.
	<-c.apiServer.ended
}

// StartAPIServer starts kube-apiserver again after KillAPIServer, and waits until it is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) (err error) {
	c.apiServer, err = Start("kube-apiserver", exec.Command("kube-apiserver", "--etcd-servers", etcdURL, "--cert-dir", stateDir,
		"--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none", "--token-auth-file", tokenFile, "--authorization-mode", "RBAC",
		// A Service's address is on loopback, so it leads to whatever listens on its port, with no proxy.
		"--service-cluster-ip-range", "127.96.0.0/24", "--bind-address", "0.0.0.0", "--secure-port", "443",
		"--service-account-issuer", "lab", "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile,
		// The first two plugins wait for controllers.
		"--disable-admission-plugins", "ServiceAccount,TaintNodesByCondition,"+c.disabledAdmission,
		"--enable-admission-plugins", "ExtendedResourceToleration",
	))
	if err != nil {
		return err
	}
	return c.apiServer.Await(ctx, "kube-apiserver to be ready", func(ctx context.Context) (err error) {
		c.ca, err = os.ReadFile(filepath.Join(stateDir, "apiserver.crt"))
		if err != nil {
			return err
		}
		c.Client, err = kubernetes.NewForConfig(&rest.Config{
			Host:            APIServerURL,
			BearerToken:     c.token,
			TLSClientConfig: rest.TLSClientConfig{CAData: c.ca},
			QPS:             -1,
			WarningHandler:  rest.NoWarnings{},
		})
		if err != nil {
			return err
		}
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// StartScheduler runs kube-scheduler on a KubeSchedulerConfiguration.
func (c *Cluster) StartScheduler(name string, config []byte) (*Process, error) {
	path := filepath.Join(stateDir, name+".yaml")
	if err := writeFile(path, config); err != nil {
		return nil, err
	}
	return Start(name+".kube-scheduler", exec.Command("kube-scheduler", "--config", path, "--secure-port", "0"))
}

// StartControllers runs those that make the pods of Jobs, Deployments and DaemonSets, and what such pods need.
// It also runs the controllers that more names.
func (c *Cluster) StartControllers(more ...string) (*Process, error) {
	controllers := append([]string{"job", "deployment", "replicaset", "daemonset", "disruption", "root-ca-cert-publisher"}, more...)
	return Start("kube-controller-manager", exec.Command("kube-controller-manager", "--kubeconfig", c.Kubeconfig,
		"--controllers", strings.Join(controllers, ","),
		"--kube-api-qps", "500", "--kube-api-burst", "500",
		"--leader-elect=false", "--secure-port", "0", "--flex-volume-plugin-dir", filepath.Join(stateDir, "volume-plugins")))
}

// WriteKubeconfig writes one with a token's rights.
func (c *Cluster) WriteKubeconfig(path, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "lab",
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: APIServerURL, CertificateAuthorityData: c.ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": {Token: token}},
	}, path)
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
