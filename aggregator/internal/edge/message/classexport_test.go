package message

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

func TestWarningsAboutAnExportedClassAreWorded(t *testing.T) {
	ofDriver := class.Implicit("gpu.example.com")
	ofPlugin := class.Implicit("example.com/gpu")
	for want, export := range map[string]availability.Export{
		"Kubernetes will refuse it: too long": {Class: ofPlugin, Invalid: errors.New("too long")},
		"example.com/gpu is no DRA driver, so the DeviceClass selects nothing; pods ask for that resource by its own name": {
			Class: ofPlugin, WithoutDRA: 2,
		},
		"2 of the class's devices are no DRA driver's, so the DeviceClass leaves them out": {Class: ofDriver, WithoutDRA: 2},
		"it differs from the class on 3 devices, whose values CEL reads otherwise":         {Class: ofDriver, Differing: 3},
	} {
		if diff := cmp.Diff([]string{want}, ExportedDeviceClass(export).GetWarnings()); diff != "" {
			t.Error(diff)
		}
	}
}
