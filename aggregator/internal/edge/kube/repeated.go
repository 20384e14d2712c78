package kube

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
)

type objectKey struct{ kind, namespace, name string }

// loadedObject is what is kept of an object from a file, to compare it with a later copy.
type loadedObject struct {
	file            *loadedFile
	resourceVersion string
	digest          uint64
}

// loadedFile is one reading of a file.
type loadedFile struct{ source string }

// decode reads an object into a Kubernetes type, and reports whether the fleet should take it.
func (l *loader) decode(o manifest.Object, into runtime.Object) (bool, error) {
	if err := o.Into(into); err != nil {
		return false, err
	}
	return l.isLatestObject(o, into)
}

// isLatestObject is isLatest for an object that has been decoded into a Kubernetes type.
func (l *loader) isLatestObject(o manifest.Object, decoded runtime.Object) (bool, error) {
	// The items of a typed list lack the kind that the same object has by itself.
	decoded.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	// kubectl leaves the managed fields out, and the API server does not.
	decoded.(metav1.Object).SetManagedFields(nil)
	return l.isLatest(o, l.encode(decoded))
}

// encode returns bytes that are equal for equal objects. They are valid until the next call.
// An object that was decoded a moment ago always encodes.
func (l *loader) encode(decoded runtime.Object) []byte {
	pod, isPod := decoded.(*corev1.Pod)
	if !isPod {
		content, _ := json.Marshal(decoded)
		return content
	}
	// Most of a dump is pods, whose generated encoder is several times as quick.
	size := pod.Size()
	l.encoded = slices.Grow(l.encoded[:0], size)[:size]
	_, _ = pod.MarshalToSizedBuffer(l.encoded)
	return l.encoded
}

// isLatest reports whether an object is the first of its name, or newer than the copy that was loaded before.
// It fails when two copies differ and their resourceVersions do not tell which is newer.
func (l *loader) isLatest(o manifest.Object, content []byte) (bool, error) {
	key := objectKey{o.Kind, cmp.Or(o.Namespace, corev1.NamespaceDefault), o.Name}
	this := loadedObject{file: l.file, resourceVersion: o.ResourceVersion, digest: xxhash.Sum64(content)}
	earlier, repeated := l.loaded[key]
	// A caller that loads one source again means to replace its objects.
	reloaded := repeated && earlier.file != l.file && earlier.file.source == l.file.source
	if !repeated || reloaded {
		l.loaded[key] = this
		return true, nil
	}
	if this.digest == earlier.digest {
		return false, nil
	}
	order, err := resourceversion.CompareResourceVersion(this.resourceVersion, earlier.resourceVersion)
	if err != nil || order == 0 {
		problem := fmt.Sprintf("%s has this %s too, with other content, and no resourceVersion tells which is newer; keep one",
			earlier.file.source, o.Kind)
		return false, &manifest.Error{Place: o.Place, Problem: problem}
	}
	l.skip("in favour of a copy with a newer resourceVersion")
	if order < 0 {
		return false, nil
	}
	l.loaded[key] = this
	return true, nil
}
