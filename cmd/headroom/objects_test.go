package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

const (
	twoNodes = `
{apiVersion: v1, kind: Node, metadata: {name: a, labels: {pool: a}}, status: {allocatable: {cpu: 4, pods: 9}}}
---
{apiVersion: v1, kind: Node, metadata: {name: b, labels: {pool: b}}, status: {allocatable: {cpu: 4, pods: 9}}}
---
{apiVersion: v1, kind: Pod, spec: {nodeName: a, containers: [{name: c, resources: {requests: {cpu: 2}}}]},
 metadata: {name: web-1, labels: {pod-template-hash: x}, ownerReferences: [{kind: ReplicaSet, name: web-x, controller: true}]}}
---
{apiVersion: v1, kind: Pod, spec: {nodeName: b, containers: [{name: c, resources: {requests: {cpu: 2}}}]},
 metadata: {name: web-2, labels: {pod-template-hash: x}, ownerReferences: [{kind: ReplicaSet, name: web-x, controller: true}]}}
`
	runningWeb = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
 spec: {replicas: 2, template: {spec: {containers: [{name: c, resources: {requests: {cpu: 2}}}]}}}}
`
	sandboxedPod = `
{apiVersion: v1, kind: Pod, metadata: {name: big}, spec: {runtimeClassName: kata, containers: [{name: c, resources: {requests: {cpu: 2}}}]}}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, handler: kata, overhead: {podFixed: {cpu: 1}}}
`
	budgetThatAllowsNothing = `---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: all}, spec: {selector: {}}}
`
	quotaOfTwoPods = `---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: compute}, spec: {hard: {pods: 2}}}
`
)

// answerOf runs a command on twoNodes, and returns what it prints. FILE in the arguments stands for a file with the manifest.
func answerOf(t *testing.T, cmd *cobra.Command, args, manifest string) string {
	t.Helper()
	folder := t.TempDir()
	for name, text := range map[string]string{"fleet.yaml": twoNodes, "manifest.yaml": manifest} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(folder)
	var out strings.Builder
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	cmd.SilenceUsage = true
	cmd.SetArgs(strings.Fields("--from fleet.yaml " + strings.ReplaceAll(args, "FILE", "manifest.yaml")))
	_ = cmd.ExecuteContext(t.Context()) // Cobra prints the error, and any verdict but FITS is one.
	return out.String()
}

func TestCommandsUseObjectsAndRunningWorkloads(t *testing.T) {
	for name, c := range map[string]struct {
		command        func() *cobra.Command
		args, manifest string
		want           []string
	}{
		"what-if counts a runtime class's overhead": {
			whatIfCommand, "-f FILE --buy", sandboxedPod, []string{"NO FIT", "needs 3 CPUs", "This answer is based on Nodes, Pods and objects of these kinds: RuntimeClass."},
		},
		"what-if places the pod on an added node": {whatIfCommand, "-f FILE --add a=1", sandboxedPod, []string{"FITS: 1 pod"}},
		"no node gets round a quota":              {whatIfCommand, "-f FILE --add a=1", sandboxedPod + quotaOfTwoPods, []string{"NO FIT", "ResourceQuota compute"}},
		"what-if -f counts only the change":       {whatIfCommand, "-f FILE", runningWeb, []string{"default/Deployment/web keeps 2 running pods"}},
		"what-if --workload adds pods":            {whatIfCommand, "--workload FILE=2", runningWeb, []string{"FITS: 2 pods"}},
		"make-room moves a pod for the overhead":  {makeRoomCommand, "-f FILE", sandboxedPod, []string{"Move 1 pod.", "FITS: 1 pod"}},
		"make-room keeps to a budget":             {makeRoomCommand, "-f FILE", sandboxedPod + budgetThatAllowsNothing, []string{"No moves were found"}},
		"no move gets round a quota":              {makeRoomCommand, "-f FILE", sandboxedPod + quotaOfTwoPods, []string{"No moves were found", "ResourceQuota compute"}},
		"an unchanged workload needs no pod":      {adviseCommand, "-f FILE", runningWeb, []string{"FITS: no new pod is needed"}},
		"a flag that changes the template starts a rollout": {
			adviseCommand, "-f FILE --node-selector pool=c", runningWeb, []string{"NO FIT", "stalls at new replica 1 of 2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := answerOf(t, c.command(), c.args, c.manifest)
			for _, want := range c.want {
				if !strings.Contains(got, want) {
					t.Errorf("the answer lacks %q:\n%s", want, got)
				}
			}
		})
	}
}
