package kube

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/aggregator/internal/model"
)

func TestDisruptionOfAPod(t *testing.T) {
	const scratch = "spec: {volumes: [{name: scratch, emptyDir: {}}]}"
	const hostPath = "spec: {volumes: [{name: host, hostPath: {path: /data}}], containers: [{name: c, volumeMounts: [{name: host, readOnly: %t}]}]}"
	annotated := func(annotation string) string { return "metadata: {annotations: {" + annotation + "}}" }
	owned := func(kind, metadata string) string {
		return "metadata: {ownerReferences: [{kind: " + kind + ", name: o, controller: true}], " + metadata + "}"
	}
	for manifest, want := range map[string]model.Disruption{
		annotated(safeToEvictAnnotation + ": 'false'"):    {ProtectedBy: safeToEvictAnnotation + "=false"},
		annotated("karpenter.sh/do-not-disrupt: 'true'"):  {ProtectedBy: "karpenter.sh/do-not-disrupt=true"},
		annotated("karpenter.sh/do-not-disrupt: 30m"):     {ProtectedBy: "karpenter.sh/do-not-disrupt=30m"},
		annotated("karpenter.sh/do-not-evict: 'true'"):    {ProtectedBy: "karpenter.sh/do-not-evict=true"},
		annotated("karpenter.sh/do-not-disrupt: 'false'"): {},
		"status: {phase: Pending}":                        {NotStarted: true},

		scratch: {LocalVolumes: "scratch", HasLocalData: true},
		scratch + ", " + annotated(safeToEvictAnnotation+": 'true'"):              {LocalVolumes: "scratch"},
		scratch + ", " + annotated(safeToEvictVolumesAnnotation+": 'a, scratch'"): {LocalVolumes: "scratch"},
		scratch + ", " + annotated(safeToEvictVolumesAnnotation+": other"):        {LocalVolumes: "scratch", HasLocalData: true},
		"spec: {volumes: [{name: shm, emptyDir: {medium: Memory}}]}":              {LocalVolumes: "shm"},
		fmt.Sprintf(hostPath, false):                                              {LocalVolumes: "host", HasLocalData: true},
		fmt.Sprintf(hostPath, true):                                               {},

		owned("StatefulSet", ""):                    {WaitsForNodeDeletion: true},
		"spec: {tolerations: [{operator: Exists}]}": {WaitsForNodeDeletion: true},
		"spec: {tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}]}": {},

		owned("PyTorchJob", ""): {Gang: "PyTorchJob/o"},
		owned("Job", ""):        {},
		owned("Job", "labels: {jobset.sigs.k8s.io/jobset-name: s}"):                                               {Gang: "JobSet/s"},
		owned("Job", "annotations: {batch.kubernetes.io/job-completion-index: '0'}"):                              {},
		owned("Job", "annotations: {batch.kubernetes.io/job-completion-index: '0'}") + ", spec: {subdomain: d}":   {Gang: "Job/o"},
		owned("Job", "annotations: {scheduling.k8s.io/group-name: g}"):                                            {Gang: "PodGroup/g"},
		owned("ReplicaSet", "annotations: {scheduling.k8s.io/group-name: podgroup-1}"):                            {},
		"metadata: {labels: {scheduling.x-k8s.io/pod-group: g}}":                                                  {Gang: "PodGroup/g"},
		"spec: {schedulingGroup: {podGroupName: g}}":                                                              {Gang: "PodGroup/g"},
		"metadata: {labels: {leaderworkerset.sigs.k8s.io/name: l, leaderworkerset.sigs.k8s.io/group-index: '2'}}": {Gang: "LeaderWorkerSet/l-2"},
	} {
		pod := &corev1.Pod{}
		if err := yaml.UnmarshalStrict([]byte("{"+manifest+"}"), pod); err != nil {
			t.Fatalf("%s: %v", manifest, err)
		}
		want.Known = true
		if diff := cmp.Diff(want, Pod(pod).Disruption); diff != "" {
			t.Errorf("%s: %s", manifest, diff)
		}
	}
}

func TestNodeThatKarpenterMustNotDisrupt(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"karpenter.sh/do-not-disrupt": "true"}}}
	if got := nodeObject(node).ProtectedBy; got != "karpenter.sh/do-not-disrupt=true" {
		t.Errorf("got %q", got)
	}
}
