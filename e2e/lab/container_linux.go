package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protojson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/headroom/headroom/e2e/lab/internal/fakecri"
)

// kubeletMountsFD is where a container's first process inherits the kubelet's mount namespace, which has the pod's volumes.
const kubeletMountsFD = 3

// AddImage makes the containers of an image really run, with the command, environment, mounts and user that
// the kubelet asks for. The image holds the folder of programs as /usr/local/bin, and hostPaths as the host has them.
// Containers share the lab's network, and can have no capabilities.
func (n *Node) AddImage(name, programs string, hostPaths ...string) {
	n.runtime.AddImage(name, func(config *cri.ContainerConfig) (fakecri.Program, error) {
		security := config.GetLinux().GetSecurityContext()
		if capabilities := security.GetCapabilities(); security.GetPrivileged() || !security.GetNoNewPrivs() ||
			len(capabilities.GetAddCapabilities()) > 0 || !slices.Contains(capabilities.GetDropCapabilities(), "ALL") {
			return nil, errors.New("the lab runs only containers that drop every capability and can gain none")
		}
		text, err := protojson.Marshal(config)
		if err != nil {
			return nil, err
		}
		if err := n.writeServiceNames(); err != nil {
			return nil, err
		}
		mounts, err := os.Open(fmt.Sprintf("/proc/%d/ns/mnt", n.kubelet.cmd.Process.Pid))
		if err != nil {
			return nil, err
		}
		defer mounts.Close()
		cmd := again(0, append([]string{programs}, hostPaths...)...)
		cmd.Env = append(cmd.Env, containerVariable+"="+string(text))
		cmd.ExtraFiles = []*os.File{mounts}
		process, err := Start(config.Labels["io.kubernetes.pod.name"], cmd)
		if err != nil {
			return nil, err
		}
		return process, nil
	})
}

// serviceNames is a hosts file on the node that stands in for the cluster's DNS.
const serviceNames = "/run/services"

func (n *Node) writeServiceNames() error {
	services, err := n.cluster.Client.CoreV1().Services("").List(context.Background(), metav1.ListOptions{})
	if err != nil {
		return err
	}
	var hosts []byte
	for _, service := range services.Items {
		hosts = fmt.Appendf(hosts, "%s %s.%s.svc\n", service.Spec.ClusterIP, service.Name, service.Namespace)
	}
	return os.WriteFile(n.path(serviceNames), hosts, 0o644)
}

// execInContainer becomes a container's program.
func execInContainer(configText, programs string, hostPaths []string) error {
	config := &cri.ContainerConfig{}
	if err := protojson.Unmarshal([]byte(configText), config); err != nil {
		return err
	}
	// Namespaces and capabilities belong to a thread, and the program gets those of the one that starts it.
	runtime.LockOSThread()
	if err := errors.Join(unix.Unshare(unix.CLONE_FS), unix.Setns(kubeletMountsFD, unix.CLONE_NEWNS), unix.Close(kubeletMountsFD), unix.Unshare(unix.CLONE_NEWNS)); err != nil {
		return fmt.Errorf("copy the kubelet's mounts: %w", err)
	}
	security := config.Linux.SecurityContext
	for _, path := range hostPaths {
		config.Mounts = append(config.Mounts, &cri.Mount{HostPath: path, ContainerPath: path, Readonly: true})
	}
	// The last mount on a path is the one that shows.
	config.Mounts = append(config.Mounts,
		&cri.Mount{HostPath: programs, ContainerPath: "/usr/local/bin", Readonly: true},
		&cri.Mount{HostPath: serviceNames, ContainerPath: "/etc/hosts", Readonly: true})
	if err := changeRoot(config.Mounts, security); err != nil {
		return err
	}
	if err := dropPrivileges(security); err != nil {
		return fmt.Errorf("drop privileges: %w", err)
	}
	environment := []string{"PATH=/usr/local/bin:/usr/bin:/bin"}
	for _, variable := range config.Envs {
		environment = append(environment, fmt.Sprintf("%s=%s", variable.Key, variable.Value))
	}
	args := slices.Concat(config.Command, config.Args)
	return fmt.Errorf("run %s: %w", args[0], unix.Exec(args[0], args, environment))
}

func changeRoot(mounts []*cri.Mount, security *cri.LinuxContainerSecurityContext) error {
	root, err := os.MkdirTemp("/run", "container")
	if err != nil {
		return err
	}
	if err := errors.Join(mount("none", "/", "", unix.MS_REC|unix.MS_SLAVE), unix.Mount("tmpfs", root, "tmpfs", 0, "mode=755")); err != nil {
		return err
	}
	// As containerd does, the lab mounts paths with fewer parts first. As runc does, it follows links within the root.
	slices.SortStableFunc(mounts, func(a, b *cri.Mount) int {
		return strings.Count(a.ContainerPath, "/") - strings.Count(b.ContainerPath, "/")
	})
	for _, m := range mounts {
		target, err := securejoin.SecureJoin(root, m.ContainerPath)
		if err != nil {
			return err
		}
		if err := bind(m.HostPath, target, m.Readonly); err != nil {
			return err
		}
	}
	// Postgres needs a name for its user.
	account := fmt.Appendf(nil, "user:x:%d:%d::/:\n", security.RunAsUser.GetValue(), security.RunAsGroup.GetValue())
	if err := os.WriteFile(filepath.Join(root, "etc/passwd"), account, 0o644); err != nil {
		return err
	}
	if security.ReadonlyRootfs {
		if err := makeReadOnly(root); err != nil {
			return err
		}
	}
	return errors.Join(unix.Chroot(root), unix.Chdir("/"))
}

func bind(source, target string, readOnly bool) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = os.MkdirAll(target, 0o755)
	} else {
		_, err = os.Stat(target)
		if err != nil {
			err = writeFile(target, nil)
		}
	}
	if err != nil {
		return err
	}
	if err := mount(source, target, "", unix.MS_BIND|unix.MS_REC); err != nil || !readOnly {
		return err
	}
	return makeReadOnly(target)
}

func makeReadOnly(path string) error {
	return unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// dropPrivileges empties the bounding set, so that not even root has a capability after exec.
func dropPrivileges(security *cri.LinuxContainerSecurityContext) error {
	for capability := range uintptr(unix.CAP_LAST_CAP + 1) {
		// An older kernel lacks the last few.
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	var groups []int
	for _, group := range security.SupplementalGroups {
		groups = append(groups, int(group))
	}
	var none [2]unix.CapUserData
	return errors.Join(
		syscall.Setgroups(groups), syscall.Setgid(int(security.RunAsGroup.GetValue())), syscall.Setuid(int(security.RunAsUser.GetValue())),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}
