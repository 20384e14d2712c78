package message

import (
	"fmt"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ExportedDeviceClass writes a class as a DeviceClass, and warns of the ways in which the two differ.
func ExportedDeviceClass(export availability.Export) *headroomv1.ExportDeviceClassResponse {
	response := &headroomv1.ExportDeviceClassResponse{Manifest: deviceClassManifest(export.Class)}
	warn := func(format string, args ...any) {
		response.Warnings = append(response.Warnings, fmt.Sprintf(format, args...))
	}
	resource := export.Class.Resource
	switch {
	case export.Invalid != nil:
		warn("Kubernetes will refuse it: %v", export.Invalid)
	case strings.Contains(resource, "/"):
		warn("%s is no DRA driver, so the DeviceClass selects nothing; pods ask for that resource by its own name", resource)
	case export.WithoutDRA > 0:
		warn("%d of the class's devices are no DRA driver's, so the DeviceClass leaves them out", export.WithoutDRA)
	}
	if export.Differing > 0 {
		warn("it differs from the class on %d devices, whose values CEL reads otherwise", export.Differing)
	}
	return response
}

// deviceClassManifest returns, in YAML, the DeviceClass that selects the DRA devices of a class.
func deviceClassManifest(c *class.Class) string {
	object := resourcev1.DeviceClass{TypeMeta: typeMeta("DeviceClass"), ObjectMeta: metav1.ObjectMeta{Name: c.Name}}
	object.Spec.Selectors = selectors(c.Expressions())
	if c.ExtendedResource != "" {
		object.Spec.ExtendedResourceName = &c.ExtendedResource
	}
	return toYAML(object)
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: resourcev1.SchemeGroupVersion.String(), Kind: kind}
}

func selectors(expressions []string) (list []resourcev1.DeviceSelector) {
	for _, expression := range expressions {
		list = append(list, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	return list
}

func toYAML(object any) string {
	text, _ := yaml.Marshal(object) // Kubernetes's own types always encode.
	return string(text)
}
