package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/cmd/internal/cli"
)

// objectKinds gives the kinds that each word stands for, in the order in which a name is looked up.
var objectKinds = map[string][]string{
	"class":         {"ResourceClass", "DeviceClass"},
	"resourceclass": {"ResourceClass"},
	"deviceclass":   {"DeviceClass"},
	"pool":          {"ResourcePool"},
	"resourcepool":  {"ResourcePool"},
	"pricelist":     {"PriceList"},
	"topology":      {"Topology"},
	"workloadkind":  {"WorkloadKind"},
}

// kindsOf returns the kinds that a word of the command line stands for. The word may be singular or plural.
func kindsOf(word string) ([]string, error) {
	lower := strings.ToLower(word)
	singulars := []string{
		lower,
		strings.TrimSuffix(lower, "s"),
		strings.TrimSuffix(lower, "es"),
		strings.Replace(lower, "ies", "y", 1),
	}
	for _, singular := range singulars {
		if kinds := objectKinds[singular]; kinds != nil {
			return kinds, nil
		}
	}
	return nil, cli.BadInput(fmt.Errorf("%q is not %s", word, oneOf(slices.Sorted(maps.Keys(objectKinds)))))
}

func completeKind(_ *cobra.Command, args []string, _ string) (words []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		words = slices.Sorted(maps.Keys(objectKinds))
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

// tryKinds makes the call for each kind in turn, until one kind has the object.
// If no kind has the object, tryKinds returns the error for the first kind.
func tryKinds[T any](kinds []string, call func(kind string) (*T, error)) (*T, error) {
	var firstErr error
	for _, kind := range kinds {
		found, err := call(kind)
		if status.Code(err) != codes.NotFound {
			return found, err
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, firstErr
}
