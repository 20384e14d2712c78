package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get KIND [NAME]",
		Short: "Show the definitions of classes, pools, topologies and workload kinds",
		Long: `Show the definitions of a kind: class, resourceclass, deviceclass, pool, topology or
workloadkind.
With -o yaml or -o json, the output can be given to 'headroom apply'.`,
		Example: `  headroom get classes
  headroom get class gpu.high.mem -o yaml
  headroom get class gpu.high.mem --revisions

  # Create a DeviceClass from a class of DRA devices, so that pods can request the class
  headroom get class gpu.high.mem -o deviceclass | kubectl apply -f -`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeKind,
	}
	acceptNamespaceFlags(cmd)
	revision := cmd.Flags().Int64("revision", 0, "show the object as it was at this `revision`")
	history := cmd.Flags().Bool("revisions", false, "list every revision of the object, even if the object was deleted")
	newQuery(cmd, func(q *query, args []string) error {
		kinds, err := kindsOf(args[0])
		if err != nil {
			return err
		}
		name := ""
		if len(args) == 2 {
			name = args[1]
		}
		exporting := q.format.value == "deviceclass"
		past := *history || *revision != 0
		needsName := exporting || past
		isCurrentClass := !past && strings.HasSuffix(kinds[0], "Class")
		switch {
		case needsName && name == "":
			return cli.BadInput(errors.New("give the name of an object too"))
		case exporting && !isCurrentClass:
			return cli.BadInput(errors.New("-o deviceclass is for a class as it is now"))
		}
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		if exporting {
			return exportDeviceClass(cmd, fleet, name)
		}
		objects, err := getObjects(cmd.Context(), fleet, kinds, name, *revision, *history)
		if err != nil {
			return err
		}
		asList := len(args) == 1 || *history
		return q.print(cmd, render.Manifests(objects, asList), func(style render.Style) string { return style.Objects(objects) })
	}, "deviceclass")
	return cmd
}

func getObjects(ctx context.Context, fleet service, kinds []string, name string, revision int64, history bool) ([]*headroomv1.Object, error) {
	switch {
	case name == "":
		list, err := fleet.ListObjects(ctx, &headroomv1.ListObjectsRequest{})
		isOtherKind := func(o *headroomv1.Object) bool { return !slices.Contains(kinds, o.GetKind()) }
		return slices.DeleteFunc(list.GetObjects(), isOtherKind), err
	case history:
		list, err := tryKinds(kinds, func(kind string) (*headroomv1.ListRevisionsResponse, error) {
			return fleet.ListRevisions(ctx, &headroomv1.ListRevisionsRequest{Kind: kind, Name: name})
		})
		return list.GetRevisions(), err
	}
	object, err := tryKinds(kinds, func(kind string) (*headroomv1.Object, error) {
		return fleet.GetObject(ctx, &headroomv1.GetObjectRequest{Kind: kind, Name: name, Revision: revision})
	})
	if err != nil {
		return nil, err
	}
	if object.GetManifest() == nil {
		return nil, cli.BadInput(fmt.Errorf("revision %d is the one that deleted %s", revision, name))
	}
	return []*headroomv1.Object{object}, nil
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
