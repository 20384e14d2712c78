package kube

import (
	"log/slog"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// objectStore is the reflector's store for one kind. It applies each object to the service,
// and keeps only what it needs to recognise the object and to remove it again.
type objectStore struct {
	apply   applyFunc
	log     *slog.Logger
	applied map[types.NamespacedName]appliedObject
}

type appliedObject struct {
	uid             types.UID
	resourceVersion string
	remove          func()
}

func newObjectStore(apply applyFunc, log *slog.Logger) *objectStore {
	return &objectStore{apply: apply, log: log, applied: map[types.NamespacedName]appliedObject{}}
}

func nameOf(item any) types.NamespacedName {
	object := item.(metav1.Object)
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Add applies a new or changed object. An object that cannot be converted is logged and left out, and is no error.
func (s *objectStore) Add(item any) error {
	object := item.(metav1.Object)
	name := nameOf(object)
	old := s.applied[name]
	if old.uid != object.GetUID() {
		// While a watch is down, an object can be replaced by another of the same name.
		s.remove(name)
	} else if old.resourceVersion == object.GetResourceVersion() {
		return nil
	}
	remove, err := s.apply(object)
	if err != nil {
		s.log.Error("leaving out an object", "name", name, "error", err)
		s.remove(name)
		return nil
	}
	s.applied[name] = appliedObject{uid: object.GetUID(), resourceVersion: object.GetResourceVersion(), remove: remove}
	return nil
}

// Update is the same as Add.
func (s *objectStore) Update(item any) error { return s.Add(item) }

// Delete applies the object's final state, which can tell how a pod ended, and then removes the object.
func (s *objectStore) Delete(item any) error {
	err := s.Add(item)
	s.remove(nameOf(item))
	return err
}

// Replace does nothing, because listWatcher has already brought the store up to date while it listed.
func (*objectStore) Replace([]any, string) error { return nil }

// Resync does nothing. The reflector has no resync period.
func (*objectStore) Resync() error { return nil }

// keepOnly removes every object that a list no longer has.
func (s *objectStore) keepOnly(listed sets.Set[types.NamespacedName]) {
	for name := range s.applied {
		if !listed.Has(name) {
			s.remove(name)
		}
	}
}

func (s *objectStore) remove(name types.NamespacedName) {
	old, found := s.applied[name]
	if found {
		old.remove()
		delete(s.applied, name)
	}
}
