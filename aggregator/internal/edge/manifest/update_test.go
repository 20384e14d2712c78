package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func appsObject(kind, spec string) string { return object("apps/v1", kind, template+", "+spec) }

func TestUpdateStrategies(t *testing.T) {
	const rolling = `workload: "Deployment/w" strategy: "RollingUpdate" `
	for name, c := range map[string]struct{ text, want string }{
		"a quarter of the replicas by default": {
			appsObject("Deployment", "replicas: 10"),
			rolling + "max_surge: 25 max_unavailable: 25 surge_is_percent: true unavailable_is_percent: true",
		},
		"a percentage and a number": {
			appsObject("Deployment", "replicas: 10, strategy: {rollingUpdate: {maxSurge: 55%, maxUnavailable: 4}}"),
			rolling + "max_surge: 55 surge_is_percent: true max_unavailable: 4",
		},
		"a StatefulSet": {
			appsObject("StatefulSet", "podManagementPolicy: Parallel, ordinals: {start: 5}, updateStrategy: {rollingUpdate: {partition: 2}}"),
			`workload: "StatefulSet/w" strategy: "RollingUpdate" first_ordinal: 5 partition: 2 parallel: true keeps_replicas: true`,
		},
		"a DaemonSet": {appsObject("DaemonSet", ""), `workload: "DaemonSet/w" strategy: "RollingUpdate" max_unavailable: 1`},
		"a DaemonSet that surges": {
			appsObject("DaemonSet", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"),
			`workload: "DaemonSet/w" strategy: "RollingUpdate" max_surge: 1`,
		},
		"OnDelete":                    {appsObject("DaemonSet", "updateStrategy: {type: OnDelete}"), `workload: "DaemonSet/w" strategy: "OnDelete"`},
		"a ReplicaSet keeps its pods": {appsObject("ReplicaSet", ""), `workload: "ReplicaSet/w" strategy: "OnDelete" keeps_replicas: true`},
		"a paused Deployment keeps its pods": {
			appsObject("Deployment", "replicas: 2, paused: true"),
			`workload: "Deployment/w" strategy: "OnDelete" max_surge: 25 max_unavailable: 25 surge_is_percent: true unavailable_is_percent: true`,
		},
		"a Job keeps its pods":              {object("batch/v1", "Job", template), `workload: "Job/w" strategy: "OnDelete"`},
		"a Pod is replaced":                 {podWith(""), `workload: "Pod/w" strategy: "Recreate"`},
		"a CronJob makes new pods each run": {object("batch/v1", "CronJob", "jobTemplate: {spec: {"+template+"}}"), ""},
		"a JobSet": {
			jobSetOf(replicatedJobOf("a", 1, 1)),
			`workload: "JobSet/w" strategy: "Recreate" selector: "jobset.sigs.k8s.io/jobset-name=w,jobset.sigs.k8s.io/replicatedjob-name=a"`,
		},
		"a LeaderWorkerSet": {
			leaderWorkers(2, "workerTemplate: "+annotated("app")),
			`workload: "LeaderWorkerSet/w" strategy: "RollingUpdate" max_unavailable: 1 selector: "leaderworkerset.sigs.k8s.io/name=w"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := &headroomv1.WorkloadUpdate{}
			if err := prototext.Unmarshal([]byte(c.want), want); err != nil {
				t.Fatal(err)
			}
			got := firstUpdate(mustRead(t, c.text))
			if got == nil {
				got = &headroomv1.WorkloadUpdate{}
			}
			if diff := cmp.Diff(want, got, protocmp.Transform(), protocmp.IgnoreFields(want, "template_digest")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func firstUpdate(request *headroomv1.PlacementRequest) *headroomv1.WorkloadUpdate {
	if len(request.Gangs) > 0 {
		return request.Gangs[0].Workers.Update
	}
	return request.Pods[0].Update
}

func TestStrategiesThatTheAPIServerRefuses(t *testing.T) {
	for _, c := range []struct{ kind, spec, want string }{
		{"Deployment", "strategy: {type: OnDelete}", `spec.strategy.type: "OnDelete" is not one of`},
		{"Deployment", "strategy: {rollingUpdate: {maxSurge: half}}", `spec.strategy.rollingUpdate.maxSurge: "half" is not`},
		{"Deployment", "strategy: {rollingUpdate: {maxSurge: 0%, maxUnavailable: 0}}", "must not be 0 when maxSurge is 0"},
		{"Deployment", "strategy: {type: Recreate, rollingUpdate: {maxSurge: 1}}", "cannot be set when the type is Recreate"},
		{"DaemonSet", "updateStrategy: {rollingUpdate: {maxUnavailable: 0}}", "must not be 0 when maxSurge is 0"},
		{"StatefulSet", "ordinals: {start: -1}", "spec.ordinals.start: -1 is negative"},
		{"StatefulSet", "updateStrategy: {rollingUpdate: {partition: -1}}", "partition: -1 is negative"},
	} {
		if _, _, err := Request([]byte(appsObject(c.kind, c.spec)), "f"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.spec, err, c.want)
		}
	}
}

const writtenTemplate = `{
  metadata: {labels: {app: web}},
  spec: {
    hostNetwork: false,
    volumes: [{name: data, emptyDir: {}}, {name: settings, configMap: {name: settings}}],
    tolerations: [{key: team, value: ml}],
    topologySpreadConstraints: [
      {topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [app]},
      {topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {tier: front}}}],
    affinity: {
      nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 5, preference: {matchExpressions: [{key: ssd, operator: Exists}]}}]},
      podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host, labelSelector: {}, matchLabelKeys: [app], namespaces: [ml]}]}},
    containers: [{
      name: app, image: "web:1",
      env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}],
      ports: [{containerPort: 80}],
      readinessProbe: {httpGet: {port: 80}},
      resources: {limits: {cpu: 0.5, memory: 1024Mi}}}]}}`

// storedPod is the pod that the StatefulSet controller and the API server make from writtenTemplate.
const storedPod = `{
  metadata: {name: w-0, labels: {app: web, controller-revision-hash: w-5d, apps.kubernetes.io/pod-index: "0"}},
  spec: {
    nodeName: n1, hostname: w-0, serviceAccountName: default, schedulerName: default-scheduler, terminationGracePeriodSeconds: 30, priority: 0,
    volumes: [
      {name: data, persistentVolumeClaim: {claimName: data-w-0}},
      {name: settings, configMap: {name: settings, defaultMode: 420}},
      {name: kube-api-access-x, projected: {}}],
    tolerations: [{key: team, value: ml}, {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}],
    topologySpreadConstraints: [
      {topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [app],
        labelSelector: {matchExpressions: [{key: app, operator: In, values: [web]}]}},
      {topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {tier: front}}}],
    affinity: {
      nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 5, preference: {matchExpressions: [{key: ssd, operator: Exists}]}}]},
      podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host, matchLabelKeys: [app], namespaces: [ml],
        labelSelector: {matchExpressions: [{key: app, operator: In, values: [web]}]}}]}},
    containers: [{
      name: app, image: "web:1", imagePullPolicy: IfNotPresent,
      env: [{name: NODE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}],
      ports: [{containerPort: 80, protocol: TCP}],
      volumeMounts: [{name: kube-api-access-x, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}],
      readinessProbe: {httpGet: {port: 80, path: /, scheme: HTTP}, periodSeconds: 10, timeoutSeconds: 1, failureThreshold: 3, successThreshold: 1},
      resources: {limits: {cpu: 500m, memory: 1Gi}, requests: {cpu: 500m, memory: 1Gi}}}]}}`

func TestTemplateDigestTellsWhetherAStoredPodIsCurrent(t *testing.T) {
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict([]byte(storedPod), &pod); err != nil {
		t.Fatal(err)
	}
	matchOf := func(template string) model.Match {
		set := object("apps/v1", "StatefulSet", "volumeClaimTemplates: [{metadata: {name: data}}], template: "+template)
		digest := model.TemplateDigest(firstUpdate(mustRead(t, set)).TemplateDigest)
		return TemplateDigest(&pod.ObjectMeta, &pod.Spec).IsFrom(digest)
	}
	isCurrent := func(template string) bool { return matchOf(template) != model.No }
	for _, removed := range []string{"tolerations: [{key: team, value: ml}],", "ports: [{containerPort: 80}],", "readinessProbe: {httpGet: {port: 80}},"} {
		if got := matchOf(strings.Replace(writtenTemplate, removed, "", 1)); got != model.Maybe {
			t.Errorf("without %s the match is %v, want Maybe", removed, got)
		}
	}
	if matchOf(writtenTemplate) != model.Yes {
		t.Error("the pod does not match the template that it was made from")
	}
	for old, changed := range map[string]string{
		"web:1":              "web:2",
		"cpu: 0.5":           "cpu: 0.6",
		"{app: web}":         "{app: web, track: canary}",
		"value: ml":          "value: web",
		"spec.nodeName":      "status.podIP",
		"{name: settings}":   "{name: settings-2}",
		"{port: 80}":         "{port: 80, path: /ready}",
		"tier: front":        "tier: back",
		"namespaces: [ml]":   "namespaces: [web]",
		"weight: 5":          "weight: 50",
		"hostNetwork: false": "hostNetwork: true",
		"topologyKey: rack":  "nodeTaintsPolicy: Honor, topologyKey: rack",
	} {
		if isCurrent(strings.Replace(writtenTemplate, old, changed, 1)) {
			t.Errorf("the pod still matches after %q became %q", old, changed)
		}
	}
}
