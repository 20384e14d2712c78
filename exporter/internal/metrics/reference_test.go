package metrics

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headroom/headroom/internal/golden"
)

const referenceIntro = `# Exporter metrics

<!-- Generated from exporter/internal/metrics by make docs. -->

[Running the exporter](exporter.md) has example queries and a scrape configuration.

- **Unknown is never zero.** What a failed source would have told is in 'state="unknown"', or its series is left out.
- 'numa_node' is an id, a list such as '0,1' for what spans NUMA nodes, or 'unknown'.
- An *owner* is named by 'namespace', 'pod' and 'container'. The first two are empty outside Kubernetes, and 'container' is empty for what a pod holds as a whole. By default only owners of exclusive CPUs or devices have series with these labels, [within a budget](exporter.md#series-for-owners). Totals count every owner.
- 'estimated="true"' sums the pods whose figures come from their cgroups, for lack of a Pod object, and those in which the request of a finished init container may hide those of the others.
- 'unit' is 'core', 'byte', 'integer' or 'ratio' (0 to 1).
- Names that end in '_total' are counters and all others are gauges. An '_info' metric is always 1.
- 'headroom_push_*' needs '--aggregator'. A serving exporter also shows the usual 'process_*' metrics of itself.
`

func TestReferenceIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(referenceIntro, "'", "`"))
	for _, section := range sections {
		fmt.Fprintf(&page, "\n## %s\n\n| Metric | Labels | Meaning |\n|---|---|---|\n", section.title)
		for _, f := range section.families {
			labels := ""
			if len(f.labels) > 0 {
				labels = "`" + strings.Join(f.labels, "`, `") + "`"
			}
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", f.name, labels, f.help)
		}
	}
	golden.Compare(t, "../../../docs/reference/exporter-metrics.md", page.String())
}
