package manifest

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	leaderWorkerPath      = "spec.leaderWorkerTemplate"
	leaderWorkerExclusive = leaderWorkerPrefix + "exclusive-topology"
)

type leaderWorkerSet struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Replicas *int32 `json:"replicas"`
		Template struct {
			// Size is the number of pods in a replica, including the leader.
			Size   *int32                  `json:"size"`
			Leader *corev1.PodTemplateSpec `json:"leaderTemplate"`
			Worker corev1.PodTemplateSpec  `json:"workerTemplate"`
		} `json:"leaderWorkerTemplate"`
		Rollout struct {
			Limits struct {
				MaxUnavailable *intstr.IntOrString `json:"maxUnavailable"`
				MaxSurge       *intstr.IntOrString `json:"maxSurge"`
			} `json:"rollingUpdateConfiguration"`
		} `json:"rolloutStrategy"`
	} `json:"spec"`
}

// leaderWorkerIgnoredFields are the fields of a LeaderWorkerSet that do not bear on placement.
var leaderWorkerIgnoredFields = []string{"status", "type", "partition", "startupPolicy", "networkConfig", "restartPolicy", "subGroupPolicy"}

func (r *requestReader) addLeaderWorkerSet(o Object) *Error {
	var object leaderWorkerSet
	unknown, bad := r.decodePartly(o, &object, leaderWorkerIgnoredFields)
	replicas := *cmp.Or(object.Spec.Replicas, new(int32(1)))
	exclusiveKey := object.Metadata.Annotations[leaderWorkerExclusive]
	bad = cmp.Or(
		bad,
		checkCount(replicas, "spec.replicas"),
		checkOptional(exclusiveKey, "metadata.annotations."+leaderWorkerExclusive, validation.IsQualifiedName),
	)
	if bad != nil {
		return bad
	}
	if replicas == 0 {
		r.note(o.Place, "spec.replicas is 0; the advice is for one replica")
	}
	object.Metadata.Name = namePrefix(object.Metadata, "leaderworkerset")
	replica, bad := r.replica(&object, unknown, o.Place)
	if bad != nil {
		return bad
	}
	replicas = max(replicas, 1)
	if bad := r.countGangPods(int(replicas)*gangSize(replica), "spec.replicas"); bad != nil {
		return bad
	}
	for i := range replicas {
		// Replicas share their pods and slices, since a copy for each replica would let a short file fill memory.
		g := &headroomv1.Gang{
			Name:           fmt.Sprintf("%s-%d", object.Metadata.Name, i),
			Workers:        replica.Workers,
			Leader:         replica.Leader,
			RequiredLevel:  replica.RequiredLevel,
			PreferredLevel: replica.PreferredLevel,
			Slices:         replica.Slices,
		}
		if exclusiveKey != "" {
			g.Exclusive = &headroomv1.ExclusiveTopology{TopologyKey: exclusiveKey, GroupLabel: leaderWorkerPrefix + "group-key"}
		}
		g.MemberNames = []string{g.Name}
		for rank := 1; rank < gangSize(g); rank++ {
			g.MemberNames = append(g.MemberNames, fmt.Sprintf("%s-%d", g.Name, rank))
		}
		r.appendGang(g, o.Place)
	}
	return nil
}

// replica returns the gang of one replica of a LeaderWorkerSet, without names.
func (r *requestReader) replica(object *leaderWorkerSet, unknown []string, place string) (*headroomv1.Gang, *Error) {
	template := &object.Spec.Template
	read := func(pods *corev1.PodTemplateSpec, field string, count int32) (podSet, *headroomv1.Gang, *Error) {
		w := replicated(object.Metadata, *pods, &count)
		w.podPath = leaderWorkerPath + "." + field + ".spec"
		w.countPath = leaderWorkerPath + ".size"
		w.owner = "LeaderWorkerSet/" + object.Metadata.Name
		w.queueUnit = headroomv1.QueueUnit_QUEUE_UNIT_GANG
		w.controllerLabels = leaderWorkerLabels(object.Metadata.Name)
		w.update, w.badStrategy = object.update()
		set, bad := r.readPods(w, unknown, place)
		if bad != nil {
			return set, nil, bad
		}
		if key := leaderWorkerPrefix + "subgroup-exclusive-topology"; object.Metadata.Annotations[key] != "" {
			set.pod.UnevaluatedHardRules = append(set.pod.UnevaluatedHardRules, "exclusive placement by "+key)
		}
		g, _, bad := set.kueueRules(0)
		if bad == nil {
			g.Workers = set.pod
		}
		return set, g, bad
	}
	size := *cmp.Or(template.Size, new(int32(1)))
	if size < 1 {
		return nil, badField(leaderWorkerPath+".size", "must be at least 1, not %d", size)
	}
	workers := &template.Worker
	field := "workerTemplate"
	count := size
	switch {
	case template.Leader != nil && size == 1:
		workers = template.Leader
		field = "leaderTemplate"
	case template.Leader != nil:
		count--
	}
	set, g, bad := read(workers, field, count)
	if bad == nil {
		bad = set.checkSliceSizes(g)
	}
	if bad != nil || count == size {
		return g, bad
	}
	leader, leaderRules, bad := read(template.Leader, "leaderTemplate", 1)
	switch {
	case bad != nil:
		return nil, bad
	case sameLevels(leaderRules, g):
	case leader.annotations[podSetGroup] != "" && leader.annotations[podSetGroup] == set.annotations[podSetGroup]:
		return nil, leader.differentLevelsError()
	default:
		r.note(place, leader.annotationPath+": the leader is placed with its workers, by their annotations")
	}
	g.Leader = leader.pod
	return g, nil
}

func (object *leaderWorkerSet) update() (*headroomv1.WorkloadUpdate, *Error) {
	update := updateOf("LeaderWorkerSet", object.Metadata, model.RollingUpdate)
	update.Selector = selectorFor(leaderWorkerLabels(object.Metadata.Name).known)
	given := object.Spec.Rollout.Limits
	limits := rollingUpdate{
		maxSurge:       ptr.Deref(given.MaxSurge, intstr.FromInt32(0)),
		maxUnavailable: ptr.Deref(given.MaxUnavailable, intstr.FromInt32(1)),
		path:           "spec.rolloutStrategy.rollingUpdateConfiguration",
	}
	return update, limits.applyTo(update)
}
