package kubeletconfig

import (
	"encoding/json"
	"testing"

	"sigs.k8s.io/yaml"
)

// The reference is the library with which the kubelet reads its configuration.
func TestParseYAMLAgreesWithTheKubelet(t *testing.T) {
	for _, text := range []string{
		"featureGates: {A: yes, B: Off, C: true, D: 'yes', E: null}\nlist: [on, one]",
		"maxPods: 7\nkubeReserved: {cpu: 1}\nmaxPods: 8\nkubeReserved: {memory: 1Gi}",
		"kubeReserved: &r {cpu: 0.5}\nsystemReserved: {<<: *r, memory: 1Gi}",
		"reservedSystemCPUs: 0,1\nmaxPods: 010\n---\nmaxPods: 9",
	} {
		want, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		config, err := parseYAML([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		got, err := json.Marshal(config)
		if string(got) != string(want) || err != nil {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}
