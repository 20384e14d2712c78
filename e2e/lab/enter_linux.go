package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/headroom/headroom/e2e/lab/internal/fakecri"
)

// The program runs itself again to enter namespaces, and these tell it how far it has come.
const (
	logDirVariable    = "HEADROOM_LAB_LOG_DIR"   // set inside the lab
	nodeRootVariable  = "HEADROOM_LAB_NODE_ROOT" // set on the way into a node
	containerVariable = "HEADROOM_LAB_CONTAINER" // set on the way into a container
)

// stateDir lies in a tmpfs that only the lab sees. It is short because socket paths must be.
const stateDir = "/run/lab"

// ErrHostLacks is wrapped by the error of a host that cannot run the lab.
var ErrHostLacks = errors.New("this host lacks what the kubelet lab needs (see docs/development/kubelet-lab.md)")

// Enter moves the program into the lab, whose network has only a loopback device.
// Call it first in main or TestMain: it runs the program again, and returns nil only in that copy.
// prepare, unless nil, runs before that, with the host's network; the environment that it sets is passed on.
func Enter(prepare func() error) error {
	switch {
	case os.Getpid() != 1 || LogDir() == "":
		code, err := runInNamespaces(prepare)
		if err == nil {
			os.Exit(code)
		}
		return err
	case os.Getenv(nodeRootVariable) != "":
		return execOnNode(os.Getenv(nodeRootVariable), os.Args[1:])
	case os.Getenv(containerVariable) != "":
		return execInContainer(os.Getenv(containerVariable), os.Args[1], os.Args[2:])
	default:
		return furnish()
	}
}

// LogDir is the folder for logs and other evidence. It is kept when the program fails.
func LogDir() string { return os.Getenv(logDirVariable) }

func runInNamespaces(prepare func() error) (exitCode int, err error) {
	if lacks := hostLacks(); len(lacks) > 0 {
		return 0, fmt.Errorf("%w:\n  %s", ErrHostLacks, strings.Join(lacks, "\n  "))
	}
	if prepare != nil {
		if err := prepare(); err != nil {
			return 0, err
		}
	}
	logDir, err := os.MkdirTemp("", "headroom-lab-")
	if err != nil {
		return 0, err
	}
	cmd := again(syscall.CLONE_NEWNET, os.Args[1:]...)
	cmd.Env = append(cmd.Env, logDirVariable+"="+logDir)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	// The signal comes when the starting thread ends, so that thread must last.
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	runtime.LockOSThread()
	if err := cmd.Start(); err != nil {
		return 0, errors.Join(fmt.Errorf("%w:\n  the right to make namespaces (CAP_SYS_ADMIN): %w", ErrHostLacks, err), os.Remove(logDir))
	}
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, err
	}
	if !cmd.ProcessState.Success() {
		fmt.Fprintln(os.Stderr, "kubelet lab: logs are in", logDir)
		return max(1, cmd.ProcessState.ExitCode()), nil
	}
	return 0, os.RemoveAll(logDir)
}

// again prepares this program to run as process 1 of new namespaces.
func again(moreNamespaces uintptr, args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Env = os.Environ()
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS | moreNamespaces,
	}
	return cmd
}

func hostLacks() []string {
	var lacks []string
	if os.Geteuid() != 0 {
		lacks = append(lacks, "root")
	}
	for _, program := range []string{"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubelet", "mount"} {
		if path, err := exec.LookPath(program); err != nil {
			lacks = append(lacks, program+" on PATH")
		} else if dir := coveredBy(path); dir != "" {
			lacks = append(lacks, fmt.Sprintf("%s outside %s, which the lab covers", program, dir))
		}
	}
	if dir := coveredBy(os.TempDir()); dir != "" {
		lacks = append(lacks, fmt.Sprintf("a TMPDIR outside %s, which the lab covers", dir))
	}
	for _, path := range madeUpPaths {
		if _, err := os.Stat(path); err != nil {
			lacks = append(lacks, "a kernel that has "+path)
		}
	}
	return lacks
}

func coveredBy(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	for _, dir := range writablePaths {
		if strings.HasPrefix(path+"/", dir+"/") {
			return dir
		}
	}
	return ""
}

// furnish sets up the namespaces that the whole lab shares.
func furnish() error {
	if err := isolateMounts(); err != nil {
		return err
	}
	if err := mount("tmpfs", filepath.Dir(stateDir), "tmpfs", 0); err != nil {
		return err
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring up the loopback device: %w", err)
	}
	return nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request); err != nil {
		return err
	}

	// On a loopback device, every address in the network of this one is local. Endpoints cannot be in 127.0.0.0/8.
	request, err = unix.NewIfreq("lo:pods")
	if err != nil {
		return err
	}
	if err := request.SetInet4Addr(fakecri.PodNetwork.Addr().Next().AsSlice()); err != nil {
		return err
	}
	return unix.IoctlIfreq(socket, unix.SIOCSIFADDR, request)
}
