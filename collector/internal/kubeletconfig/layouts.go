package kubeletconfig

import (
	"io/fs"
	"path"

	"github.com/headroom/headroom/collector/internal/source"
)

// layout is where a kubelet's configuration is, below the host's root. Either field may be empty.
type layout struct{ file, dropIns string }

// usualLayouts are tried in order when the kubelet's process cannot be seen, after the file in the kubelet's own folder.
var usualLayouts = []layout{
	{file: "etc/kubernetes/kubelet/config.json", dropIns: "etc/kubernetes/kubelet/config.json.d"}, // EKS
	{file: "etc/kubernetes/kubelet/kubelet-config.json"},                                          // EKS on Amazon Linux 2
	{file: "etc/kubernetes/kubelet/config"},                                                       // Bottlerocket
	{file: "home/kubernetes/kubelet-config.yaml"},                                                 // GKE
	{file: "etc/default/kubeletconfig.json"},                                                      // AKS
	{file: "etc/kubernetes/kubelet.yaml"},                                                         // Talos
	{file: "run/k0s/kubelet/config.yaml"},                                                         // k0s
	{file: "var/lib/k0s/kubelet-config.yaml"},                                                     // older releases of k0s
	{dropIns: "var/lib/rancher/rke2/" + rancherDropIns},
	{dropIns: "var/lib/rancher/k3s/" + rancherDropIns},
	// On OpenShift. Under kubeadm this file is a kubeconfig, so it counts only if it has the right kind.
	{file: "etc/kubernetes/kubelet.conf", dropIns: "etc/openshift/kubelet.conf.d"},
}

// findLayout returns the files that a kubelet with these flags and this folder reads.
func findLayout(root fs.FS, kubeletDir string, flags Flags) (layout, error) {
	var named layout
	if file, given := flags.Path("config"); given {
		named.file = file
	}
	if folder, given := flags.Path("config-dir"); given {
		named.dropIns = folder
	}
	if flags.Complete || named.file != "" {
		return named, flags.err
	}

	own := path.Join(kubeletDir, File)
	_, errOwn := source.ReadFile(root, own)
	if !source.IsAbsent(errOwn) {
		return layout{file: own, dropIns: named.dropIns}, errOwn
	}
	for _, usual := range usualLayouts {
		if !exists(root, usual.dropIns) {
			usual.dropIns = ""
		}
		if usual.file == "" && usual.dropIns != "" || isConfiguration(root, usual.file) {
			return usual, nil
		}
	}
	return layout{}, errOwn
}

func exists(root fs.FS, name string) bool {
	if name == "" {
		return false
	}
	_, err := fs.Stat(root, name)
	return err == nil
}

func isConfiguration(root fs.FS, name string) bool {
	if name == "" {
		return false
	}
	_, err := readFile(root, name)
	return err == nil
}
