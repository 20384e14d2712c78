package kubeletconfig

import (
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// FindFlags reads the flags of the kubelet's process or, where that cannot be
// seen, those in the files that kubeadm and AKS start it with.
func FindFlags(root fs.FS, kubeletDir string) Flags {
	if args, found, err := findProcess(root); found {
		return Flags{Complete: true, values: parseArgs(args), err: err}
	}
	var args []string
	for _, name := range []string{path.Join(kubeletDir, "kubeadm-flags.env"), "etc/default/kubelet", "etc/sysconfig/kubelet"} {
		data, _ := fs.ReadFile(root, name) // Each is optional.
		for line := range strings.Lines(string(data)) {
			if variable, value, _ := strings.Cut(strings.TrimSpace(line), "="); strings.HasPrefix(variable, "KUBELET_") {
				args = append(args, splitArgs(value)...)
			}
		}
	}
	return Flags{values: parseArgs(args)}
}

func splitArgs(text string) []string {
	return strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(text))
}

// argsReader returns the kubelet's arguments, given those of a process. runsKubelet is false if that process runs none.
type argsReader func(root fs.FS, args []string) (kubeletArgs []string, runsKubelet bool, err error)

// argsReaders has a reader for each name that a process which runs a kubelet can have.
var argsReaders = map[string]argsReader{
	"kubelet":    func(_ fs.FS, args []string) ([]string, bool, error) { return args, true, nil },
	"kubelite":   microK8sArgs,
	"k3s":        k3sArgs,
	"k3s-agent":  k3sArgs,
	"k3s-server": k3sArgs,
}

func findProcess(root fs.FS) (args []string, found bool, err error) {
	processes, _ := fs.ReadDir(root, "proc")
	hostMounts, _ := fs.ReadLink(root, "proc/1/ns/mnt")
	for _, process := range processes {
		if _, err := strconv.Atoi(process.Name()); err != nil {
			continue
		}
		folder := "proc/" + process.Name()
		name, _ := fs.ReadFile(root, folder+"/comm")
		read := argsReaders[strings.TrimSpace(string(name))]
		if read == nil {
			continue
		}
		// A kubelet in its own mount namespace, as under kind, may belong to another node, and its paths do not apply here.
		if mounts, _ := fs.ReadLink(root, folder+"/ns/mnt"); mounts != hostMounts {
			continue
		}
		line, _ := fs.ReadFile(root, folder+"/cmdline")
		if len(line) == 0 {
			continue
		}
		args, found, err = read(root, strings.Split(strings.TrimRight(string(line), "\x00\n "), "\x00"))
		if found {
			return args, true, err
		}
	}
	return nil, false, nil
}

// microK8sVariables expands the variables that MicroK8s allows in its files of flags.
var microK8sVariables = strings.NewReplacer(
	"${SNAP_COMMON}", "/var/snap/microk8s/common", "${SNAP_DATA}", "/var/snap/microk8s/current", "${SNAP}", "/snap/microk8s/current")

// microK8sArgs reads the file of the kubelet's flags that MicroK8s's one process names.
func microK8sArgs(root fs.FS, args []string) ([]string, bool, error) {
	file, named := Flags{values: parseArgs(args)}.Path("kubelet-args-file")
	if !named {
		return nil, false, nil
	}
	data, err := fs.ReadFile(root, file)
	var kubeletArgs []string
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			kubeletArgs = append(kubeletArgs, splitArgs(microK8sVariables.Replace(line))...)
		}
	}
	return kubeletArgs, true, err
}
