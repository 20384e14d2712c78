package kubeobject

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestAppliedObjectKeepsWhatControllersWrote(t *testing.T) {
	pods := func(count string) corev1.ResourceList { return corev1.ResourceList{"pods": resource.MustParse(count)} }
	meta := Meta{Name: "x"}
	for name, c := range map[string]struct {
		existing      []Object
		applied, want Object
	}{
		"a quota gets its new limit and keeps its use": {
			existing: []Object{&ResourceQuota{Meta: meta, Hard: pods("2"), Used: pods("1")}},
			applied:  &ResourceQuota{Meta: meta, Hard: pods("5")},
			want:     &ResourceQuota{Meta: meta, Hard: pods("5"), Used: pods("1")},
		},
		"a claim stays bound": {
			existing: []Object{&VolumeClaim{Meta: meta, VolumeName: "disk"}},
			applied:  &VolumeClaim{Meta: meta},
			want:     &VolumeClaim{Meta: meta, VolumeName: "disk"},
		},
		"a claim that does not exist is new": {applied: &VolumeClaim{Meta: meta}, want: &VolumeClaim{Meta: meta, New: true}},
		"a volume stays bound": {
			existing: []Object{&Volume{Meta: meta, Claim: Meta{Name: "data"}}},
			applied:  &Volume{Meta: meta},
			want:     &Volume{Meta: meta, Claim: Meta{Name: "data"}},
		},
		"a budget keeps its allowed disruptions": {
			existing: []Object{&DisruptionBudget{Meta: meta, Allowed: 2}},
			applied:  &DisruptionBudget{Meta: meta},
			want:     &DisruptionBudget{Meta: meta, Allowed: 2},
		},
		"a class is replaced": {
			existing: []Object{&PriorityClass{Meta: meta}},
			applied:  &PriorityClass{Meta: meta, GlobalDefault: true},
			want:     &PriorityClass{Meta: meta, GlobalDefault: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := NewStore().With(c.existing...).Applied([]Object{c.applied})
			got, _ := store.entries.Get(entry{Key: KeyOf(c.applied)})
			if diff := cmp.Diff(c.want, got.object); diff != "" {
				t.Error(diff)
			}
		})
	}
}
