package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// appTemplate is a pod template of one container.
const appTemplate = "{spec: {containers: [{name: app}]}}"

// withMetadata adds to the metadata of the first object in a file that the function object wrote.
func withMetadata(file, metadata string) string {
	return strings.Replace(file, "{name: w}", "{name: w, "+metadata+"}", 1)
}

func documents(objects ...string) string { return strings.Join(objects, "\n---\n") }

func readChecked(t *testing.T, file string) *headroomv1.PlacementRequest {
	t.Helper()
	request, _, err := Request([]byte(file), "f")
	if err == nil {
		err = Check(request)
	}
	if err != nil {
		t.Fatal(err)
	}
	return request
}

func podLine(pod *headroomv1.PodSpec) string {
	line := fmt.Sprintf("%s x%d", pod.Name, pod.Count)
	if e := pod.Elastic; e != nil {
		line += fmt.Sprintf(" (%d to %d by %d)", e.Min, max(e.Max, pod.Count), max(e.Step, 1))
	}
	if len(pod.StartsAfter) > 0 {
		line += " after " + strings.Join(pod.StartsAfter, ",")
	}
	for _, doubt := range pod.UnevaluatedHardRules {
		line += " ? " + doubt
	}
	return line
}

// outline has a line for each gang and each plain pod set of a request.
func outline(request *headroomv1.PlacementRequest) []string {
	levels := func(required, preferred string) (text string) {
		if required != "" {
			text += " in " + required
		}
		if preferred != "" {
			text += " near " + preferred
		}
		return text
	}
	var lines []string
	for _, g := range request.Gangs {
		line := "gang: "
		if group := g.Group; group != nil {
			line = fmt.Sprintf("group %s%s, min %d: ", group.Name, levels(group.RequiredLevel, group.PreferredLevel), group.MinPods)
		}
		if g.Leader != nil {
			line += podLine(g.Leader) + " + "
		}
		line += podLine(g.Workers) + levels(g.RequiredLevel, g.PreferredLevel)
		for _, slice := range g.Slices {
			line += fmt.Sprintf(", each %d in %s", slice.Size, slice.Level)
		}
		lines = append(lines, line)
	}
	for _, pod := range request.Pods {
		lines = append(lines, podLine(pod))
	}
	return lines
}

func allPods(request *headroomv1.PlacementRequest) []*headroomv1.PodSpec {
	pods := slices.Clone(request.Pods)
	for _, g := range request.Gangs {
		if g.Leader != nil {
			pods = append(pods, g.Leader)
		}
		pods = append(pods, g.Workers)
	}
	return pods
}

func podNamed(t *testing.T, request *headroomv1.PlacementRequest, name string) *headroomv1.PodSpec {
	t.Helper()
	for _, pod := range allPods(request) {
		if pod.Name == name {
			return pod
		}
	}
	t.Fatalf("no pod %s among %q", name, outline(request))
	return nil
}

// containerLines has a line for each container, with each resource as NAME=REQUEST/LIMIT.
func containerLines(pod *headroomv1.PodSpec) []string {
	var lines []string
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		line := c.Name
		for _, name := range slices.Sorted(maps.Keys(mergeInto(maps.Clone(c.Requests), c.Limits))) {
			line += fmt.Sprintf(" %s=%s/%s", name, c.Requests[name], c.Limits[name])
		}
		lines = append(lines, line)
	}
	return lines
}

// A kindCase has either an error or the outline of a request. containers has the lines of some pods, by name.
type kindCase struct {
	file       string
	want       []string
	containers map[string][]string
	err        string
}

func runKindCases(t *testing.T, cases map[string]kindCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if c.err != "" {
				_, _, err := Request([]byte(c.file), "f")
				wantBadInput(t, err, c.err)
				return
			}
			request := readChecked(t, c.file)
			if diff := cmp.Diff(c.want, outline(request)); diff != "" {
				t.Error(diff)
			}
			for pod, want := range c.containers {
				if diff := cmp.Diff(want, containerLines(podNamed(t, request, pod))); diff != "" {
					t.Error(diff)
				}
			}
		})
	}
}

func TestRunningPodsAreFoundByTheControllersLabels(t *testing.T) {
	for _, c := range []struct{ file, pod, want string }{
		{rayClusterOf("", "{groupName: g, replicas: 1, template: "+appTemplate+"}"), "w-g-worker",
			"OnDelete ray.io/cluster=w,ray.io/group=g,ray.io/is-ray-node=yes,ray.io/node-type=worker"},
		{kubeflowJob("TFJob", "tf", "", "PS: 1", "Worker: 2"), "w-ps",
			"OnDelete training.kubeflow.org/job-name=w,training.kubeflow.org/replica-type=ps"},
		{volcanoJobOf("", taskOf("a", 2, "")), "w-a", "OnDelete volcano.sh/job-name=w,volcano.sh/task-spec=a"},
		{sparkOf("type: Scala"), "w-driver", "Recreate spark-role=driver,sparkoperator.k8s.io/app-name=w"},
		{rolloutOf("strategy: {canary: {}}"), "w", "RollingUpdate app=w,rollouts-pod-template-hash"},
	} {
		update := podNamed(t, readChecked(t, c.file), c.pod).Update
		if got := update.GetStrategy() + " " + update.GetSelector(); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestGroupsOfTwoNamespacesStayApart(t *testing.T) {
	job := kubeflowJob("TFJob", "tf", "", "PS: 2", "Worker: 2")
	request := readChecked(t, documents(withMetadata(job, "namespace: a"), withMetadata(job, "namespace: b")))
	want := []string{"group w, min 0: w-ps x2", "group w, min 0: w-worker x2", "group w#2, min 0: w-ps x2", "group w#2, min 0: w-worker x2"}
	if diff := cmp.Diff(want, outline(request)); diff != "" {
		t.Error(diff)
	}
}
