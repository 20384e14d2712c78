package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func classesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "classes [NAME]",
		Short: "Show how many devices of each class are allocated, free and usable",
		Long: `Show how many devices of each class are allocated, free and usable. A class is a
named set of devices. Every resource name, such as nvidia.com/gpu, is a class too.
With a NAME, show that class by node and by namespace.

A free device is usable if a pod that requests the device, one core and 1Gi of
memory could start. --cpus and --memory change those two amounts.`,
		Example: `  headroom classes
  headroom classes gpu.high.mem
  headroom classes --cpus 12 --memory 96Gi
  kubectl get nodes,pods,resourceslices,resourceclaims,deviceclasses -A -o json | headroom classes --from -`,
		Args: cobra.MaximumNArgs(1),
	}
	acceptNamespaceFlags(cmd)
	companion := &headroomv1.Companion{}
	cmd.Flags().StringVar(&companion.Cpu, "cpus", "", "count a device as usable only if a pod could also get this `amount` of CPU (default one core)")
	cmd.Flags().StringVar(&companion.Memory, "memory", "",
		"count a device as usable only if a pod could also get this `amount` of memory (default 1Gi)")
	kind := cmd.Flags().String("kind", "", "`kind` of the class, if several classes have the same name: ResourceClass, DeviceClass or Resource")
	q := newQuery(cmd, func(q *query, args []string) error {
		// The amounts are checked in the same way as those of a pod.
		amounts := podFlags{cpus: companion.GetCpu(), memory: companion.GetMemory()}
		if _, err := amounts.fill(&headroomv1.PodSpec{}); err != nil {
			return cli.BadInput(err)
		}
		kindWithoutName := *kind != "" && len(args) == 0
		emptyName := len(args) == 1 && args[0] == ""
		if kindWithoutName || emptyName {
			return cli.BadInput(errors.New("give the name of a class, as 'headroom classes' lists them"))
		}
		if len(args) == 0 {
			request := &headroomv1.ListClassesRequest{Companion: companion, At: q.at}
			return callAndPrint(cmd, q, service.ListClasses, request, render.Style.Classes)
		}
		request := &headroomv1.GetClassRequest{
			Name:      args[0],
			Kind:      *kind,
			Companion: companion,
			At:        q.at,
		}
		return callAndPrint(cmd, q, service.GetClass, request, render.Style.Class)
	}).withAt(cmd)
	cmd.ValidArgsFunction = q.completion(func(ctx context.Context, fleet service) (names []string) {
		list, _ := fleet.ListClasses(ctx, &headroomv1.ListClassesRequest{}) // A shell has no place to show an error.
		for _, class := range list.GetClasses() {
			names = append(names, class.GetName())
		}
		return names
	})
	return cmd
}
