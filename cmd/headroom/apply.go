package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/load"
	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create or change classes, pools, topologies, price lists and workload kinds",
		Long: `Create or change the ResourceClasses, DeviceClasses, ResourcePools, Topologies,
PriceLists and WorkloadKinds in a file.
Each file is applied whole or not at all, and each change makes a new revision.`,
		Example: `  headroom apply -f classes.yaml

  # See which devices a class would match, on a server or in files
  headroom apply -f classes.yaml --dry-run
  headroom apply -f classes.yaml --dry-run --from worker-1.tar.gz`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var manifests manifestFlags
	manifests.register(cmd.Flags(), "to apply")
	dryRun := cmd.Flags().Bool("dry-run", false, "change nothing, and list the devices that each class would match")
	newQuery(cmd, func(q *query, _ []string) error {
		files, err := manifests.files()
		if err != nil {
			return cli.BadInput(err)
		}
		requests, err := applyRequests(cmd, files, *dryRun, q.files.paths)
		if err != nil {
			return cli.BadInput(err)
		}
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		all := &headroomv1.ApplyResponse{}
		for _, request := range requests {
			var response *headroomv1.ApplyResponse
			response, err = fleet.Apply(cmd.Context(), request)
			if err != nil {
				break
			}
			all.Results = append(all.Results, response.GetResults()...)
			all.Warnings = append(all.Warnings, response.GetWarnings()...)
		}
		if len(all.GetResults()) == 0 {
			return err
		}
		// The files before a bad one have been applied, so their results are printed even after an error.
		printErr := q.print(cmd, all, func(style render.Style) string { return style.Applied(all, *dryRun) })
		return cmp.Or(printErr, err)
	})
	return cmd
}

func applyRequests(cmd *cobra.Command, files []string, dryRun bool, from []string) (requests []*headroomv1.ApplyRequest, _ error) {
	inputs := slices.Concat(files, from)
	afterFirstStdin := inputs[slices.Index(inputs, "-")+1:]
	switch {
	case len(files) == 0:
		return nil, errors.New("give the file to apply with -f")
	case len(from) > 0 && !dryRun:
		return nil, errors.New("--from has nowhere to store objects, so it needs --dry-run")
	case slices.Contains(afterFirstStdin, "-"):
		return nil, errors.New("standard input can be read only once; put one of the inputs in a file")
	}
	for _, path := range files {
		data, err := readRequest(path, cmd.InOrStdin())
		if err != nil {
			return nil, fmt.Errorf("-f: %w", err)
		}
		requests = append(requests, &headroomv1.ApplyRequest{
			Manifest: data,
			DryRun:   dryRun,
			FileName: strings.ToValidUTF8(load.Name(path), "?"),
		})
	}
	return requests, nil
}
