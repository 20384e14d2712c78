package scenario

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// AddObjects adds quotas, classes, volumes and other such objects to a fleet. Each is a manifest in YAML, and needs no apiVersion.
func AddObjects(fleet *cache.Cache, manifests ...string) {
	for _, manifest := range manifests {
		var header metav1.TypeMeta
		check(yaml.Unmarshal([]byte(manifest), &header))
		kind := objectkind.Find(header.APIVersion, header.Kind)
		object := kind.New()
		check(yaml.UnmarshalStrict([]byte(manifest), object))
		converted, err := kind.Convert(object)
		check(err)
		fleet.SetKubeObject(converted)
	}
}

// WatchAllKinds tells a fleet that it has every object of the cluster. Otherwise its objects count as read from files.
func WatchAllKinds(fleet *cache.Cache) {
	for _, kind := range objectkind.All {
		fleet.SetCoverage(kind.Name, kubeobject.Complete)
	}
}

// Manifest returns the manifest of an object. fields has the fields after the metadata, in YAML's flow style.
func Manifest(kind, name, fields string) string {
	return fmt.Sprintf("{kind: %s, metadata: {name: %q}, %s}", kind, name, fields)
}

// Quota returns the manifest of a ResourceQuota named "quota", whose use has yet to be counted. hard is such as "pods: 2".
func Quota(hard string) string {
	return Manifest("ResourceQuota", "quota", "spec: {hard: {"+hard+"}}")
}

// LocalClass is the manifest of the StorageClass "local", whose volumes are made by hand.
const LocalClass = `{kind: StorageClass, metadata: {name: local},
  provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}`

// LocalVolume returns the manifest of a ReadWriteOnce volume of LocalClass on one node.
func LocalVolume(name, node, size string) string {
	const spec = `spec: {storageClassName: local, accessModes: [ReadWriteOnce], capacity: {storage: %s}, local: {path: /disk},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%q]}]}]}}}`
	return Manifest("PersistentVolume", name, fmt.Sprintf(spec, size, node))
}

// BoundClaim returns the manifest of a ReadWriteOnce claim that has a volume.
func BoundClaim(name, volume string) string {
	return Manifest("PersistentVolumeClaim", name, "spec: {accessModes: [ReadWriteOnce], volumeName: "+volume+"}")
}
