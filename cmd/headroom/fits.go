package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/cmd/headroom/internal/render"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func fitsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fits",
		Short: "Count how many more copies of a pod would be admitted",
		Long: `Count how many more copies of a pod would be admitted, one after another, on each
node and in total, and say which resource runs out first. Give the pod as for
'headroom advise'.

Exit codes: 0 at least one copy of every pod fits, 3 some pod fits on no node,
4 some pod may fail on every node that has room for it.`,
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

// worstVerdict returns the verdict of the pod that fits least well.
func worstVerdict(fits *headroomv1.Fits) headroomv1.Verdict {
	verdict := headroomv1.Verdict_VERDICT_FITS
	for _, pod := range fits.Pods {
		if pod.Count > 0 {
			continue
		}
		if pod.Possible == 0 {
			return headroomv1.Verdict_VERDICT_NO_FIT
		}
		verdict = headroomv1.Verdict_VERDICT_MAY_FAIL
	}
	return verdict
}
