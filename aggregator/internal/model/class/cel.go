package class

import (
	"context"
	"errors"
	"fmt"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/lru"
)

// program is a compiled DRA selector expression. The compiler gives it Kubernetes's limit on the cost of one run.
type program struct {
	cel.CompilationResult
	// names has the attributes and capacities that the expression reads. It may read others too if readsOthers is set.
	names       []string
	readsOthers bool
}

// compiled caches programs by expression, because compiling one takes about a millisecond.
var compiled = lru.New(1024)

func compile(expression string) (program, error) {
	if len(expression) > resourcev1.CELSelectorExpressionMaxLength {
		return program{}, fmt.Errorf("longer than the limit of %d bytes", resourcev1.CELSelectorExpressionMaxLength)
	}
	if p, known := compiled.Get(expression); known {
		return p.(program), nil
	}
	compiler := cel.GetCompiler(cel.Features{EnableConsumableCapacity: true, EnableListTypeAttributes: true})
	result := compiler.CompileCELExpression(expression, cel.Options{})
	if result.Error != nil {
		// The lines after the first draw an arrow under the expression.
		first, _, _ := strings.Cut(result.Error.Detail, "\n")
		return program{}, errors.New(first)
	}
	if result.MaxCost > resourcev1.CELSelectorExpressionMaxCost {
		return program{}, fmt.Errorf("could cost %d, which is past the limit of %d",
			result.MaxCost, resourcev1.CELSelectorExpressionMaxCost)
	}
	parsed, _ := result.Environment.Parse(expression) // The expression has just been compiled.
	names, complete := namesRead(parsed.NativeRep())
	p := program{CompilationResult: result, names: names, readsOthers: !complete}
	compiled.Add(expression, p)
	return p, nil
}

func (p program) matches(d *Device) (bool, error) {
	matches, _, err := p.DeviceMatches(context.Background(), cel.Device{
		Driver:                   d.Resource,
		AllowMultipleAllocations: d.Spec.AllowMultipleAllocations,
		Attributes:               d.Spec.Attributes,
		Capacity:                 d.Spec.Capacity,
	})
	return matches, err
}
