package message

import (
	"fmt"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/aggregator/internal/service/past"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/figure"
)

const (
	sampleHistoryWarning = "this has sample data, which describes no real machine"
	// maxNamedInWarning is how many gaps or nodes one warning names.
	maxNamedInWarning = 5
)

// HistoryWarnings returns a sentence for each warning, without repeats.
func HistoryWarnings(warnings []past.Warning) (sentences []string) {
	for _, warning := range warnings {
		sentence := historyWarning(warning)
		if !slices.Contains(sentences, sentence) {
			sentences = append(sentences, sentence)
		}
	}
	return sentences
}

func historyWarning(warning past.Warning) string {
	switch w := warning.(type) {
	case past.MayHaveExpired:
		return "what ended before " + input.Stamp(w.Oldest) + " may have expired"
	case past.BeforeHistory:
		if w.Begins.IsZero() {
			return "there is no history yet; it begins when an exporter first reports, or a cluster is watched"
		}
		return "history begins at " + input.StampRoundedUp(w.Begins) + ", and nothing is known before then"
	case past.Gaps:
		var gaps []string
		for _, gap := range w.Gaps {
			gaps = append(gaps, gapText(gap))
		}
		return "history has no reports " + figure.FirstFew(gaps, maxNamedInWarning)
	case past.SilentNodes:
		return "the exporters of these nodes were silent, so their pods, CPUs and devices may have changed unseen: " + figure.FirstFew(w.Names, maxNamedInWarning)
	case past.FailingNodes:
		return "the exporters of these nodes could not read a source, so some of their pods, CPUs or devices may be missing: " + figure.FirstFew(w.Names, maxNamedInWarning)
	case past.NotWatched:
		return "the cluster was not watched at that time, so this answer lacks taints, and the nodes that have no exporter"
	case past.HoldsNotCounted:
		return "holds are not in history, so any room that they kept at that time counts as free"
	case past.UnknownNode:
		return fmt.Sprintf("the fleet has no node %.253q now; check the name", w.Name)
	case past.UnknownDevice:
		return fmt.Sprintf("no device is known by the id, UUID or PCI address %.253q; 'headroom node NAME' lists a node's devices", w.Name)
	case past.SampleData:
		return sampleHistoryWarning
	}
	panic(fmt.Sprintf("the warning %T has no sentence", warning))
}

func gapText(gap history.Gap) string {
	since := input.Stamp(gap.Start)
	until := input.Stamp(gap.End)
	if since == until {
		return "at " + since
	}
	return "from " + since + " to " + until
}
