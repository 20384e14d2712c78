//go:build kubelet

package kubelet

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/e2e/internal/programs"
)

// podSpecsToValidate has specs that the API server accepts, and specs that it refuses.
func podSpecsToValidate() []string {
	var specs []string
	add := func(format string, values ...string) {
		for _, value := range values {
			specs = append(specs, fmt.Sprintf(format, value))
		}
	}
	const container = "containers: [{name: c, image: x}], "
	add("containers: [{name: c, image: x, resources: {%s}}]",
		"limits: {a.io/gpu: 1}", "requests: {a.io/gpu: 1}", "requests: {a.io/gpu: 0}", "requests: {a.io/gpu: 1}, limits: {a.io/gpu: 2}",
		"limits: {a.io/gpu: 500m}", "limits: {a.io/b/c: 1}", "limits: {A.io/gpu: 1}", "limits: {requests.a.io/gpu: 1}", "requests: {kubernetes.io/x: 1}",
		"limits: {hugepages-2Mi: 2Mi}", "limits: {hugepages-2Mi: 2Mi, memory: 1Gi}", "requests: {hugepages-2Mi: 2Mi, cpu: 1}",
		"limits: {hugepages-2Mi: 3Mi, cpu: 1}", "requests: {cpu: 2}, limits: {cpu: 1}", "requests: {cpu: -1}", "requests: {ephemeral-storage: 1Gi}")
	add("initContainers: [{name: i, image: x, resources: {%s}}], "+container, "requests: {a.io/gpu: 1}", "limits: {a.io/gpu: 1}")
	add("containers: [{name: c, image: x, resources: {requests: {cpu: 1}, limits: {cpu: 4}}}], resources: {%s}",
		"limits: {cpu: 4}", "limits: {cpu: 2}", "limits: {a.io/gpu: 1}", "limits: {ephemeral-storage: 1Gi}", "claims: [{name: x}]")
	add("containers: [{name: c, image: x, ports: [%s]}]",
		"{containerPort: 1, hostPort: 80}, {containerPort: 2, hostPort: 80}", "{containerPort: 1, hostPort: 80}, {containerPort: 2, hostPort: 80, protocol: UDP}",
		"{containerPort: 1, hostPort: 80, protocol: tcp}", "{containerPort: 1, hostPort: 70000}")
	add("hostNetwork: true, containers: [{name: c, image: x, ports: [%s]}]", "{containerPort: 80, hostPort: 80}", "{containerPort: 80, hostPort: 81}")
	add(container+"%s",
		"nodeName: a.b", "nodeName: A_b", "nodeSelector: {a.io/b: ''}", "nodeSelector: {a: 'b c'}", "nodeSelector: {'a b': c}", "runtimeClassName: A_b",
		"preemptionPolicy: Sometimes", "schedulingGates: [{name: g}]", "schedulingGates: [{name: g}, {name: g}]", "schedulingGates: [{name: g}], nodeName: a")
	add(container+"tolerations: [{%s}]",
		"operator: Exists", "value: v", "key: k, operator: Exists, value: v", "key: k, value: 'a b'", "key: 'a b'", "key: k, effect: NoExecute, tolerationSeconds: 1",
		"key: k, effect: NoSchedule, tolerationSeconds: 1", "key: k, operator: In", "key: k, effect: Never")
	add(container+"affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [%s]}}}",
		"", "{}", "{matchExpressions: [{key: k, operator: In}]}", "{matchExpressions: [{key: k, operator: Exists, values: [v]}]}",
		"{matchExpressions: [{key: k, operator: Gt, values: ['1']}]}", "{matchExpressions: [{key: k, operator: Like, values: [v]}]}",
		"{matchFields: [{key: metadata.name, operator: In, values: [a]}]}", "{matchFields: [{key: metadata.uid, operator: In, values: [a]}]}",
		"{matchFields: [{key: metadata.name, operator: In, values: [a, b]}]}")
	add(container+"affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{%s}]}}",
		"weight: 1", "weight: 0", "weight: 101", "weight: 1, preference: {matchExpressions: [{key: k, operator: In}]}",
		"weight: 1, preference: {matchExpressions: [{key: k, operator: In, values: ['a b']}]}",
		"weight: 1, preference: {matchExpressions: [{key: k, operator: Gt, values: ['7.5']}]}")
	add(container+"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{%s}]}}",
		"topologyKey: k", "labelSelector: {}", "topologyKey: 'a b'", "topologyKey: k, namespaces: [A]", "topologyKey: k, matchLabelKeys: [a]",
		"topologyKey: k, labelSelector: {}, matchLabelKeys: [a]", "topologyKey: k, labelSelector: {matchExpressions: [{key: a, operator: In}]}",
		"topologyKey: k, namespaceSelector: {matchLabels: {a: 'b c'}}")
	add(container+"affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{%s}]}}",
		"weight: 100, podAffinityTerm: {topologyKey: k}", "podAffinityTerm: {topologyKey: k}", "weight: 1")
	const spread = "maxSkew: 1, topologyKey: k, whenUnsatisfiable: "
	add(container+"topologySpreadConstraints: [{%s}]",
		spread+"DoNotSchedule", spread+"Wait", "maxSkew: 1, topologyKey: k", "topologyKey: k, whenUnsatisfiable: DoNotSchedule", "maxSkew: 1, whenUnsatisfiable: DoNotSchedule",
		spread+"DoNotSchedule, minDomains: 2", spread+"ScheduleAnyway, minDomains: 2", spread+"DoNotSchedule, minDomains: 0", spread+"DoNotSchedule, nodeTaintsPolicy: Obey",
		spread+"DoNotSchedule}, {"+spread+"DoNotSchedule", spread+"DoNotSchedule}, {"+spread+"ScheduleAnyway", spread+"DoNotSchedule, matchLabelKeys: [a]")
	return specs
}

func TestValidationAgreesWithTheAPIServer(t *testing.T) {
	client := theCluster(t).Client.CoreV1().RESTClient()
	refused := 0
	specs := podSpecsToValidate()
	for _, spec := range specs {
		pod := []byte("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {" + spec + "}}")
		theirs := client.Post().Namespace("default").Resource("pods").Param("dryRun", "All").
			SetHeader("Content-Type", "application/yaml").Body(pod).Do(t.Context()).Error()
		if theirs != nil && !apierrors.IsInvalid(theirs) && !apierrors.IsForbidden(theirs) {
			t.Fatalf("%s: %v", spec, theirs)
		}
		request, _, ours := aggregator.ParseRequest(pod, "pod")
		if ours == nil {
			_, ours = aggregator.New(aggregator.Options{}).Advice().Advise(t.Context(), request)
		}
		if (ours == nil) != (theirs == nil) {
			t.Errorf("%s:\nthe API server says %v\nHeadroom says %v", spec, theirs, ours)
		}
		if theirs != nil {
			refused++
		}
	}
	t.Logf("the API server refuses %d of %d pods", refused, len(specs))
}

func TestRealPodShowsThatTheAPIServerAddsTolerations(t *testing.T) {
	f := startFleet(t)
	f.create(t, "/api/v1/nodes", `{apiVersion: v1, kind: Node, metadata: {name: tainted}, spec: {taints: [{key: a.io/fpga, effect: NoSchedule}]},
  status: {allocatable: {a.io/fpga: 2, pods: 10}}}`)
	defer func() { check(t, f.Client.CoreV1().Nodes().Delete(t.Context(), "tainted", metav1.DeleteOptions{})) }()
	f.create(t, "/api/v1/namespaces/default/pods", `{apiVersion: v1, kind: Pod, metadata: {name: fpga},
  spec: {nodeName: tainted, containers: [{name: c, image: x, resources: {limits: {a.io/fpga: 1}}}]}}`)
	defer func() {
		check(t, f.Client.CoreV1().Pods("default").Delete(t.Context(), "fpga", *metav1.NewDeleteOptions(0)))
	}()

	programs.Eventually(t, func() error {
		result := programs.Run(t, nil, "headroom", "advise", "--server", f.url, "--device", "a.io/fpga=1")
		if result.Code != 0 || !strings.Contains(result.Stdout, "tainted") {
			return fmt.Errorf("want FITS on the tainted node, got %+v", result)
		}
		return nil
	})
}
