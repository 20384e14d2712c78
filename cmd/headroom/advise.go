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

The workload is a file (Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, Job,
CronJob, JobSet, LeaderWorkerSet, PodGroup, ResourceClaim, its template or
PlacementRequest), or flags for one container whose requests equal its limits.

A gang is placed whole or not at all, as near together as the network allows.
-o hostfile and -o affinity give its nodes to a launcher or to a pod's spec.

Exit codes: 0 fits, 3 no fit, 4 may fail.`,
		Example: `  headroom advise -f deployment.yaml
  headroom advise --cpus 8 --memory 32Gi --device nvidia.com/gpu=2 --align single-numa
  headroom advise --cpus 8 --memory 32Gi --class gpu.high.mem=2
  helm template ./chart | headroom advise -f - -o json

  # Place 16 pods in one block, and hand their nodes to MPI
  headroom advise --cpus 8 --memory 32Gi --count 16 --require-level block -o hostfile

  # Walk through one node's decision, from a capture of it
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
		if forLauncher && (len(request.Gangs) == 0 || len(request.Pods) > 0) {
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

// printForLauncher keeps standard output to what a program can use, which without a fit is nothing.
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

func fitsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fits",
		Short: "Count how many more of a pod would be admitted",
		Long: `Count how many more of a pod would be admitted, one after another, on each node
and in all, and say what runs out first. The pod is given as for 'headroom advise'.

Exit codes: 0 at least one of every pod fits, 3 some pod has no room, 4 some pod
has only room that may fail.`,
		Example: `  headroom fits -f pod.yaml
  headroom fits --cpus 16 --memory 64Gi --hugepages 1Gi=8Gi
  headroom fits -f pod.yaml --candidates worker-1,worker-2 -o json`,
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var flags requestFlags
	q := newQuery(cmd, func(q *query, _ []string) error {
		request, notes, err := flags.build(cmd, q)
		if err != nil {
			return err
		}
		fleet, err := q.open(cmd)
		if err != nil {
			return err
		}
		fits, err := fleet.CountFits(cmd.Context(), request)
		if err != nil {
			return err
		}
		fits.Warnings = slices.Concat(notes, fits.Warnings)
		if err := q.print(cmd, fits, func(style render.Style) string { return style.Fits(fits) }); err != nil {
			return err
		}
		return exitFor(worstVerdict(fits))
	}).withAt(cmd)
	flags.register(cmd, q)
	return cmd
}

func worstVerdict(fits *headroomv1.Fits) headroomv1.Verdict {
	verdict := headroomv1.Verdict_VERDICT_FITS
	for _, pod := range fits.Pods {
		switch {
		case pod.Count > 0:
		case pod.Possible > 0:
			verdict = headroomv1.Verdict_VERDICT_MAY_FAIL
		default:
			return headroomv1.Verdict_VERDICT_NO_FIT
		}
	}
	return verdict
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
