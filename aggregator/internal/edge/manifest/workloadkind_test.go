package manifest

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func workloadKindFile(spec string) string {
	return "apiVersion: headroom.dev/v1\nkind: WorkloadKind\nmetadata: {name: trainers.example.com}\nspec: {kind: Trainer, " + spec + "}\n"
}

const trainerPodSets = "podSets: [{name: boss, template: spec.boss}, " +
	"{forEach: spec.pools, nameFrom: id, template: pod, replicas: size, minReplicas: range.min, maxReplicas: range.max}]"

func trainerOf(pool string) string {
	return object("example.com/v1", "Trainer", "boss: "+appTemplate+", pools: [{id: a, pod: "+appTemplate+", "+pool+"}]")
}

func TestWorkloadKind(t *testing.T) {
	kind := workloadKindFile(trainerPodSets)
	runKindCases(t, map[string]kindCase{
		"after its object": {file: documents(trainerOf("size: 4, range: {min: 2, max: 6}"), kind), want: []string{"w-boss x1", "w-a x4 (2 to 6 by 1)"}},
		"a gang":           {file: documents(workloadKindFile("gang: true, "+trainerPodSets), trainerOf("size: 4")), want: []string{"gang: w-boss x1 + w-a x4"}},
		"a misspelt count is a doubt": {
			file: documents(kind, trainerOf("Size: 4")),
			want: []string{"w-boss x1 ? the unknown field spec.pools[0].Size", "w-a x1 ? the unknown field spec.pools[0].Size"},
		},
		"a bad count":         {file: documents(kind, trainerOf("size: x")), err: "f: document 2 (Trainer w): spec.pools[0].size: must be a whole number"},
		"a bad parent":        {file: documents(kind, trainerOf("range: 3")), err: "spec.pools[0].range: must be a mapping, not 3"},
		"no template":         {file: documents(kind, object("example.com/v1", "Trainer", "")), err: "(Trainer w): spec.boss: missing"},
		"an unknown field":    {file: workloadKindFile("podSets: [{templat: a}]"), err: "spec.podSets[0].templat: unknown field; the fields here are"},
		"a name with a space": {file: workloadKindFile("podSets: [{name: a b, template: a}]"), err: "spec.podSets[0].name: "},
		"a JSONPath":          {file: workloadKindFile("podSets: [{template: '{.spec}'}]"), err: "spec.podSets[0].template: must be a path such as"},
		"a short name":        {file: strings.Replace(kind, "trainers.example.com", "trainer", 1), err: "metadata.name: must be the name of the kind's CRD"},
		"a built-in kind": {
			file: strings.NewReplacer("trainers.example.com", "rayjobs.ray.io", "Trainer", "RayJob").Replace(kind),
			err:  "spec.kind: Headroom reads RayJob.ray.io by itself",
		},
	})
}

func TestAFleetsWorkloadKindReadsTheFilesWithoutTheirSecrets(t *testing.T) {
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: s, annotations: {applied: hunter2}}, stringData: {key: hunter2}}"
	wrapped := "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, nested: [{template: " + secret + "}]}"
	alone, err := Read([]File{{"f", []byte(documents(secret, wrapped, trainerOf("size: 2")))}}, "", Fleet{})
	wantBadInput(t, err, "f: holds no Pod")
	if len(alone.ForFleet) != 1 || bytes.Contains(alone.ForFleet[0].Content, []byte("hunter2")) {
		t.Fatalf("got the files %s for the fleet", alone.ForFleet)
	}

	definitions, err := Definitions([]byte(workloadKindFile(trainerPodSets)), "kinds.yaml")
	if err != nil {
		t.Fatal(err)
	}
	inFleet, err := Read(alone.ForFleet, "", Fleet{Definitions: definitions})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"w-boss x1", "w-a x2"}, outline(inFleet.Request)); diff != "" {
		t.Error(diff)
	}
	isTrainer := func(kind KindInfo) bool {
		return cmp.Equal(kind, KindInfo{Kind: "Trainer", Group: "example.com", Plural: "trainers", Versions: []string{"v1"}})
	}
	if !slices.ContainsFunc(WorkloadKinds(definitions), isTrainer) {
		t.Errorf("the kind is not among %v", WorkloadKinds(definitions))
	}
}

func TestFilesThatDefineAllTheyNameNeedNoFleet(t *testing.T) {
	file := documents(workloadKindFile(trainerPodSets), trainerOf(""), object("networking.k8s.io/v1", "Ingress", ""), rolloutOf(""))
	reading, err := Read([]File{{"f", []byte(file)}}, "", Fleet{})
	if err != nil || reading.ForFleet != nil {
		t.Errorf("got %v, and the files %s for a fleet", err, reading.ForFleet)
	}
}
