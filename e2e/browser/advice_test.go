package browser

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/e2e/internal/programs"
)

func TestAnswersOnTheSampleFleet(t *testing.T) {
	server := programs.Serve(t, "--sample-fleet", "--data-dir", t.TempDir())
	b := open(t, "http://"+server.HTTP)
	b.subtest("advice names the gate that refuses", adviceNamesTheGate)
	b.subtest("advice lists the victims of preemption", adviceListsVictims)
	b.subtest("a gang can be kept within a level", gangCanBeKeptWithinALevel)
	b.subtest("the smaller request is the largest that fits", smallerRequestIsTheLargest)
	b.subtest("the report leads to waiting work, purchases and drains", reportLeadsToOtherAnswers)
	b.subtest("waste and plan give answers", wasteAndPlanGiveAnswers)
}

// adviceFor returns the path of the advice on a Job in the namespace research, and on other objects.
func adviceFor(labels, podFields, limits string, objects ...string) string {
	job := fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: job, namespace: research, labels: {%s}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, resources: {limits: {%s}}}], %s}}}}`, labels, limits, podFields)
	return "/advice?manifest=" + url.QueryEscape(strings.Join(append(objects, job), "\n---\n"))
}

func adviceNamesTheGate(b *browser) {
	const small = "cpu: 2, memory: 1Gi"
	const quota = `{apiVersion: v1, kind: ResourceQuota, metadata: {name: none, namespace: research}, spec: {hard: {pods: 0}}}`
	b.visit(adviceFor("kueue.x-k8s.io/queue-name: training", "", small), 200, "refused by the queue")
	b.wantAt("#answer p .chip", "waits for earlier workload")
	b.visit(adviceFor("", "", small, quota), 200, "refused by the API server")
	b.wantAt("#refusal", "ResourceQuota none")
	b.visit(adviceFor("", "", "cpu: 500, memory: 1Gi"), 200, "refused by the scheduler")
	b.visit(adviceFor("", "", "cpu: 50, memory: 1Gi"), 200, "refused by the kubelet")
	b.wantOutput("Refused by the kubelet", "advise", "--cpus", "50", "--memory", "1Gi")
	b.visit(adviceFor("", "", small), 200, "1 placed")
	b.wantAbsent("refused by")
}

func adviceListsVictims(b *browser) {
	const urgent = `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000000}`
	const onBusyNode = "priorityClassName: urgent, nodeSelector: {kubernetes.io/hostname: sample-cpu-40}"
	b.visit(adviceFor("", onBusyNode, "cpu: 93500m, memory: 1Gi", urgent), 200, "pods that would be preempted")
	b.wantAt("#victims tbody td", "/")
	b.wantAt("#victims tbody a", "sample-cpu-40")
}

func gangCanBeKeptWithinALevel(b *browser) {
	b.visit("/advice?cpus=8&memory=32Gi&count=150&gang=on", 200, "150 placed")
	b.fill("#short [name=within]", "rack")
	b.click("#short button", "150 without a place")
	b.wantAt("#answer", "rack")
}

func smallerRequestIsTheLargest(b *browser) {
	b.visit("/advice?cpus=8&memory=1500Gi", 200, "would fit with memory at")
	match := regexp.MustCompile(`memory at (\w+), not 1500Gi`).FindStringSubmatch(b.textAt("#answer"))
	if match == nil {
		b.t.Fatal(b.textAt("#answer"))
	}
	amount := resource.MustParse(match[1])
	b.visit("/advice?cpus=8&memory="+amount.String(), 200, "1 placed")
	amount.Add(resource.MustParse("1Mi"))
	b.visit("/advice?cpus=8&memory="+amount.String(), 200, "1 without a place")
}

func reportLeadsToOtherAnswers(b *browser) {
	b.visit("/report", 200, "waiting work now")
	b.wantAt("#waiting tbody", "nvidia.com/gpu 64")
	b.wantAt("main a[href='/plan']", "what to buy")
	b.wantAt("main a[href='/drain']", "drained")
	programs.Eventually(b.t, func() error {
		if got := programs.Run(b.t, nil, "headroom", "series", "--pending", "--server", b.base); !strings.Contains(got.Stdout, "LATEST") {
			return fmt.Errorf("no waiting work is recorded: %+v", got)
		}
		return nil
	})
	b.click("#waiting a[href^='/history']", "requested by waiting work")
	b.wantAt(".charts", "nvidia.com/gpu · quota\nLatest: 64 requested")
}

func wasteAndPlanGiveAnswers(b *browser) {
	b.visit("/waste", 200, "workloads with idle devices")
	b.wantAt(".findings li", "has held")
	b.wantAt("[aria-label=Cost]", "Unallocated")

	b.visit("/plan", 200, "which nodes to buy")
	b.fill("[name=growth]", "20%")
	b.click("form[action='/plan'] button", "buy")
	b.wantAt("#answer .verdict + p", "buy")
	b.wantAt("#answer ~ .card table", "h100")
}
