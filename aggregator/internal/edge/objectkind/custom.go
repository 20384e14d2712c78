package objectkind

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// CustomObject is an object of a kind that a CRD defines. Spec and Status have only the fields that Headroom reads,
// from all of the kind's versions together. Use struct{} for a status that is not read.
type CustomObject[Spec, Status any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

// DeepCopyObject shares the spec and the status, which nothing changes.
func (o *CustomObject[Spec, Status]) DeepCopyObject() runtime.Object {
	copied := *o
	copied.ObjectMeta = *o.DeepCopy()
	return &copied
}

// CustomList is a list of the objects of a kind that a CRD defines.
type CustomList[Item any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Item `json:"items"`
}

// DeepCopyObject shares what the items refer to, which nothing changes.
func (l *CustomList[Item]) DeepCopyObject() runtime.Object {
	copied := *l
	copied.Items = slices.Clone(l.Items)
	return &copied
}

// Custom completes a kind that a CRD defines. The kind needs its names, its versions and its scope.
// convert most often takes a *CustomObject, and its errors begin with the field.
func Custom[Item any, Pointer interface {
	*Item
	runtime.Object
}](kind Kind, convert func(Pointer) (kubeobject.Object, error)) *Kind {
	kind.IsCustom = true
	kind.Empty = Pointer(new(Item))
	kind.EmptyList = &CustomList[Item]{}
	kind.convert = convertAs(convert)
	return &kind
}
