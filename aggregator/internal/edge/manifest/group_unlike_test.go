package manifest

import (
	"strings"
	"testing"
)

func TestUnlikePodSets(t *testing.T) {
	const inPodGroup = "labels: {" + coschedulingLabel + ": w}"
	podGroup := func(minMember string) string {
		return object("scheduling.x-k8s.io/v1alpha1", "PodGroup", "minMember: "+minMember) + "---\n"
	}
	pairs := memberPod("a", "small", inPodGroup) + memberPod("b", "big", inPodGroup) + memberPod("c", "small", inPodGroup) + memberPod("d", "big", inPodGroup)
	inKueueGroup := func(level string) string {
		return "labels: {" + podGroupLabel + ": g}, annotations: {" + podSetRequired + ": " + level + "}"
	}
	after := func(job, dependency string) string {
		return strings.Replace(replicatedJobOf(job, 1, 2), "{name: "+job, "{dependsOn: [{"+dependency+"}], name: "+job, 1)
	}
	runKindCases(t, map[string]kindCase{
		"a PodGroup of two sorts": {file: podGroup("4") + pairs, want: []string{"group w, min 0: a x2", "group w, min 0: b x2"}},
		"minMember below the pods": {
			file: podGroup("3") + pairs,
			want: []string{"group w, min 3: a x2 (1 to 2 by 1)", "group w, min 3: b x2 (1 to 2 by 1)"},
		},
		"a Kueue pod group with a level for each sort": {
			file: memberPod("a", "small", inKueueGroup("block")) + memberPod("b", "big", inKueueGroup("rack")) + memberPod("c", "big", inKueueGroup("rack")),
			want: []string{"group g, min 0: a x1 in block", "group g, min 0: b x2 in rack"},
		},
		"a Deployment is no gang": {file: object("apps/v1", "Deployment", "replicas: 3, template: "+annotated("app", required)), want: []string{"w x3"}},
		"a Job's least parallelism": {
			file: withMetadata(jobOf(5), "labels: {"+queueLabel+": q}, annotations: {kueue.x-k8s.io/job-min-parallelism: '2'}"),
			want: []string{"w x5 (2 to 5 by 1)"},
		},
		"a Workload": {
			file: object("kueue.x-k8s.io/v1beta2", "Workload", "queueName: q, podSets: [{name: a, count: 4, minCount: 2, topologyRequest: {required: rack}, "+
				"template: "+appTemplate+"}, {name: b, count: 2, template: "+appTemplate+"}]"),
			want: []string{"group w, min 0: w-a x4 (2 to 4 by 1) in rack", "group w, min 0: w-b x2"},
		},
		"stages of a JobSet": {
			file: jobSetOf(replicatedJobOf("a", 1, 2), after("b", "name: a, status: Complete"), after("c", "name: b, status: Ready")),
			want: []string{"gang: w-a x2", "gang: w-b x2 after w-a", "gang: w-c x2 after w-a"},
		},
		"a stage that is not earlier": {file: jobSetOf(after("a", "name: a, status: Complete")), err: `dependsOn[0].name: "a" is not the name of an earlier job`},
	})
}

func TestMembersShareThePodGroupsClaim(t *testing.T) {
	const claims = "resourceClaims: [{name: link, resourceClaimTemplateName: w}]"
	group := documents(
		object("scheduling.k8s.io/v1alpha3", "PodGroup", "schedulingPolicy: {gang: {minCount: 2}}, "+claims),
		object("batch/v1", "Job", "parallelism: 2, template: {spec: {schedulingGroup: {podGroupName: w}, containers: [{name: app}], "+claims+"}}"),
	)
	template := object("resource.k8s.io/v1", "ResourceClaimTemplate", "spec: {devices: {requests: [{name: r, exactly: {deviceClassName: c}}]}}")

	request := readChecked(t, documents(group, template))
	shared := request.ResourceClaims[1]
	if used := request.Gangs[0].Workers.Claims[0]; used.ResourceClaimName != "w-link" || shared.Name != "w-link" || shared.Template {
		t.Errorf("the pods use %v, and the claim is %v", used, shared)
	}
	if line := outline(readChecked(t, group))[0]; !strings.Contains(line, "ResourceClaimTemplate w, which was not found") {
		t.Errorf("got %q, want a doubt about the template", line)
	}
}
