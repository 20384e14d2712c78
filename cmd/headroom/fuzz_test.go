package main

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/internal/seeded"
)

func FuzzAmountFlags(f *testing.F) {
	parsers := []func(string) (string, string, error){parseCPUs, parseMemory, parseHugePages, parseDevice, parseClass}
	seeded.Fuzz(f, 300, []string{"1.5", "500m", "32Gi", "2Mi=512Mi", "nvidia.com/gpu=2", "gpu.big=0.5"}, func(t *testing.T, text string) {
		for i, parse := range parsers {
			name, amount, err := parse(text)
			if err != nil {
				continue
			}
			if quantity, err := resource.ParseQuantity(amount); err != nil || quantity.Sign() <= 0 || name == "" {
				t.Fatalf("parser %d made %q of %q from %q: %v", i, amount, name, text, err)
			}
		}
	})
}
