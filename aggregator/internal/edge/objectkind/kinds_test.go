package objectkind

import (
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

func decode(t *testing.T, kind, text string) runtime.Object {
	t.Helper()
	object := Find("", kind).New()
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func cpuAndMemory(cpu, memory string) corev1.ResourceList {
	list := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	if memory != "" {
		list[corev1.ResourceMemory] = resource.MustParse(memory)
	}
	return list
}

func TestConvert(t *testing.T) {
	clusterWide := kubeobject.Meta{Name: "x"}
	namespaced := kubeobject.Meta{Namespace: "default", Name: "x"}
	const deleted = `, deletionTimestamp: "2026-01-01T00:00:00Z"`
	sameSelector := cmp.Comparer(func(a, b labels.Selector) bool { return a.String() == b.String() && a.Empty() == b.Empty() })
	options := []cmp.Option{cmpopts.IgnoreFields(kubeobject.Volume{}, "NodeAffinity"), sameSelector}

	for name, c := range map[string]struct {
		metadata, fields string
		want             kubeobject.Object
	}{
		"a namespace has its name as a label": {
			metadata: ", namespace: stray, labels: {team: a}" + deleted,
			want:     &kubeobject.Namespace{Meta: clusterWide, Labels: labels.Set{"team": "a", corev1.LabelMetadataName: "x"}, Terminating: true},
		},
		"a limit range gets the API server's defaults": {
			fields: "spec: {limits: [{type: Container, max: {cpu: 2}, min: {cpu: 1, memory: 1Gi}}, {type: Pod, max: {cpu: 4}}]}",
			want: &kubeobject.LimitRange{Meta: namespaced, Items: []corev1.LimitRangeItem{
				{
					Type:           corev1.LimitTypeContainer,
					Max:            cpuAndMemory("2", ""),
					Min:            cpuAndMemory("1", "1Gi"),
					Default:        cpuAndMemory("2", ""),
					DefaultRequest: cpuAndMemory("2", "1Gi"),
				},
				{Type: corev1.LimitTypePod, Max: cpuAndMemory("4", "")},
			}},
		},
		"a quota has both forms of scope": {
			fields: "spec: {hard: {cpu: 4}, scopes: [NotBestEffort], scopeSelector: {matchExpressions: " +
				"[{scopeName: PriorityClass, operator: In, values: [high]}]}}, status: {used: {cpu: 1}}",
			want: &kubeobject.ResourceQuota{
				Meta: namespaced,
				Hard: cpuAndMemory("4", ""),
				Used: cpuAndMemory("1", ""),
				Scopes: []corev1.ScopedResourceSelectorRequirement{
					{ScopeName: "NotBestEffort", Operator: "Exists"},
					{ScopeName: "PriorityClass", Operator: "In", Values: []string{"high"}},
				},
			},
		},
		"a runtime class": {
			fields: "overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {sandbox: kata}, tolerations: [{key: sandbox, operator: Exists}]}",
			want: &kubeobject.RuntimeClass{
				Meta:         clusterWide,
				Overhead:     cpuAndMemory("250m", ""),
				NodeSelector: map[string]string{"sandbox": "kata"},
				Tolerations:  []corev1.Toleration{{Key: "sandbox", Operator: "Exists"}},
			},
		},
		"a priority class": {
			fields: "value: 7, globalDefault: true, preemptionPolicy: Never",
			want:   &kubeobject.PriorityClass{Meta: clusterWide, Value: 7, GlobalDefault: true, PreemptionPolicy: "Never"},
		},
		"a budget": {
			metadata: ", generation: 2",
			fields:   "spec: {selector: {matchLabels: {app: web}}}, status: {observedGeneration: 2, disruptionsAllowed: 3}",
			want:     &kubeobject.DisruptionBudget{Meta: namespaced, Selector: labels.SelectorFromSet(labels.Set{"app": "web"}), Allowed: 3},
		},
		"a budget whose status is behind allows nothing": {
			metadata: ", generation: 2",
			fields:   "spec: {selector: {}}, status: {observedGeneration: 1, disruptionsAllowed: 3}",
			want:     &kubeobject.DisruptionBudget{Meta: namespaced, Selector: labels.Everything()},
		},
		"a claim's beta annotation overrides its class": {
			metadata: ", annotations: {volume.beta.kubernetes.io/storage-class: old, volume.kubernetes.io/selected-node: n1}",
			fields: "spec: {storageClassName: new, volumeMode: Block, accessModes: [ReadWriteOncePod], " +
				"selector: {matchLabels: {tier: fast}}, resources: {requests: {storage: 1Gi}}}",
			want: &kubeobject.VolumeClaim{Meta: namespaced, SelectedNode: "n1", VolumeRequest: kubeobject.VolumeRequest{
				StorageClass: new("old"),
				AccessModes:  []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod},
				Bytes:        1 << 30,
				Block:        true,
				Selector:     "tier=fast",
			}},
		},
		"a lost claim that is being deleted": {
			metadata: deleted,
			fields:   "spec: {volumeName: v}, status: {phase: Lost}",
			want:     &kubeobject.VolumeClaim{Meta: namespaced, VolumeName: "v", Deleting: true, Lost: true},
		},
		"a local volume": {
			fields: "spec: {storageClassName: local, capacity: {storage: 2Gi}, claimRef: {namespace: ml, name: data}, nodeAffinity: " +
				"{required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n1]}]}]}}}",
			want: &kubeobject.Volume{
				Meta:         clusterWide,
				StorageClass: "local",
				Bytes:        2 << 30,
				Claim:        kubeobject.Meta{Namespace: "ml", Name: "data"},
				Where:        "kubernetes.io/hostname=n1",
				OnlyOnHost:   "n1",
			},
		},
		"a released in-tree volume belongs to its CSI driver": {
			fields: "spec: {awsElasticBlockStore: {volumeID: vol-1}}, status: {phase: Released}",
			want:   &kubeobject.Volume{Meta: clusterWide, Driver: "ebs.csi.aws.com", Handle: "vol-1", Unavailable: true},
		},
		"a default class": {
			metadata: `, creationTimestamp: "1970-01-01T00:01:00Z", annotations: {storageclass.kubernetes.io/is-default-class: "true"}`,
			fields:   "provisioner: kubernetes.io/gce-pd, volumeBindingMode: WaitForFirstConsumer",
			want: &kubeobject.StorageClass{
				Meta:                 clusterWide,
				Provisioner:          "pd.csi.storage.gke.io",
				WaitForFirstConsumer: true,
				Default:              true,
				CreatedAt:            60,
			},
		},
		"a class that has yet to be created is the newest": {
			fields: "provisioner: kubernetes.io/no-provisioner",
			want:   &kubeobject.StorageClass{Meta: clusterWide, CreatedAt: math.MaxInt64},
		},
		"a node's drivers": {
			fields: "spec: {drivers: [{name: a, topologyKeys: [zone], allocatable: {count: 0}}, {name: b}]}",
			want: &kubeobject.CSINode{
				Meta:    clusterWide,
				Drivers: map[string]kubeobject.NodeDriver{"a": {TopologyKeys: []string{"zone"}, MaxVolumes: new(int32(0))}, "b": {}},
			},
		},
		"a driver attaches by default": {want: &kubeobject.CSIDriver{Meta: clusterWide, AttachRequired: true}},
		"storage capacity": {
			fields: "storageClassName: fast, nodeTopology: {}, capacity: 4Gi, maximumVolumeSize: 1Gi",
			want:   &kubeobject.StorageCapacity{Meta: namespaced, StorageClass: "fast", Nodes: labels.Everything(), Bytes: 4 << 30, MaxVolumeBytes: 1 << 30},
		},
		"an attachment is kept under its node": {
			fields: "spec: {nodeName: n1, source: {persistentVolumeName: v}}",
			want:   &kubeobject.VolumeAttachment{Meta: kubeobject.Meta{Namespace: "n1", Name: "x"}, VolumeName: "v"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			kind := Find("", c.want.Kind())
			object := decode(t, kind.Name, "{metadata: {name: x"+c.metadata+"}, "+c.fields+"}")
			encoded := decode(t, kind.Name, string(kind.Encode(object)))
			for form, object := range map[string]runtime.Object{"as given": object, "after encoding": encoded} {
				got, err := kind.Convert(object)
				if diff := cmp.Diff(c.want, got, options...); diff != "" || err != nil {
					t.Errorf("%s: %v\n%s", form, err, diff)
				}
			}
		})
	}
}

func TestConvertNamesTheBadField(t *testing.T) {
	const badSelector = "{matchExpressions: [{key: k, operator: Near}]}"
	for _, c := range []struct{ kind, text, field string }{
		{"Namespace", "{}", "metadata.name: missing"},
		{"RuntimeClass", "{metadata: {name: x}, scheduling: {tolerations: [{key: k, operator: Near}]}}", "scheduling.tolerations"},
		{"PodDisruptionBudget", "{metadata: {name: x}, spec: {selector: " + badSelector + "}}", "spec.selector"},
		{"PersistentVolumeClaim", "{metadata: {name: x}, spec: {selector: " + badSelector + "}}", "spec.selector"},
		{"PersistentVolume", "{metadata: {name: x}, spec: {nodeAffinity: {required: {nodeSelectorTerms: [" + badSelector + "]}}}}", "spec.nodeAffinity"},
		{"CSIStorageCapacity", "{metadata: {name: x}, nodeTopology: " + badSelector + "}", "nodeTopology"},
	} {
		_, err := Find("", c.kind).Convert(decode(t, c.kind, c.text))
		if err == nil || !strings.HasPrefix(err.Error(), c.field) {
			t.Errorf("%s: got %v, want an error that begins with %q", c.kind, err, c.field)
		}
	}
}

func TestEncodeLeavesOutAnnotationsThatAreNotRead(t *testing.T) {
	object := decode(t, "Namespace", "{metadata: {name: x, resourceVersion: '77', annotations: {note: private}}}")
	if got := string(Find("v1", "Namespace").Encode(object)); strings.Contains(got, "private") || strings.Contains(got, "77") {
		t.Errorf("got %s", got)
	}
}

func TestKindOfAnotherGroupIsNotFound(t *testing.T) {
	if kind := Find("example.com/v1", "StorageClass"); kind != nil {
		t.Errorf("got %v", kind.Name)
	}
}
