package manifest_test

import (
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
)

func expectFileAndField(t *testing.T, spec string, err error, field string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "bad.yaml") || !strings.Contains(err.Error(), field+":") {
		t.Errorf("%s: got %v, want the file and the field %s", spec, err, field)
	}
}

func TestABadPriceListNamesItsFileAndField(t *testing.T) {
	for spec, field := range map[string]string{
		`{nodeTypes: [{name: a, perHour: 1}]}`:                                     "spec.currency",
		`{currency: USD}`:                                                          "spec",
		`{currency: USD, nodeTypes: [{name: a}]}`:                                  "spec.nodeTypes[0].perHour",
		`{currency: USD, nodeTypes: [{name: a, perHour: -1}]}`:                     "spec.nodeTypes[0].perHour",
		`{currency: USD, nodeTypes: [{name: a, perHour: $3}]}`:                     "spec.nodeTypes[0].perHour",
		`{currency: USD, nodeTypes: [{name: a, perHour: "3,50"}]}`:                 "spec.nodeTypes[0].perHour",
		`{currency: USD, nodeTypes: [{name: a, perHour: 1, shares: {cpu: 0.4}}]}`:  "spec.nodeTypes[0].shares",
		`{currency: USD, classes: [{name: a, perHour: 1}, {name: a, perHour: 2}]}`: "spec.classes[1].name",
		`{currency: USD, classes: [{name: a, perMonth: 1}]}`:                       "spec.classes[0].perMonth",
	} {
		_, err := manifest.Definitions([]byte("{apiVersion: headroom.dev/v1, kind: PriceList, metadata: {name: p}, spec: "+spec+"}"), "bad.yaml")
		expectFileAndField(t, spec, err, field)
	}
}

func TestABadNodeTypeNamesItsFileAndField(t *testing.T) {
	for spec, field := range map[string]string{
		`{memory: 64Gi}`:                                                         "spec.cpus",
		`{cpus: 30, numaNodes: 4, memory: 64Gi}`:                                 "spec.cpus",
		`{cpus: 32, memory: 64}`:                                                 "spec.memory",
		`{cpus: 32, memory: 64GB}`:                                               "spec.memory",
		`{cpus: 32, memory: 64Gi, gpus: 8}`:                                      "spec.gpus",
		`{cpus: 32, memory: 64Gi, devices: [{resource: gpu, count: 8}]}`:         "spec.devices[0].resource",
		`{cpus: 32, memory: 64Gi, devices: [{resource: a.io/gpu, count: 9999}]}`: "spec.devices[0].count",
		`{cpus: 32, memory: 64Gi, topologyManagerPolicy: strict}`:                "spec.topologyManagerPolicy",
		`{cpus: 32, memory: 64Gi, taints: [gpu]}`:                                "spec.taints[0]",
		`{cpus: 32, memory: 64Gi, labels: {pool: "two words"}}`:                  "spec.labels.pool",
	} {
		_, err := manifest.NodeTypes([]byte("{apiVersion: headroom.dev/v1, kind: NodeType, metadata: {name: t}, spec: "+spec+"}"), "bad.yaml")
		expectFileAndField(t, spec, err, field)
	}
}
