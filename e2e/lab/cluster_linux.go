package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// APIServerURL is the API server's address. The lab's network is its own, so every port is free.
const APIServerURL = "https://127.0.0.1:6443"

// Cluster is etcd and kube-apiserver, with no controllers and no scheduler. It lasts as long as the program.
type Cluster struct {
	// Client has every right.
	Client kubernetes.Interface
	// Kubeconfig is the path of a file with Client's credentials.
	Kubeconfig string

	token string
	ca    []byte
	nodes atomic.Int32
}

// StartCluster starts the lab's one control plane, and waits until it is ready.
func StartCluster(ctx context.Context) (*Cluster, error) {
	if os.Getpid() != 1 || LogDir() == "" {
		return nil, errors.New("not inside the lab: call Enter first")
	}
	c := &Cluster{Kubeconfig: filepath.Join(stateDir, "kubeconfig"), token: rand.Text()}
	apiServer, err := c.startControlPlane()
	if err != nil {
		return nil, err
	}
	err = apiServer.Await(ctx, "kube-apiserver to be ready", func(ctx context.Context) (err error) {
		if c.ca, err = os.ReadFile(filepath.Join(stateDir, "apiserver.crt")); err != nil {
			return err
		}
		c.Client, err = kubernetes.NewForConfig(&rest.Config{
			Host: APIServerURL, BearerToken: c.token, TLSClientConfig: rest.TLSClientConfig{CAData: c.ca},
			QPS: -1, WarningHandler: rest.NoWarnings{},
		})
		if err != nil {
			return err
		}
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
	if err != nil {
		return nil, err
	}
	return c, c.writeKubeconfig(c.Kubeconfig)
}

func (c *Cluster) startControlPlane() (apiServer *Process, err error) {
	const etcdURL, peerURL = "http://127.0.0.1:2379", "http://127.0.0.1:2380"
	keyFile, tokenFile := filepath.Join(stateDir, "service-accounts.key"), filepath.Join(stateDir, "tokens.csv")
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
	return Start("kube-apiserver", exec.Command("kube-apiserver", "--etcd-servers", etcdURL, "--cert-dir", stateDir,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none",
		"--service-cluster-ip-range", "10.96.0.0/24", "--token-auth-file", tokenFile, "--authorization-mode", "RBAC",
		"--service-account-issuer", "lab", "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile,
		// The first two wait for controllers. Without the third, a pod can state its own overhead.
		"--disable-admission-plugins", "ServiceAccount,TaintNodesByCondition,RuntimeClass",
	))
}

func (c *Cluster) writeKubeconfig(path string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "lab",
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "admin"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: APIServerURL, CertificateAuthorityData: c.ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {Token: c.token}},
	}, path)
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
