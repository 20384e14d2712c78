package kubeletconfig

import (
	"bytes"
	"encoding/json"
	"maps"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// checkConfig holds that a capture can carry the configuration, which it does as configz would.
func checkConfig(t *testing.T, c *Config) {
	t.Helper()
	if millicpus, bytes := c.Withheld(1 << 40); millicpus < 0 || bytes < 0 || c.ReconcilePeriod() <= 0 || c.MaxPods < 0 {
		t.Fatalf("%+v withholds %dm and %d bytes", c, millicpus, bytes)
	}
	if _, err := proto.Marshal(&headroomv1.KubeletPolicy{
		TopologyManagerOptions: c.TopologyManagerPolicyOptions, CpuManagerOptions: c.CPUManagerPolicyOptions, FeatureGates: c.FeatureGates,
		SystemReserved: c.SystemReserved, KubeReserved: c.KubeReserved, EvictionHard: c.EvictionHard,
	}); err != nil {
		t.Fatalf("%+v: %v", c, err)
	}
	text, _ := json.Marshal(map[string]*Config{"kubeletconfig": c})
	again, err := ParseConfigz(text)
	if textAgain, _ := json.Marshal(map[string]*Config{"kubeletconfig": again}); err != nil || !bytes.Equal(text, textAgain) {
		t.Fatalf("%s reads back as %s, %v", text, textAgain, err)
	}
}

func FuzzFilesAndFlags(f *testing.F) {
	files := pairs{
		usual:             kind + "cpuManagerPolicy: static\nreservedSystemCPUs: 0-1\nsystemReserved: {cpu: 500m, memory: 1Gi}\nevictionHard: {memory.available: 5%}\nmaxPods: 20\n",
		"etc/k.d/10.conf": kind + "featureGates: {A: true}\ncpuManagerReconcilePeriod: 5s\nkubeReserved: {memory: 2Gi}\n",
		"flags": "--config /" + usual + " --config-dir=/etc/k.d --kube-reserved=cpu=1,memory=1Gi --feature-gates=B=false --pods-per-core 4 " +
			"--eviction-hard=memory.available<100Mi --cpu-manager-policy-options=full-pcpus-only=true",
		"etc/default/kubelet": `KUBELET_EXTRA_ARGS="--max-pods=30 --reserved-cpus 0,2"`,
	}
	seeded.FuzzFiles(f, 400, files, func(t *testing.T, name, content string) {
		changed := maps.Clone(files)
		changed[name] = content
		if name == "etc/default/kubelet" {
			delete(changed, "flags") // A running kubelet's flags would win.
		}
		if c, err := read(changed); err == nil {
			checkConfig(t, c)
		} else if content == files[name] {
			t.Fatal(err)
		}
	})
}

func FuzzConfigz(f *testing.F) {
	const example = `{"kubeletconfig": {"topologyManagerPolicy": "restricted", "reservedSystemCPUs": "0,1", "maxPods": 110,
		"kubeReserved": {"cpu": "1", "memory": "1Gi"}, "systemReserved": {"memory": "2"}, "evictionHard": {"memory.available": "100Mi"}}}`
	seeded.Fuzz(f, 300, []string{example}, func(t *testing.T, text string) {
		if c, err := ParseConfigz([]byte(text)); err == nil {
			checkConfig(t, c)
		}
	})
}
