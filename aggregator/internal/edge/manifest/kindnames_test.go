package manifest

import (
	"fmt"
	"os"
	"regexp"
	"testing"
)

func TestKindsAreReadAsKubectlTakesThem(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "",
		"pods":                  "pod",
		"po":                    "Pod",
		"JOB":                   "Job",
		"jobs.batch":            "Job.batch",
		"jobs.v1.batch":         "Job.batch",
		"job.batch.volcano.sh":  "Job.batch.volcano.sh",
		"vcjob":                 "Job.batch.volcano.sh",
		"RayJobs.ray.io":        "RayJob.ray.io",
		"rayjob.ray":            "RayJob.ray.io",
		"pytorchjobs":           "PyTorchJob",
		"lws":                   "LeaderWorkerSet.leaderworkerset.x-k8s.io",
		"clonesets.example.com": "cloneset.example.com",
	} {
		if got := ParseKind(text, nil).String(); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestDocumentedRolesMayGetEveryKindOfWorkload(t *testing.T) {
	for _, path := range []string{"docs/setup/deploy.md", "CHANGELOG.md"} {
		text, err := os.ReadFile("../../../../" + path)
		if err != nil {
			t.Fatal(err)
		}
		for _, kind := range WorkloadKinds(nil) {
			verbs := "get"
			if kind.Group == kueueGroup {
				verbs = "list, watch"
			}
			rule := fmt.Sprintf(`apiGroups: \[%s\], resources: \[[a-z, ]*\b%s\b[a-z, ]*\], verbs: \[%s\]`, kind.Group, kind.Plural, verbs)
			if !regexp.MustCompile(rule).Match(text) {
				t.Errorf("%s has no rule for %s.%s", path, kind.Plural, kind.Group)
			}
		}
	}
}
