package manifest

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// addObject adds a claim, a quota or another object that is applied together with the workloads.
func (r *requestReader) addObject(o Object, kind *objectkind.Kind) error {
	object := kind.New()
	if err := o.Into(object); err != nil {
		return err
	}
	object.(metav1.Object).SetNamespace(o.Namespace)
	if _, err := kind.Convert(object); err != nil {
		return &Error{Place: o.Place, Problem: err.Error()}
	}
	encoded := &structpb.Struct{}
	if err := protojson.Unmarshal(kind.Encode(object), encoded); err != nil {
		return &Error{Place: o.Place, Problem: err.Error()}
	}
	r.request.Objects = append(r.request.Objects, encoded)
	r.firstSkipped = cmp.Or(r.firstSkipped, o.Kind)
	return nil
}

// KubeObject converts one of a request's objects, which is written as JSON. It checks the object as it would one of a file.
func KubeObject(text []byte) (kubeobject.Object, error) {
	h, err := readHeader(text, "object")
	if err != nil {
		return nil, err
	}
	kind := objectkind.Find(h.APIVersion, h.Kind)
	if kind == nil {
		return nil, fmt.Errorf("kind: %q in %q is not one that placement depends on", clip(h.Kind), clip(h.APIVersion))
	}
	object := kind.New()
	if err := (Object{Place: kind.Name, JSON: text}).Into(object); err != nil {
		return nil, err
	}
	return kind.Convert(object)
}
