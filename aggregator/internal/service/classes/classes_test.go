package classes

import (
	"errors"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/servicetest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestGetClassFindsEachListedClassAndNoOther(t *testing.T) {
	s := New(servicetest.Cluster(t))
	list, err := s.ListClasses(t.Context(), &headroomv1.ListClassesRequest{})
	if err != nil || len(list.GetClasses()) == 0 {
		t.Fatalf("got %v, %v", list, err)
	}
	for _, listed := range list.GetClasses() {
		got, err := s.GetClass(t.Context(), &headroomv1.GetClassRequest{Kind: listed.GetKind(), Name: listed.GetName()})
		if err != nil || got.GetAvailability().GetTotal() != listed.GetAvailability().GetTotal() {
			t.Errorf("%s: got %v, %v", listed.GetName(), got, err)
		}
	}
	if _, err := s.GetClass(t.Context(), &headroomv1.GetClassRequest{Name: "absent"}); !errors.Is(err, service.ErrNotFound) {
		t.Errorf("an absent class: got %v", err)
	}
}
