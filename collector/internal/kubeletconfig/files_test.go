package kubeletconfig

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/collector/internal/source"
)

const (
	kind  = "kind: KubeletConfiguration\n"
	usual = "var/lib/kubelet/config.yaml"
)

type pairs = map[string]string

// read takes "flags" for the command line of a running kubelet.
func read(files pairs) (*Config, error) {
	root := fstest.MapFS{}
	for name, content := range files {
		if name == "flags" {
			root["proc/9/comm"] = &fstest.MapFile{Data: []byte("kubelet\n")}
			name = "proc/9/cmdline"
			content = strings.ReplaceAll("kubelet "+content, " ", "\x00")
		}
		root[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return Read(root, "var/lib/kubelet", FindFlags(root, "var/lib/kubelet"))
}

func TestRead(t *testing.T) {
	restricted := func(c *Config) { c.TopologyManagerPolicy = "restricted" }
	for name, c := range map[string]struct {
		files pairs
		want  func(*Config)
	}{
		"YAML":                      {pairs{usual: kind + "topologyManagerPolicy: restricted"}, restricted},
		"JSON":                      {pairs{usual: "{\n\t\"kind\": \"KubeletConfiguration\",\n\t\"topologyManagerPolicy\": \"restricted\"\n}"}, restricted},
		"as Windows saves it":       {pairs{usual: "\ufeff---\r\nkind: KubeletConfiguration\r\ntopologyManagerPolicy: restricted\r\n"}, restricted},
		"a field in the wrong case": {pairs{usual: kind + "topologymanagerpolicy: restricted"}, func(*Config) {}},
		"kubeadm's flags":           {pairs{usual: kind, "etc/default/kubelet": `KUBELET_EXTRA_ARGS="--v=2 --topology-manager-policy=restricted"`}, restricted},
		"a file that a flag names":  {pairs{usual: "broken", "etc/k.yaml": kind + "topologyManagerPolicy: restricted", "flags": "--config /etc/k.yaml"}, restricted},
		"a file that is not in use": {pairs{usual: kind + "maxPods: 7", "flags": "--v=2"}, func(c *Config) {
			c.Source = FromFlags
			c.Kind = ""
		}},
		"one threshold unsets the others": {
			pairs{usual: kind + "evictionHard: {memory.available: 1Gi}"}, func(c *Config) { c.EvictionHard = pairs{"memory.available": "1Gi"} },
		},
		"unless they are merged": {
			pairs{usual: kind + "evictionHard: {memory.available: 1Gi}\nmergeDefaultEvictionSettings: true"}, func(c *Config) { c.EvictionHard["memory.available"] = "1Gi" },
		},
		"drop-ins merge in order, over the defaults": {
			pairs{
				"flags": "--config=/" + usual + " --config-dir=/etc/k.d", usual: kind + "maxPods: 7\nfeatureGates: {A: true, B: true}",
				"etc/k.d/10.conf": kind + "maxPods: 8\nfeatureGates: {B: null, C: false}", "etc/k.d/20.conf": kind + "maxPods: 9\nevictionHard: {memory.available: 1Gi}",
				"etc/k.d/30.conf.bak": kind + "maxPods: 10",
			},
			func(c *Config) {
				c.MaxPods = 9
				c.FeatureGates = map[string]bool{"A": true, "C": false}
				c.EvictionHard["memory.available"] = "1Gi"
			},
		},
		"flags win": {
			pairs{
				usual: kind + "cpuManagerPolicy: none\nfeatureGates: {A: true}\nkubeReserved: {memory: 1Gi}",
				"flags": "--config=/" + usual + " --cpu_manager_policy static --reserved-cpus=1,0 --feature-gates=B=false --kube-reserved=cpu=1 " +
					"--cpu-manager-policy-options=full-pcpus-only=true --eviction-hard=memory.available<5% --max-pods=20",
			},
			func(c *Config) {
				c.CPUManagerPolicy = "static"
				c.ReservedSystemCPUs = "0-1"
				c.FeatureGates = map[string]bool{"A": true, "B": false}
				c.MaxPods = 20
				c.KubeReserved = pairs{"cpu": "1"}
				c.CPUManagerPolicyOptions = pairs{"full-pcpus-only": "true"}
				c.EvictionHard = pairs{"memory.available": "5%"}
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := &Config{
				Source: FromFile, Kind: "KubeletConfiguration", MaxPods: 110,
				TopologyManagerPolicy: "none", TopologyManagerScope: "container", CPUManagerPolicy: "none", MemoryManagerPolicy: "None",
				EvictionHard: pairs{"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%", "imagefs.available": "15%", "imagefs.inodesFree": "5%"},
			}
			c.want(want)
			got, err := read(c.files)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("error %v, -want +got:\n%s", err, diff)
			}
		})
	}
}

func TestUnreadableIsAFailureThatNamesTheCause(t *testing.T) {
	for want, files := range map[string]pairs{
		`config.yaml: kind: "" is not`:                      {usual: ""},
		"config.yaml: line 2: not valid YAML":               {usual: kind + "a: ["},
		`config.yaml: memoryManagerPolicy: "static" is not`: {usual: kind + "memoryManagerPolicy: static"},
		`kubeReserved.cpu: "lots" is not a quantity`:        {usual: kind + "kubeReserved: {cpu: lots}"},
		"maxPods of type int64":                             {usual: kind + "maxPods: many"},
		"evictionHard of type":                              {usual: kind + "evictionHard: 5"},
		"maxPods: -1 is negative":                           {usual: kind + "maxPods: -1"},
		"is more than any machine has":                      {usual: kind + "kubeReserved: {memory: 7Ei}"},
		"open etc/k.yaml":                                   {"flags": "--config=/etc/k.yaml"},
		"--config-dir":                                      {"flags": "--config-dir=/etc/k.d"},
		`--max-pods: "x" is not a number`:                   {"flags": "--max-pods=x"},
	} {
		if config, err := read(files); config != nil || !source.Failed(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
	if _, err := read(nil); !source.IsAbsent(err) {
		t.Errorf("with no file and no process the error is %v", err)
	}
}

func TestWithheld(t *testing.T) {
	const gi = 1 << 30
	for text, want := range map[string][2]int64{
		"": {0, 100 << 20},
		"systemReserved: {cpu: 500m, memory: 1Gi}\nkubeReserved: {cpu: '1', memory: 1Gi}\nevictionHard: {}": {1500, 2 * gi},
		"reservedSystemCPUs: 0-3\nkubeReserved: {cpu: '1'}\nevictionHard: {memory.available: 25%}":          {4000, 4 * gi},
		"evictionHard: {memory.available: 100%}":                                                            {0, 0},
	} {
		config, err := read(pairs{usual: kind + text})
		if err != nil {
			t.Fatal(err)
		}
		if millicpus, bytes := config.Withheld(16 * gi); [2]int64{millicpus, bytes} != want {
			t.Errorf("%q withholds %dm and %d bytes, want %v", text, millicpus, bytes, want)
		}
	}
}
