package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func adviseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "advise",
		Short: "Say where a workload would start, or why it would not",
		Long: `Say where the scheduler and the kubelets would start a workload, down to the
CPUs and devices, or why they would not. Nothing is created or changed.

Give the workload as a file with -f, or describe one container with flags such as
--cpus and --memory. That container's requests equal its limits.
A file may hold Kubernetes's own workloads, JobSets, LeaderWorkerSets, ResourceClaims
or a PlacementRequest. It may also hold the workloads of KubeRay, Kubeflow, Volcano,
KServe, Spark, KubeVirt, AppWrapper, Argo Rollouts and Kueue, and any kind that a
WorkloadKind describes.

A gang is a group of pods that must all start together. Its pods are placed as near
each other as the network allows. -o hostfile prints the gang's nodes for an MPI
launcher, and -o affinity prints them as node affinity for a pod's spec.

Exit codes: 0 fits, 3 no fit, 4 may fail.`,
		Example: `  headroom advise -f deployment.yaml
  headroom advise --cpus 8 --memory 32Gi --device nvidia.com/gpu=2 --align single-numa
  headroom advise --cpus 8 --memory 32Gi --class gpu.high.mem=2
  helm template ./chart | headroom advise -f - -o json

  # Place 16 pods in one block, and hand their nodes to MPI
  headroom advise --cpus 8 --memory 32Gi --count 16 --require-level block -o hostfile

  # Explain one node's decision step by step, from a capture of that node
  headroom advise -f pod.yaml --from worker-1.tar.gz --explain worker-1`,
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var flags requestFlags
	q := newQuery(cmd, func(q *query, _ []string) error {
		request, notes, err := flags.build(cmd, q)
		if err != nil {
			return err
		}
		forLauncher := q.format.value == "hostfile" || q.format.value == "affinity"
		onlyGangs := len(request.Gangs) > 0 && len(request.Pods) == 0
		if forLauncher && !onlyGangs {
			return cli.BadInput(fmt.Errorf("-o %s is for gangs alone; --gang makes one of a workload", q.format.value))
		}
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		advice, err := fleet.Advise(cmd.Context(), request)
		if err != nil {
			return err
		}
		advice.Warnings = slices.Concat(notes, advice.Warnings)
		if forLauncher {
			err = printForLauncher(cmd, advice, q.format.value)
		} else {
			err = q.print(cmd, advice, func(style render.Style) string { return style.Advice(advice) })
		}
		return cmp.Or(err, exitFor(advice.Verdict))
	}, "hostfile", "affinity").withAt(cmd)
	flags.register(cmd, q)
	flags.registerRanking(cmd, q)
	return cmd
}

// printForLauncher prints a hostfile or an affinity. A program reads standard output, so doubts and warnings
// go to standard error, and standard output stays empty when the gang does not fit.
func printForLauncher(cmd *cobra.Command, advice *headroomv1.Advice, format string) (err error) {
	if advice.Verdict == headroomv1.Verdict_VERDICT_NO_FIT {
		cmd.PrintErr(render.Style{}.Advice(advice))
		return nil
	}
	var text string
	if format == "affinity" {
		text = render.Affinity(advice.Gangs)
	} else {
		text, err = render.Hostfile(advice.Gangs)
		if err != nil {
			return cli.BadInput(err)
		}
	}
	for _, doubt := range render.Doubts(advice.Placements) {
		cmd.PrintErrln("may fail:", render.Safe(doubt))
	}
	for _, warning := range advice.Warnings {
		cmd.PrintErrln("warning:", render.Safe(warning))
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), text)
	return err
}

func exitFor(verdict headroomv1.Verdict) error {
	switch verdict {
	case headroomv1.Verdict_VERDICT_FITS:
		return nil
	case headroomv1.Verdict_VERDICT_NO_FIT:
		return cli.Exit(cli.ExitNoFit)
	default:
		return cli.Exit(cli.ExitMayFail)
	}
}
