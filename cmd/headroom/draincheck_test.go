package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

const (
	notebookOnA = `---
{apiVersion: v1, kind: Pod, metadata: {name: notebook}, spec: {nodeName: a, containers: [{name: c}], volumes: [{name: work, emptyDir: {}}]}}
`
	importantOnA = `---
{apiVersion: v1, kind: Pod, spec: {nodeName: a, priority: 5, containers: [{name: c, resources: {requests: {cpu: 100m}}}]},
 metadata: {name: important, ownerReferences: [{kind: Job, name: j, controller: true}]}}
`
)

func TestDrainCommands(t *testing.T) {
	for name, c := range map[string]struct {
		command       func() *cobra.Command
		args, objects string
		want          []string
	}{
		"a safe drain says where each pod goes": {drainCheckCommand, "node/a", "", []string{"SAFE: draining 1 node", "default/web-1  Deployment/web  0         a     b"}},
		"a budget blocks":                       {drainCheckCommand, "a --from FILE", budgetThatAllowsNothing, []string{"NOT SAFE", "default/all allows no eviction", "exit code 3"}},
		"losses name their flags":               {drainCheckCommand, "-l pool=a --from FILE", notebookOnA, []string{"Would be lost", "--force", "(work)", "exit code 3"}},
		"flags accept the losses":               {drainCheckCommand, "a --force --delete-emptydir-data --from FILE", notebookOnA, []string{"\nSAFE", "Also happens", "nowhere"}},
		"no budget blocks an outage":            {drainCheckCommand, "a --outage --from FILE", budgetThatAllowsNothing, []string{"\nSAFE: losing 1 node"}},
		"batches":                               {drainCheckCommand, "-l pool --batches", "", []string{"1      1     a", "2      2     b"}},
		"no nodes":                              {drainCheckCommand, "", "", []string{"name the nodes"}},
		"what-if does not pass a budget":        {whatIfCommand, "--remove a --from FILE", budgetThatAllowsNothing, []string{"NOT SAFE", "default/web-1 on a", "exit code 3"}},
		"what-if says what is left":             {whatIfCommand, "--cpus 1", "", []string{"CPU       4       3", "3 more like"}},
		"consolidate says what it gains":        {consolidateCommand, "", "", []string{"Moving 1 pod empties 1 node", "CPU       0       4"}},
		"consolidate keeps a higher priority":   {consolidateCommand, "-l pool=a --from FILE", importantOnA, []string{"--move-higher-priority accepts: 1", "exit code 3"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := "\n" + answerOf(t, c.command(), c.args, c.objects)
			for _, want := range c.want {
				if !strings.Contains(got, want) {
					t.Errorf("the answer lacks %q:%s", want, got)
				}
			}
		})
	}
}
