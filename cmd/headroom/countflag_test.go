package main

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
)

func TestFlagsOnAWorkloadOfSeveralPodSets(t *testing.T) {
	const ray = `update {workload: "RayCluster/r"}`
	const cluster = `pods {count: 1 ` + ray + `} pods {count: 2 elastic {min: 1} ` + ray + `}`
	const group = `gangs {workers {count: 1} group {name: "g" min_pods: 2}} ` +
		`gangs {workers {count: 2} member_names: ["a", "b"] required_level: "rack" group {name: "g" min_pods: 2}}`
	for _, c := range []struct{ file, args, want string }{
		{cluster, "--count 5", `pods {count: 1 ` + ray + `} pods {count: 5 ` + ray + `}`},
		{
			cluster, "--gang",
			`gangs {workers {count: 1 ` + ray + `} group {name: "RayCluster/r"}} gangs {workers {count: 2 elastic {min: 1} ` + ray + `} group {name: "RayCluster/r"}}`,
		},
		{
			group, "--count 5 --require-level block",
			`gangs {workers {count: 1} group {name: "g" required_level: "block"}} ` +
				`gangs {workers {count: 5} required_level: "rack" group {name: "g" required_level: "block"}}`,
		},
	} {
		got, err := overridden(t, c.file, c.args)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(requestOf(t, c.want), got, protocmp.Transform()); diff != "" {
			t.Errorf("%s: %s", c.args, diff)
		}
	}
	if _, err := overridden(t, group, "--max-latency 1us"); err == nil {
		t.Error("a latency that would hold only within each pod set was accepted")
	}
}
