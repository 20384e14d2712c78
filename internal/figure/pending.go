package figure

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/apimachinery/pkg/util/duration"
)

// Demand lists what some pods request, such as "cpu 8, nvidia.com/gpu 2". It leaves out the number of pods.
func Demand(demand map[string]float64) string {
	var parts []string
	for _, resource := range slices.Sorted(maps.Keys(demand)) {
		if resource != "pods" {
			parts = append(parts, Name(resource)+" "+Amount(resource, demand[resource]))
		}
	}
	return strings.Join(parts, ", ")
}

// Age writes an age as kubectl does. It returns nothing for nil.
func Age(age *durationpb.Duration) string {
	if age == nil {
		return ""
	}
	return duration.HumanDuration(age.AsDuration())
}
