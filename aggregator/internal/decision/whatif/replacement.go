package whatif

import (
	"cmp"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// replacement is the pod that would replace a pod that has left its node.
type replacement struct {
	replaces *model.Pod
	name     string
	labels   map[string]string
	// shared is the rest of the spec, which many pods have. encoded is its encoding.
	shared  *model.PodSpec
	encoded model.EncodedSpec
	// withoutNamespace is the encoding without the namespace. It is zero if any rule reads the pod's namespace.
	withoutNamespace model.EncodedSpec
}

func newReplacement(spec *model.PodSpec) replacement {
	return replacement{name: spec.Name, labels: spec.Labels, shared: spec, encoded: model.EncodeSpec(*spec)}
}

// spec returns the pod's own copy of its whole spec.
func (r replacement) spec() *model.PodSpec {
	spec := *r.shared
	spec.Name = r.name
	spec.Labels = r.labels
	return &spec
}

// replacements makes the replacements of pods. It decodes and measures each spec once, however many pods have that spec.
type replacements struct {
	decoded map[specInNamespace]replacement
	sizes   map[model.EncodedSpec]podSize
}

type specInNamespace struct {
	spec      model.EncodedSpec
	namespace string
}

func newReplacements() *replacements {
	return &replacements{decoded: map[specInNamespace]replacement{}, sizes: map[model.EncodedSpec]podSize{}}
}

// of returns a pod's replacement.
func (r *replacements) of(pod *model.Pod) replacement {
	if pod.Shape == nil {
		result := newReplacement(workload.SpecOf(pod))
		result.replaces = pod
		return result
	}
	namespace, name, _ := strings.Cut(pod.Name, "/")
	key := specInNamespace{spec: pod.Spec, namespace: namespace}
	result, found := r.decoded[key]
	if !found {
		result = decodeReplacement(key)
		r.decoded[key] = result
	}
	result.replaces = pod
	result.name = name
	result.labels = pod.Labels
	return result
}

func decodeReplacement(key specInNamespace) replacement {
	spec := key.spec.Decode()
	spec.Namespace = key.namespace
	for i, volume := range spec.Volumes {
		if volume.Template != nil {
			spec.Volumes[i].ClaimName = "" // An ephemeral volume's claim is deleted with its pod.
		}
	}
	result := newReplacement(spec)
	namedObjects := len(spec.Volumes) + len(spec.Claims) + len(spec.Networks)
	selectors := len(spec.Affinity) + len(spec.AntiAffinity) + len(spec.Spread)
	if spec.Created && spec.Queue == nil && namedObjects+selectors == 0 {
		anywhere := *spec
		anywhere.Namespace = ""
		result.withoutNamespace = model.EncodeSpec(anywhere)
	}
	return result
}

func (r *replacements) sizeOf(pod replacement) podSize {
	key := cmp.Or(pod.withoutNamespace, pod.encoded)
	size, found := r.sizes[key]
	if !found {
		size = podSizeOf(pod.shared)
		r.sizes[key] = size
	}
	return size
}
