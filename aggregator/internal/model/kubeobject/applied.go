package kubeobject

// Applied returns the store as it would be once some manifests had been applied.
// An object that exists already keeps what controllers have written to it.
func (s *Store) Applied(objects []Object) *Store {
	if len(objects) == 0 {
		return s
	}
	applied := make([]Object, len(objects))
	for i, object := range objects {
		applied[i] = s.afterApplying(object)
	}
	return s.With(applied...)
}

// statusKeeper is an object of another package that has a status, which applying a manifest does not change.
type statusKeeper interface {
	Object
	WithStatusOf(old Object) Object
}

func (s *Store) afterApplying(object Object) Object {
	switch object := object.(type) {
	case statusKeeper:
		if old, exists := s.entries.Get(entry{Key: KeyOf(object)}); exists {
			return object.WithStatusOf(old.object)
		}
	case *ResourceQuota:
		if old := Get[*ResourceQuota](s, object.Namespace, object.Name); old != nil {
			quota := *object
			quota.Used = old.Used
			quota.FromHistory = old.FromHistory
			return &quota
		}
	case *VolumeClaim:
		if old := Get[*VolumeClaim](s, object.Namespace, object.Name); old != nil {
			return old
		}
		claim := *object
		claim.New = true
		return &claim
	case *Volume:
		if old := Get[*Volume](s, "", object.Name); old != nil {
			return old
		}
	case *DisruptionBudget:
		if old := Get[*DisruptionBudget](s, object.Namespace, object.Name); old != nil {
			return old
		}
	}
	return object
}
