package manifest

import (
	"testing"
)

func appWrapperOf(components string) string {
	return object("workload.codeflare.dev/v1beta2", "AppWrapper", "components: ["+components+"]")
}

const wrappedDeployment = "{template: {apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {replicas: 2, template: " + appTemplate + "}}}"

func TestAppWrapper(t *testing.T) {
	const unknown = "{podSets: [{path: 'template.spec.pods[0]', replicas: 3}], " +
		"template: {apiVersion: example.com/v1, kind: Thing, metadata: {name: t}, spec: {pods: [" + appTemplate + "]}}}"
	runKindCases(t, map[string]kindCase{
		"known and declared pods": {file: appWrapperOf(wrappedDeployment + ", " + unknown), want: []string{"d x2", "t-0 x3"}},
		"a component's error": {
			file: appWrapperOf("{template: {apiVersion: batch/v1, kind: Job, spec: {parallelism: x}}}"),
			err:  "f: document 1 (AppWrapper w): spec.components[0].template.spec.parallelism: must be a whole number",
		},
		"nested": {file: appWrapperOf("{template: {apiVersion: workload.codeflare.dev/v1beta2, kind: AppWrapper}}"), err: "cannot hold another AppWrapper"},
	})
}

func TestComponentsAreQueuedAsTheirAppWrapper(t *testing.T) {
	pod := readChecked(t, withMetadata(appWrapperOf(wrappedDeployment), "namespace: ml, labels: {"+queueLabel+": q}")).Pods[0]
	queue := pod.GetQueue()
	if pod.Namespace != "ml" || queue.GetName() != "q" || queue.GetWorkload() != "AppWrapper/w" || queue.GetUnit() != 0 {
		t.Errorf("got namespace %q and queue %v", pod.Namespace, queue)
	}
}
