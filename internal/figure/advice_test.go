package figure

import (
	"testing"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestGrantedCPUs(t *testing.T) {
	const kubelet = headroomv1.Basis_BASIS_KUBELET
	for want, placement := range map[string]*headroomv1.Placement{
		"shared":  {Basis: kubelet},
		"unknown": {Basis: kubelet, GrantsUnknown: true},
		"":        {Basis: headroomv1.Basis_BASIS_TOTALS},
	} {
		if got := GrantedCPUs(placement, &headroomv1.ContainerPlacement{Name: "app"}); got != want {
			t.Errorf("%v: got %q, want %q", placement, got, want)
		}
	}
}
