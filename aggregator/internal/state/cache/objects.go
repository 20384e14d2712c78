package cache

import "github.com/headroom/headroom/aggregator/internal/model/kubeobject"

// SetKubeObject adds or replaces a quota, a class, a volume or another object that pods depend on.
func (w Writer) SetKubeObject(object kubeobject.Object) {
	c := w.begin()
	defer w.end()
	c.objects = c.objects.With(object)
	if object.Kind() == kubeobject.HyperNodeKind {
		c.hyperNodesChanged = true
	}
}

// DeleteKubeObject removes an object that SetKubeObject has added.
func (w Writer) DeleteKubeObject(key kubeobject.Key) {
	c := w.begin()
	defer w.end()
	c.objects = c.objects.Without(key)
	if key.Kind == kubeobject.HyperNodeKind {
		c.hyperNodesChanged = true
	}
}

// SetCoverage notes how much of a kind of object the cache has.
func (w Writer) SetCoverage(kind string, coverage kubeobject.Coverage) {
	c := w.begin()
	defer w.end()
	c.objects = c.objects.WithCoverage(kind, coverage)
}
