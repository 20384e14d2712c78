package collector_test

import (
	"strings"
	"testing"
)

// These host trees are made up from each distribution's source and docs. None was copied from a running node.

const (
	baseConfig   = "kind: KubeletConfiguration\ncpuManagerPolicy: static\nreservedSystemCPUs: 0,1\nmemoryManagerPolicy: Static\n"
	policyDropIn = "kind: KubeletConfiguration\ntopologyManagerPolicy: restricted\n"
	wholeConfig  = baseConfig + "topologyManagerPolicy: restricted\n"
	jsonConfig   = `{"kind": "KubeletConfiguration", "cpuManagerPolicy": "static", "reservedSystemCPUs": "0,1", "memoryManagerPolicy": "Static"}`
	jsonDropIn   = `{"kind": "KubeletConfiguration", "topologyManagerPolicy": "restricted"}`
	configz      = `{"kubeletconfig": {"cpuManagerPolicy": "static", "reservedSystemCPUs": "0,1", "memoryManagerPolicy": "Static", "topologyManagerPolicy": "restricted"}}`
	kubeconfig   = "apiVersion: v1\nkind: Config\nusers: [{name: node, user: {token: hunter2}}]\n"

	microK8sCommon = "var/snap/microk8s/common/"
	k3sDropIns     = "var/lib/rancher/k3s/agent/etc/kubelet.conf.d/"
	rke2DropIns    = "var/lib/rancher/rke2/agent/etc/kubelet.conf.d/"
)

// distribution is a node whose kubelet has the static CPU Manager and the Topology Manager policy "restricted".
type distribution struct {
	// command is the process that runs the kubelet.
	command string
	files   map[string]string
	// rootDir is the kubelet's folder, if that is not the usual one.
	rootDir string
	// needsProcess is set where some of the configuration is only in flags.
	needsProcess bool
}

var distributions = map[string]distribution{
	"kubeadm": {
		command: "kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf",
		files:   map[string]string{"var/lib/kubelet/config.yaml": wholeConfig, "etc/kubernetes/kubelet.conf": kubeconfig},
	},
	"EKS": {
		command: "kubelet --config=/etc/kubernetes/kubelet/config.json --config-dir=/etc/kubernetes/kubelet/config.json.d",
		files: map[string]string{
			"etc/kubernetes/kubelet/config.json":                   jsonConfig,
			"etc/kubernetes/kubelet/config.json.d/40-nodeadm.conf": jsonDropIn,
		},
	},
	"Bottlerocket": {
		command: "kubelet --config /etc/kubernetes/kubelet/config --root-dir /var/lib/kubelet",
		files:   map[string]string{"etc/kubernetes/kubelet/config": wholeConfig, "etc/kubernetes/kubelet/kubeconfig": kubeconfig},
	},
	"GKE": {
		command: "kubelet --v=2 --config /home/kubernetes/kubelet-config.yaml",
		files:   map[string]string{"home/kubernetes/kubelet-config.yaml": wholeConfig},
	},
	"AKS": {
		command: "kubelet --config /etc/default/kubeletconfig.json --topology-manager-policy=restricted",
		files: map[string]string{
			"etc/default/kubeletconfig.json": jsonConfig,
			"etc/default/kubelet":            "KUBELET_FLAGS=--topology-manager-policy=restricted\n",
		},
	},
	"OpenShift": {
		command: "kubelet --config=/etc/kubernetes/kubelet.conf --config-dir=/etc/openshift/kubelet.conf.d",
		files:   map[string]string{"etc/kubernetes/kubelet.conf": baseConfig, "etc/openshift/kubelet.conf.d/20-numa.conf": policyDropIn},
	},
	"Talos": {
		command: "kubelet --config=/etc/kubernetes/kubelet.yaml",
		files:   map[string]string{"etc/kubernetes/kubelet.yaml": wholeConfig},
	},
	"RKE2": {
		command: "kubelet --config-dir=/" + rke2DropIns,
		files:   map[string]string{rke2DropIns + "00-rke2-defaults.conf": baseConfig, rke2DropIns + "10-numa.conf": policyDropIn},
	},
	"k3s with drop-ins": {
		command: "k3s-server server",
		files:   map[string]string{k3sDropIns + "00-k3s-defaults.conf": baseConfig, k3sDropIns + "10-numa.conf": policyDropIn},
	},
	"k3s with kubelet-arg": {
		command: "k3s-agent agent --kubelet-arg=reserved-cpus=0,1",
		files: map[string]string{
			k3sDropIns + "00-k3s-defaults.conf":         "kind: KubeletConfiguration\n",
			"etc/rancher/k3s/config.yaml":               "token: hunter2\nkubelet-arg: [cpu-manager-policy=static, memory-manager-policy=Static]\n",
			"etc/rancher/k3s/config.yaml.d/10-numa.yml": "kubelet-arg+: topology-manager-policy=restricted\n",
		},
		needsProcess: true,
	},
	"k0s": {
		command: "kubelet --root-dir=/var/lib/k0s/kubelet --config=/run/k0s/kubelet/config.yaml",
		files:   map[string]string{"run/k0s/kubelet/config.yaml": wholeConfig},
		rootDir: "var/lib/k0s/kubelet/",
	},
	"MicroK8s": {
		command: "kubelite --kubelet-args-file=/var/snap/microk8s/7394/args/kubelet",
		files: map[string]string{"var/snap/microk8s/7394/args/kubelet": `--root-dir=${SNAP_COMMON}/var/lib/kubelet
--cpu-manager-policy=static
--memory-manager-policy=Static
--reserved-cpus="0,1"
# --topology-manager-policy=none
--topology-manager-policy=restricted
`},
		rootDir:      microK8sCommon + "var/lib/kubelet/",
		needsProcess: true,
	},
}

func (d distribution) tree() files {
	tree := busyNode.files().without(kubeletDir + "config.yaml")
	for name, text := range d.files {
		tree.put("root/"+name, text)
	}
	if d.rootDir != "" {
		for _, name := range []string{cpuState, memState} {
			tree["root/"+d.rootDir+strings.TrimPrefix(name, kubeletDir)] = tree[name]
			delete(tree, name)
		}
	}
	args := strings.Fields(d.command)
	return tree.put("root/proc/7/comm", args[0]+"\n").put("root/proc/7/cmdline", strings.Join(args, "\x00")+"\x00")
}

func wantRestricted(t *testing.T, what string, tree files) {
	t.Helper()
	snapshot := tree.read(t)
	policy := snapshot.GetKubelet().GetPolicy()
	assertEqual(t, what, "static restricted", policy.GetCpuManagerPolicy()+" "+policy.GetTopologyManagerPolicy())
	if diff := (account{"failed": "", "cpus": allKnown["cpus"], "gpu3": "free[1]"}).diff(snapshot); diff != "" {
		t.Errorf("%s: %s%v", what, diff, snapshot.Sources)
	}
}

func TestKubeletConfigurationOfEachDistribution(t *testing.T) {
	for name, d := range distributions {
		t.Run(name, func(t *testing.T) {
			wantRestricted(t, "by the kubelet's process", d.tree())
			// The chart mounts none of the files outside the kubelet's folder.
			mounted := d.tree().without("root/etc", "root/home", "root/run", "root/var/lib/rancher", "root/var/snap/microk8s/7394")
			wantRestricted(t, "by /configz", mounted.put("configz.json", configz))
			if !d.needsProcess {
				wantRestricted(t, "by the usual places", d.tree().without("root/proc"))
			}
		})
	}
}

func TestKubeconfigIsNotTakenForTheKubeletsConfiguration(t *testing.T) {
	tree := busyNode.files().without(kubeletDir+"config.yaml").put("root/etc/kubernetes/kubelet.conf", kubeconfig)
	found := sourceNamed(tree.read(t), "kubelet_config")
	assertEqual(t, "state", "absent", lastWord(found.State))
}

func TestWorkloadPartitioningIsNotDrift(t *testing.T) {
	partitioned := node{pods: []pod{bestEffort("dns", "0-1"), bestEffort("web", "0-1")}}.files()
	platformPod := `"name":"dns"`
	annotated := platformPod + `,"annotations":{"target.workload.openshift.io/management":"{}"}`
	partitioned.put("pods.json", strings.Replace(string(partitioned["pods.json"].Data), platformPod, annotated, 1))

	runScenarios(t, map[string]scenario{
		"only the platform's pod may run on the reserved CPUs": {partitioned, account{"dns/app": "reserved=0-1", "web/app": "reserved=0-1 drift"}},
	})
}
