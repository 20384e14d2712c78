package samplefleet

import (
	"encoding/json"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestEveryRunningPodGetsAnObject(t *testing.T) {
	var running RunningPods
	for step := range Steps(1, time.Now()) {
		running.Follow(step)
		break
	}
	objects, err := running.Objects()
	if err != nil {
		t.Fatal(err)
	}
	var list struct{ Items []corev1.Pod }
	if err := json.Unmarshal(objects, &list); err != nil {
		t.Fatal(err)
	}
	nodeOf := map[string]string{}
	for _, item := range list.Items {
		if item.Kind == "Pod" {
			nodeOf[item.Name] = item.Spec.NodeName
		}
	}
	if len(nodeOf) == 0 {
		t.Fatal("no pod runs")
	}
	for name, node := range running.nodes {
		for _, pod := range node.GetPods() {
			if nodeOf[pod.GetName()] != name {
				t.Errorf("%s runs on %s, and its object says %q", pod.GetName(), name, nodeOf[pod.GetName()])
			}
		}
	}
}
