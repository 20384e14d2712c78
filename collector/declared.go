package collector

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/internal/declared"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

type resourceList = []*headroomv1.DeclaredResource

// declaredSource checks the resources that opts declare, and returns a function that reads them. If opts declare no
// resources, the function returns the captured resources.
func declaredSource(opts Options, captured resourceList) (func(context.Context) (resourceList, error), error) {
	var given []resourceList
	for _, text := range opts.Resources {
		list, err := declared.Parse(text)
		if err != nil {
			return nil, badInput("declared resources: %w", err)
		}
		given = append(given, list)
	}
	read := func(context.Context) (resourceList, error) {
		switch {
		case opts.ResourcesFile != "":
			fromFile, err := readResourcesFile(opts.ResourcesFile)
			if err != nil {
				return nil, err
			}
			return declared.Merge(append(slices.Clone(given), fromFile)...)
		case len(given) > 0:
			return declared.Merge(given...)
		case len(captured) > 0:
			return captured, nil
		}
		return nil, source.Absent("no resources are declared")
	}
	if _, err := read(context.Background()); source.Failed(err) {
		return nil, badInput("declared resources: %w", err)
	}
	return read, nil
}

func readResourcesFile(name string) (resourceList, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > source.MaxSnapshotBytes {
		return nil, fmt.Errorf("%s is not a plain file of at most %d MiB", name, source.MaxSnapshotBytes>>20)
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return declared.ParseFile(name, data)
}
