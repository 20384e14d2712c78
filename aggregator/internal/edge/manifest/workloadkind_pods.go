package manifest

import (
	"cmp"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// This file finds an object's pods by the paths of its WorkloadKind.

// read finds the pods of an object of the kind.
func (k *workloadKind) read(o Object) (*customWorkload, *Error) {
	tree, bad := parseTree(o.JSON)
	if bad != nil {
		return nil, bad
	}
	root := objectField{value: tree}
	c := &customWorkload{kind: k.Kind, strategy: cmp.Or(k.UpdateStrategy, model.Recreate)}
	var minPods int32
	var volcanoQueue string
	bad = cmp.Or(
		c.readField(root, "metadata", &c.meta),
		c.readField(root, k.MinPods, &minPods),
		c.readField(root, k.VolcanoQueue, &volcanoQueue),
		c.readField(root, k.ManagedBy, &c.managedBy),
	)
	if bad != nil {
		return nil, bad
	}
	c.doubts = volcanoQueueDoubts(volcanoQueue)
	if strings.HasPrefix(c.managedBy, k.group+"/") {
		// A kind's usual controller has its name in the kind's API group.
		c.managedBy = ""
	}
	if k.Gang {
		c.gang = &gangPolicy{minPods: minPods, minPodsPath: k.MinPods}
	}
	for _, set := range k.PodSets {
		if bad := set.addTemplates(c, root); bad != nil {
			return nil, bad
		}
	}
	if len(c.templates) == 0 {
		return nil, badField(cmp.Or(k.PodSets[0].ForEach, k.PodSets[0].Template), "needs at least one pod template")
	}
	for _, t := range c.templates {
		t.controllerLabels.known = k.labelsFor(c.name(), t.name)
	}
	return c, nil
}

// readField decodes the field at a path below parent, if the object has it, and collects its unknown fields.
func (c *customWorkload) readField(parent objectField, fieldPath string, target any) *Error {
	found, bad := parent.at(fieldPath)
	if bad != nil {
		return bad
	}
	unknown, bad := found.decode(target)
	c.unknownFields = append(c.unknownFields, unknown...)
	return bad
}

func (s podSetSpec) addTemplates(c *customWorkload, root objectField) *Error {
	if s.ForEach == "" {
		return s.addTemplate(c, namedField{root, s.Name})
	}
	collection, bad := root.at(s.ForEach)
	if bad != nil {
		return bad
	}
	if collection.misspeltAs != "" {
		c.unknownFields = append(c.unknownFields, collection.misspeltAs)
	}
	items, bad := collection.children()
	if len(items) > maxPodTemplates {
		return badField(collection.path, "%d pod templates are past the limit of %d in one object", len(items), maxPodTemplates)
	}
	for _, item := range items {
		item.name = strings.ToLower(item.name)
		bad = cmp.Or(bad, s.addTemplate(c, item))
	}
	return bad
}

func (s podSetSpec) addTemplate(c *customWorkload, parent namedField) *Error {
	found, bad := parent.at(s.Template)
	switch {
	case bad != nil:
		return bad
	case found.value == nil && s.Optional && found.misspeltAs == "":
		return nil
	case found.value == nil:
		return badField(found.path, "missing")
	}
	t := newTemplate(parent.name, corev1.PodTemplateSpec{}, found.path)
	t.count = ptr.Deref(s.DefaultReplicas, 1)
	t.countPath = member(parent.path, cmp.Or(s.Replicas, "replicas"))
	var fewest, most *int32
	bad = cmp.Or(
		c.readField(parent.objectField, s.Template, &t.PodTemplateSpec),
		c.readField(parent.objectField, s.NameFrom, &t.name),
		c.readField(parent.objectField, s.Replicas, &t.count),
		c.readField(parent.objectField, s.MinReplicas, &fewest),
		c.readField(parent.objectField, s.MaxReplicas, &most),
	)
	bad = cmp.Or(bad, checkCount(t.count, t.countPath), checkCounts(parent.path, map[string]*int32{s.MinReplicas: fewest}))
	if bad == nil && ptr.Deref(most, math.MaxInt32) < ptr.Deref(fewest, 0) {
		bad = badField(member(parent.path, s.MaxReplicas), "%d is below the minimum of %d", *most, ptr.Deref(fewest, 0))
	}
	if bad != nil {
		return bad
	}
	t.count = max(t.count, ptr.Deref(fewest, 0))
	t.setRange(ptr.Deref(fewest, t.count), ptr.Deref(most, 0), 1)
	c.templates = append(c.templates, t)
	return nil
}

// addDescribed adds an object of a kind that a WorkloadKind describes. adjust adds what the WorkloadKind cannot say, and may be nil.
func (r *requestReader) addDescribed(k *workloadKind, o Object, adjust func(*customWorkload, Object) *Error) *Error {
	c, bad := k.read(o)
	if bad == nil && adjust != nil {
		bad = adjust(c, o)
	}
	if bad != nil {
		return bad
	}
	r.note(o.Place, unknownNotes(c.unknownFields)...)
	return r.addCustom(c, o.Place)
}
