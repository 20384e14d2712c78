package ui

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// podForm has the choices of the short form, which describes pods of one container whose requests equal its limits.
type podForm struct {
	Classes []*headroomv1.Class
	// Levels has the topology levels that a gang can be kept within.
	Levels []string
}

func (s *site) podForm(ctx context.Context) (podForm, error) {
	classes, err := s.classes.ListClasses(ctx, &headroomv1.ListClassesRequest{})
	if err != nil {
		return podForm{}, err
	}
	levels, err := s.levelNames(ctx)
	return podForm{Classes: classes.GetClasses(), Levels: levels}, err
}

// levelNames returns the levels of all topologies, without repeats.
func (s *site) levelNames(ctx context.Context) (names []string, _ error) {
	topologies, err := s.topologies.ListTopologies(ctx, &headroomv1.ListTopologiesRequest{})
	for _, topology := range topologies.GetTopologies() {
		for _, level := range topology.GetLevels() {
			if !slices.Contains(names, level.GetName()) {
				names = append(names, level.GetName())
			}
		}
	}
	return names, err
}

// requestOf makes a request from the short form. A level to stay within makes the pods a gang.
func requestOf(v *visit, options *headroomv1.PlacementOptions) (*headroomv1.PlacementRequest, error) {
	limits, err := limitsOf(v)
	if err != nil {
		return nil, err
	}
	copies, err := optionalNumber(v, "count")
	if err != nil {
		return nil, err
	}
	pod := &headroomv1.PodSpec{
		Name:       "pod",
		Count:      copies,
		Containers: []*headroomv1.ContainerSpec{{Name: "app", Limits: limits}},
	}
	request := &headroomv1.PlacementRequest{Options: options}
	if v.Get("gang") != "" || v.Get("within") != "" {
		request.Gangs = []*headroomv1.Gang{{Workers: pod, RequiredLevel: v.Get("within")}}
	} else {
		request.Pods = []*headroomv1.PodSpec{pod}
	}
	return request, nil
}

// limitsOf returns the container's limits from the short form. It leaves out fields that are empty or 0.
func limitsOf(v *visit) (map[string]string, error) {
	class := v.Get("class")
	// A raw resource, such as nvidia.com/gpu, is requested by its own name, as in a manifest.
	device := class
	if !strings.Contains(class, "/") {
		device = "class.headroom.dev/" + class
	}
	limits := map[string]string{}
	for _, field := range []struct{ name, resource string }{{"cpus", "cpu"}, {"memory", "memory"}, {"devices", device}} {
		text, err := amountField(v, field.name)
		if err != nil {
			return nil, err
		}
		if quantity(text) != 0 {
			limits[field.resource] = text
		}
	}
	switch {
	case class != "" && limits[device] == "":
		return nil, invalidField("devices", "say how many of %.60s each pod needs", class)
	case class == "" && limits[device] != "":
		return nil, invalidField("class", "choose a device or class, or clear how many")
	}
	return limits, nil
}

// amountExamples has an example for each field of a form that takes an amount.
var amountExamples = map[string]string{"cpus": "8 or 500m", "memory": "32Gi", "devices": "2"}

// amountField checks and returns the amount in a field of a form. The field may be empty.
func amountField(v *visit, field string) (string, error) {
	text := strings.TrimSpace(v.Get(field))
	if text == "" {
		return "", nil
	}
	amount, err := resource.ParseQuantity(text)
	if err != nil || amount.Sign() < 0 {
		return "", invalidField(field, "%.20q is not an amount such as %s", text, amountExamples[field])
	}
	if field == "memory" && !amount.IsZero() && amount.CmpInt64(1<<20) < 0 {
		return "", invalidField(field, "%s is too few bytes to start a container; give a unit, as in 32Gi", text)
	}
	return text, nil
}

// optionalNumber returns the number in a field of a form, or 0 if the field is empty.
func optionalNumber(v *visit, field string) (int32, error) {
	text := strings.TrimSpace(v.Get(field))
	if text == "" {
		return 0, nil
	}
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || number < 1 {
		return 0, invalidField(field, "%.20q is not a whole number from 1 up", text)
	}
	return int32(number), nil
}
