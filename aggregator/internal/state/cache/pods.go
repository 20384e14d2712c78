package cache

import (
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// SetPod adds or replaces a pod that is bound to a node, as it was at a time.
func (w Writer) SetPod(node string, pod model.Pod, at time.Time) {
	c := w.begin()
	defer w.end()
	c.editSources(node, func(sources *model.Sources) { sources.SetPod(pod, at) })
}

// ForgetPod drops a bound pod, and says nothing about whether it still runs.
func (w Writer) ForgetPod(node string, pod *model.Pod) {
	c := w.begin()
	defer w.end()
	c.editSources(node, func(sources *model.Sources) { sources.ForgetPod(pod) })
}

// SetWaiting notes a pod that has no node yet, under a key that the caller chooses.
// The pod counts in the PodMix until it is replaced with nil.
func (w Writer) SetWaiting(key string, pod *model.Pod) {
	if pod == nil && !w.cache.isWaiting(key) {
		return
	}
	c := w.begin()
	defer w.end()
	if pod == nil {
		c.waiting.Delete(key)
	} else {
		c.waiting.Set(key, pod)
	}
	c.waitingJournal.Add(key)
	if pod == nil || pod.NominatedNode == "" {
		c.nominated.Delete(key)
	} else {
		c.nominated.Set(key, pod)
	}
}

// WaitingPods returns the pods of a namespace that have no node yet. It finds those whose keys are NAMESPACE/NAME.
func (s Snapshot) WaitingPods(namespace string) []*model.Pod {
	var pods []*model.Pod
	s.waiting.Ascend(namespace+"/", func(key string, pod *model.Pod) bool {
		inNamespace := strings.HasPrefix(key, namespace+"/")
		if inNamespace {
			pods = append(pods, pod)
		}
		return inNamespace
	})
	return pods
}

// NominatedPods returns the waiting pods that have a nominated node.
func (s Snapshot) NominatedPods() []*model.Pod { return s.nominated.Values() }

func (c *Cache) isWaiting(key string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, found := c.waiting.Get(key)
	return found
}

// pluginEvidence counts the nodes that show the admission plugin ExtendedResourceToleration to be on, and those that show it to be off.
type pluginEvidence struct{ on, off int }

// add counts a node once more or, with a weight of -1, once less. node may be nil.
func (e *pluginEvidence) add(node *model.Node, weight int) {
	if node == nil {
		return
	}
	if node.ShowsTolerationPlugin(model.PluginOn) {
		e.on += weight
	}
	if node.ShowsTolerationPlugin(model.PluginOff) {
		e.off += weight
	}
}

// ExtendedResourceToleration returns what the cluster's nodes and pods show of that admission plugin.
func (s Snapshot) ExtendedResourceToleration() model.PluginState {
	evidence := s.tolerationPlugin
	switch {
	case evidence.on > 0 && evidence.off == 0:
		return model.PluginOn
	case evidence.off > 0 && evidence.on == 0:
		return model.PluginOff
	}
	return model.PluginUnknown
}
