package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headroom/headroom/e2e/internal/programs"
)

func TestFlagsGiveAPodRules(t *testing.T) {
	const objects = `
{apiVersion: v1, kind: Node, metadata: {name: tainted, labels: {pool: ml}},
 spec: {taints: [{key: team, value: ml, effect: NoSchedule}]}, status: {allocatable: {cpu: 8, pods: 9}}}
---
{apiVersion: v1, kind: Node, metadata: {name: plain, labels: {pool: web}}, status: {allocatable: {cpu: 8, pods: 9}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: alone, namespace: shop}, spec: {nodeName: plain, containers: [{name: c}],
 affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: pool, labelSelector: {}}]}}}}
`
	fleet := filepath.Join(t.TempDir(), "fleet.yaml")
	if err := os.WriteFile(fleet, []byte(objects), 0o600); err != nil {
		t.Fatal(err)
	}
	for flags, want := range map[string]int{
		"--node-selector pool=web":                              0,
		"--node-selector pool=ml":                               3,
		"--node-selector pool=ml --tolerate team":               0,
		"--node-selector pool=ml --tolerate team=ml:NoSchedule": 0,
		"--node-selector pool=ml --tolerate team=web":           3,
		"--node-selector pool=ml --tolerate team:NoExecute":     3,
		"--node-selector pool=web -n shop":                      3,
		"--node-selector pool":                                  2,
		"--node-selector pool=ml,pool=web":                      2,
		"--tolerate team:Never":                                 2,
		"-n Shop":                                               2,
	} {
		args := append([]string{"advise", "--from", fleet, "--cpus", "1"}, strings.Fields(flags)...)
		if got := programs.Run(t, nil, "headroom", args...); got.Code != want {
			t.Errorf("%s: got exit code %d, want %d: %s%s", flags, got.Code, want, got.Stdout, got.Stderr)
		}
	}
}
