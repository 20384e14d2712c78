package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/cmd/headroom/internal/load"
	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// objectKinds gives the kinds that each word stands for, in the order in which a name is looked up.
var objectKinds = map[string][]string{
	"class":         {"ResourceClass", "DeviceClass"},
	"resourceclass": {"ResourceClass"},
	"deviceclass":   {"DeviceClass"},
	"pool":          {"ResourcePool"},
	"resourcepool":  {"ResourcePool"},
	"topology":      {"Topology"},
}

// kindsOf also takes plurals.
func kindsOf(word string) ([]string, error) {
	lower := strings.ToLower(word)
	for _, singular := range []string{lower, strings.TrimSuffix(lower, "s"), strings.TrimSuffix(lower, "es"), strings.Replace(lower, "ies", "y", 1)} {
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

// ofFirstKind asks about each kind until one has the object.
func ofFirstKind[T any](kinds []string, ask func(kind string) (*T, error)) (*T, error) {
	var first error
	for _, kind := range kinds {
		found, err := ask(kind)
		if status.Code(err) != codes.NotFound {
			return found, err
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create or change classes, pools and topologies",
		Long: `Create or change the ResourceClasses, DeviceClasses, ResourcePools and Topologies in a file.
Each file is applied whole or not at all, and each change makes a new revision.`,
		Example: `  headroom apply -f classes.yaml

  # See which devices a class would match, on a server or in files
  headroom apply -f classes.yaml --dry-run
  headroom apply -f classes.yaml --dry-run --from worker-1.tar.gz`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	files := cmd.Flags().StringArrayP("filename", "f", nil, "YAML or JSON `file` to apply; repeatable, - for standard input")
	dryRun := cmd.Flags().Bool("dry-run", false, "change nothing, and list the devices that each class would match")
	newQuery(cmd, func(q *query, _ []string) error {
		requests, err := applyRequests(cmd, *files, *dryRun, q.files.paths)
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
		// What the files before a bad one did is still told.
		return cmp.Or(q.print(cmd, all, func(style render.Style) string { return style.Applied(all, *dryRun) }), err)
	})
	return cmd
}

func applyRequests(cmd *cobra.Command, files []string, dryRun bool, from []string) (requests []*headroomv1.ApplyRequest, _ error) {
	switch inputs := slices.Concat(files, from); {
	case len(files) == 0:
		return nil, errors.New("give the file to apply with -f")
	case len(from) > 0 && !dryRun:
		return nil, errors.New("--from has nowhere to store objects, so it needs --dry-run")
	case slices.Contains(inputs[slices.Index(inputs, "-")+1:], "-"):
		return nil, errors.New("standard input can be read only once; put one of the inputs in a file")
	}
	for _, path := range files {
		data, err := readRequest(path, cmd.InOrStdin())
		if err != nil {
			return nil, fmt.Errorf("-f: %w", err)
		}
		requests = append(requests, &headroomv1.ApplyRequest{Manifest: data, DryRun: dryRun, FileName: strings.ToValidUTF8(load.Name(path), "?")})
	}
	return requests, nil
}

func getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get KIND [NAME]",
		Short: "Show the definitions of classes, pools and topologies",
		Long: `Show the definitions of a kind: class, resourceclass, deviceclass, pool or topology.
With -o yaml or -o json they come out as 'headroom apply' takes them.`,
		Example: `  headroom get classes
  headroom get class gpu.high.mem -o yaml
  headroom get class gpu.high.mem --revisions

  # Let pods really ask for a class of DRA devices
  headroom get class gpu.high.mem -o deviceclass | kubectl apply -f -`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeKind,
	}
	revision := cmd.Flags().Int64("revision", 0, "show the object as it was at this `revision`")
	history := cmd.Flags().Bool("revisions", false, "list every revision of the object, even of a deleted one")
	newQuery(cmd, func(q *query, args []string) error {
		kinds, err := kindsOf(args[0])
		exporting := q.format.value == "deviceclass"
		past := *history || *revision != 0
		switch {
		case err != nil:
			return err
		case (len(args) == 1 || args[1] == "") && (exporting || past):
			return cli.BadInput(errors.New("give the name of an object too"))
		case exporting && (past || !strings.HasSuffix(kinds[0], "Class")):
			return cli.BadInput(errors.New("-o deviceclass is for a class as it is now"))
		}
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		if exporting {
			return exportDeviceClass(cmd, fleet, args[1])
		}
		objects, err := getObjects(cmd.Context(), fleet, kinds, strings.Join(args[1:], ""), *revision, *history)
		if err != nil {
			return err
		}
		return q.print(cmd, render.Manifests(objects, len(args) == 1 || *history), func(style render.Style) string { return style.Objects(objects) })
	}, "deviceclass")
	return cmd
}

func getObjects(ctx context.Context, fleet service, kinds []string, name string, revision int64, history bool) ([]*headroomv1.Object, error) {
	switch {
	case name == "":
		list, err := fleet.ListObjects(ctx, &headroomv1.ListObjectsRequest{})
		return slices.DeleteFunc(list.GetObjects(), func(o *headroomv1.Object) bool { return !slices.Contains(kinds, o.GetKind()) }), err
	case history:
		list, err := ofFirstKind(kinds, func(kind string) (*headroomv1.ListRevisionsResponse, error) {
			return fleet.ListRevisions(ctx, &headroomv1.ListRevisionsRequest{Kind: kind, Name: name})
		})
		return list.GetRevisions(), err
	}
	object, err := ofFirstKind(kinds, func(kind string) (*headroomv1.Object, error) {
		return fleet.GetObject(ctx, &headroomv1.GetObjectRequest{Kind: kind, Name: name, Revision: revision})
	})
	if err == nil && object.GetManifest() == nil {
		err = cli.BadInput(fmt.Errorf("revision %d is the one that deleted %s", revision, name))
	}
	return []*headroomv1.Object{object}, err
}

func exportDeviceClass(cmd *cobra.Command, fleet service, name string) error {
	exported, err := fleet.ExportDeviceClass(cmd.Context(), &headroomv1.ExportDeviceClassRequest{Name: name})
	if err != nil {
		return err
	}
	for _, warning := range exported.GetWarnings() {
		cmd.PrintErrln("warning:", render.Safe(warning))
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), render.SafeLines(exported.GetManifest()))
	return err
}

func deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete KIND NAME...",
		Short: "Delete classes, pools, topologies or nodes, keeping their history",
		Long: `Delete classes, pools or topologies, keeping their revisions.

The kind node takes a node that is gone for good out of the fleet. History keeps
it, and it comes back if its exporter reports again. A node of a watched cluster
leaves when its Node is deleted there.`,
		Example: "  headroom delete class gpu.high.mem\n  headroom delete pool licences\n  headroom delete node worker-1",
		Args:    cobra.MinimumNArgs(2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			words, directive := completeKind(cmd, args, prefix)
			if len(args) == 0 {
				words = append(words, "node")
			}
			return words, directive
		},
	}
	newQuery(cmd, func(q *query, args []string) error {
		if strings.EqualFold(args[0], "node") || strings.EqualFold(args[0], "nodes") {
			return deleteNodes(cmd, q, args[1:])
		}
		kinds, err := kindsOf(args[0])
		if err != nil {
			return fmt.Errorf("%w, nor node", err)
		}
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		deleted := &headroomv1.ListObjectsResponse{}
		for _, name := range args[1:] {
			var last *headroomv1.Object
			last, err = ofFirstKind(kinds, func(kind string) (*headroomv1.Object, error) {
				return fleet.DeleteObject(cmd.Context(), &headroomv1.DeleteObjectRequest{Kind: kind, Name: name})
			})
			if err != nil {
				break
			}
			deleted.Objects = append(deleted.Objects, last)
		}
		if len(deleted.GetObjects()) == 0 {
			return err
		}
		return cmp.Or(q.print(cmd, deleted, func(style render.Style) string { return style.Objects(deleted.GetObjects()) }), err)
	})
	return cmd
}
