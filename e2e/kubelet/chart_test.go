//go:build kubelet

package kubelet

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const someCA = `"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"`

const everyOption = `
image: {repository: example.com/headroom, tag: "1.0", digest: "sha256:0123456789012345678901234567890123456789012345678901234567890123", pullSecrets: [pull]}
exporter:
  imageTag: "1.1"
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}, {matchFields: [{key: metadata.name, operator: In, values: [b]}]}]}}}
  kubelet: {root: /data/kubelet, maskedFolders: [pods], podLogsDir: /data/logs, api: {enabled: true, insecureTLS: true}}
  hostPaths: [/etc/kubernetes/kubelet, /proc, /data/kubelet]
  seLinuxOptions: {type: spc_t}
  webConfigSecret: web
  extraArgs: ["--label=note=a: b"]
  extraEnv: [{name: HEADROOM_LOG_LEVEL, value: debug}]
  priorityClassName: system-node-critical
  runtimeClassName: nvidia
  podLabels: {team: "1"}
  podAnnotations: {note: "a: b"}
aggregator:
  config: {classes.yaml: "{apiVersion: headroom.dev/v1}"}
  shapes: {trainer.yaml: "kind: Pod\n"}
  publishNodeResourceTopology: true
  service: {type: LoadBalancer, annotations: {note: "true"}}
  disruptionBudget: {maxUnavailable: 50%}
  runAs: {runAsUser: 1000660000}
  tolerations: [{key: infra, operator: Exists}]
  affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: infra, operator: Exists}]}}]}}
  podAnnotations: {note: "a: b"}
auth: {serviceAccounts: {reader: [monitoring/prometheus], admin: [ci/deployer]}}
extender: {enabled: true, mode: enforce, namespaces: [ml, hpc], nodes: "pool in (a, b)", bind: true}
scheduler: {enabled: true, extraArgs: [--v=2]}
postgres: {storageClass: fast, size: 1Ti, extraArgs: [-c, shared_buffers=1GB]}
tls: {certManager: {enabled: true}}
ingress: {enabled: true, host: headroom.example.com, className: nginx, tlsSecret: public}
networkPolicy: {enabled: true, scrapers: [{namespaceSelector: {matchLabels: {team: monitoring}}}]}
monitors: {enabled: true, cluster: east, labels: {release: prometheus}, exporterEndpoint: {scheme: https, tlsConfig: {serverName: exporter}}}
rules: {enabled: true, labels: {release: prometheus}}
dashboards: {enabled: true, plugin: true, namespace: default, annotations: {grafana_folder: Headroom}}
`

func TestChartIsAcceptedByTheAPIServer(t *testing.T) {
	r := release{theCluster(t), "headroom-dry"}
	r.createNamespace(t)
	// The definitions of the Prometheus Operator and of cert-manager are not at hand, so these take any spec.
	for kind, group := range map[string]string{
		"PodMonitor": "monitoring.coreos.com", "PrometheusRule": "monitoring.coreos.com", "Certificate": "cert-manager.io", "Issuer": "cert-manager.io",
	} {
		(&fleet{Cluster: r.Cluster}).create(t, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1,
  kind: CustomResourceDefinition, metadata: {name: %[1]ss.%[3]s}, spec: {group: %[3]s, scope: Namespaced, names: {plural: %[1]ss, kind: %[2]s},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}]}}`, strings.ToLower(kind), kind, group))
	}
	for name, c := range map[string]struct{ values, has, lacks string }{
		"the defaults": {"", "Deployment/chart PodDisruptionBudget/chart StatefulSet DaemonSet/chart-nvml CustomResourceDefinition", "Secret PodMonitor PrometheusRule Deployment/chart-scheduler"},
		"every option": {everyOption, "Deployment/chart-scheduler Ingress NetworkPolicy Certificate Issuer PodMonitor/chart-aggregator PrometheusRule", ""},
		"exporters and dashboards alone": {
			"{aggregator: {enabled: false}, monitors: {enabled: true}, dashboards: {enabled: true}}",
			"DaemonSet PodMonitor/chart-exporter ConfigMap/chart-dashboard-fleet", "Deployment StatefulSet Service/ PodMonitor/chart-aggregator ConfigMap/chart-dashboard-history",
		},
		"the operator's own secrets": {
			`{tls: {existingSecret: mine, clientCA: ` + someCA + `}, auth: {existingSecret: mine}, monitors: {enabled: true},
  extender: {enabled: true, scheduler: {clientCertificateDir: /etc/headroom}}, aggregator: {database: {secret: mine}, runAs: {runAsUser: null, runAsGroup: null, fsGroup: null}}}`,
			"Deployment", "StatefulSet",
		},
	} {
		t.Run(name, func(t *testing.T) {
			objects := r.render(t, c.values)
			if diff := cmp.Diff(objects, r.render(t, c.values)); diff != "" {
				t.Errorf("two renderings differ: %s", diff)
			}
			names := "\n" + strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(objects)), "\n"), r.name, "chart")
			for prefix := range strings.FieldsSeq(c.has + " " + c.lacks) {
				if want := slices.Contains(strings.Fields(c.has), prefix); strings.Contains(names, "\n"+prefix) != want {
					t.Errorf("%s should be there: %t. There are:%s", prefix, want, names)
				}
			}
			for _, text := range objects {
				r.createDryRun(t, text)
			}
		})
	}
}

// createDryRun has the API server check an object as it would a real one, and refuse unknown fields.
func (r release) createDryRun(t *testing.T, text string) {
	t.Helper()
	object := decode[metav1.PartialObjectMetadata](t, text)
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	prefix := "/apis"
	if resource.Group == "" {
		prefix = "/api"
	}
	err := r.Client.Discovery().RESTClient().Post().AbsPath(prefix, object.APIVersion).NamespaceIfScoped(object.Namespace, object.Namespace != "").
		Resource(resource.Resource).Param("dryRun", "All").Param("fieldValidation", "Strict").
		SetHeader("Content-Type", "application/yaml").Body([]byte(text)).Do(t.Context()).Error()
	// Another test's release leaves its CRDs behind.
	if err != nil && !apierrors.IsAlreadyExists(err) {
		t.Errorf("%s %s: %v", object.Kind, object.Name, err)
	}
}

func TestChartFollowsTheDistribution(t *testing.T) {
	r := release{theCluster(t), "headroom-dry"}
	for flags, c := range map[string]struct{ object, has, lacks string }{
		"--kube-version v1.34.1":                                          {"ClusterRole/headroom-dry-exporter", "resources: [nodes/configz]", "proxy"},
		"--kube-version v1.32.9":                                          {"DaemonSet/headroom-dry-exporter", "--kubelet-dir=/var/lib/kubelet", "--kubelet-url"},
		"--kube-version v1.34.1+k0s":                                      {"DaemonSet/headroom-dry-exporter", "--kubelet-dir=/var/lib/k0s/kubelet", "/etc/kubernetes"},
		"--kube-version v1.35.2-gke.1000 --set scheduler.enabled=true":    {"Deployment/headroom-dry-scheduler", `kube-scheduler:v1.35.2"`, "gke"},
		"--api-versions security.openshift.io/v1":                         {"SecurityContextConstraints/headroom-dry-exporter", "allowHostDirVolumePlugin: true", "allowPrivilegedContainer: true"},
		"--api-versions security.openshift.io/v1 --set crds.enabled=true": {"StatefulSet/headroom-dry-postgres", "runAsNonRoot: true", "runAsUser"},
		"--set exporter.nvml.mig=true":                                    {"DaemonSet/headroom-dry-nvml", "runtimeClassName: nvidia", "NotIn"},
		"--set exporter.nvml.mig=false":                                   {"DaemonSet/headroom-dry-nvml", "headroom-exporter-nvml", "SYS_ADMIN"},
	} {
		text := r.render(t, "", strings.Fields(flags)...)[c.object]
		if !strings.Contains(text, c.has) || strings.Contains(text, c.lacks) {
			t.Errorf("with %s, %s should have %q and lack %q:\n%s", flags, c.object, c.has, c.lacks, text)
		}
	}
}

func TestChartCarriesRulesAndDashboardsUnchanged(t *testing.T) {
	var rules []any
	var dashboards []string
	objects := release{theCluster(t), "headroom-dry"}.render(t, "{aggregator: {enabled: false}, rules: {enabled: true}, dashboards: {enabled: true, plugin: true}}")
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		if strings.HasPrefix(name, "PrometheusRule/") {
			rules = append(rules, decode[map[string]any](t, objects[name])["spec"])
		} else {
			dashboards = slices.AppendSeq(dashboards, maps.Values(decode[corev1.ConfigMap](t, objects[name]).Data))
		}
	}
	var wantRules []any
	for _, text := range chartFiles(t, "rules") {
		wantRules = append(wantRules, decode[any](t, text))
	}
	if diff := cmp.Diff(wantRules, rules) + cmp.Diff(chartFiles(t, "*dashboards"), dashboards, cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Error(diff)
	}
}

func chartFiles(t *testing.T, folder string) (texts []string) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(chartDir, "files", folder, "*"))
	if len(paths) == 0 {
		t.Fatalf("the chart has no files in %s", folder)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		texts = append(texts, string(text))
	}
	return texts
}

func TestChartNamesBadValues(t *testing.T) {
	r := release{theCluster(t), "headroom-dry"}
	for values, want := range map[string]string{
		"exporter: {kubeletRoot: /data}":                                  "kubeletRoot",
		"exporter: {kubelet: {root: data/}}":                              "root",
		"exporter: {resources: {requests: {cpu: 1000m}}}":                 "cpu",
		"aggregator: {runAs: {runAsUser: 0}}":                             "runAsUser",
		"tls: {ca: " + someCA + "}":                                       "neither is set",
		"ingress: {enabled: true}":                                        "needs ingress.host",
		"{scheduler: {enabled: true}, extender: {enabled: true}}":         "needs extender.mode=enforce",
		"extender: {enabled: true, namespaces: [ml]}":                     "extender.mode=enforce",
		"{extender: {enabled: true}, aggregator: {enabled: false}}":       "needs aggregator.enabled",
		"{extender: {enabled: true}, auth: {existingSecret: our-tokens}}": "no certificate for the scheduler",
	} {
		if _, err := r.helm(t, "template", values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", values, err, want)
		}
	}
}
