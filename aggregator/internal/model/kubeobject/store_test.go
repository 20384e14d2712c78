package kubeobject

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func quotaIn(namespace, name string) *ResourceQuota {
	return &ResourceQuota{Meta: Meta{Namespace: namespace, Name: name}}
}

func quotaNames(store *Store, namespace string) (names []string) {
	for quota := range List[*ResourceQuota](store, namespace) {
		names = append(names, quota.Namespace+"/"+quota.Name)
	}
	return names
}

func TestListKeepsToItsKindAndNamespace(t *testing.T) {
	store := NewStore().With(quotaIn("ab", "x"), quotaIn("a", "z"), quotaIn("a", "y"), &RuntimeClass{}, &LimitRange{Meta: Meta{Namespace: "a"}})
	for namespace, want := range map[string][]string{"a": {"a/y", "a/z"}, "ab": {"ab/x"}, "b": nil, "": {"a/y", "a/z", "ab/x"}} {
		if diff := cmp.Diff(want, quotaNames(store, namespace)); diff != "" {
			t.Errorf("in %q: %s", namespace, diff)
		}
	}
}

func TestChangesLeaveEarlierStoresAsTheyWere(t *testing.T) {
	old := quotaIn("a", "x")
	replacement := quotaIn("a", "x")
	first := NewStore().With(old)
	second := first.With(replacement).WithCoverage("ResourceQuota", Complete)
	third := second.Without(KeyOf(old)).WithCoverage("ResourceQuota", Outdated)
	for i, c := range []struct {
		store        *Store
		wantQuota    *ResourceQuota
		wantCoverage Coverage
	}{
		{store: first, wantQuota: old, wantCoverage: FromFiles},
		{store: second, wantQuota: replacement, wantCoverage: Complete},
		{store: third, wantQuota: nil, wantCoverage: Outdated},
	} {
		if Get[*ResourceQuota](c.store, "a", "x") != c.wantQuota || c.store.Coverage("ResourceQuota") != c.wantCoverage {
			t.Errorf("store %d has the wrong quota or coverage", i)
		}
	}
}

func TestKindsAreThoseWatchedOrGiven(t *testing.T) {
	store := NewStore().With(&Volume{}, &VolumeClaim{}, &CSINode{}, quotaIn("a", "x"), quotaIn("b", "x"))
	store = store.WithCoverage("CSINode", Complete).WithCoverage("StorageClass", Outdated).WithCoverage("LimitRange", FromFiles)
	want := []string{"CSINode", "PersistentVolume", "PersistentVolumeClaim", "ResourceQuota", "StorageClass"}
	if diff := cmp.Diff(want, store.Kinds()); diff != "" {
		t.Error(diff)
	}
	for _, kind := range append(want, "LimitRange", "Persistent") {
		if got := store.Knows(kind); got != slices.Contains(want, kind) {
			t.Errorf("Knows(%q) is %t", kind, got)
		}
	}
}
