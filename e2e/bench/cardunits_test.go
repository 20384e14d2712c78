//go:build bench

package bench

import (
	"fmt"
	"testing"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/scrape"
)

const (
	cardMiB            = 80 << 10
	cardMemoryResource = "volcano.sh/vgpu-memory"
)

// unitIDs returns an id for each MiB of some cards, as Volcano's vGPU plugin offers them.
func unitIDs(cards int) (ids []string) {
	for card := range cards {
		for unit := range cardMiB {
			ids = append(ids, fmt.Sprintf("%s-memory-%d", gpuUUID(card), unit))
		}
	}
	return ids
}

func TestExporterWithAnIDForEachMiB(t *testing.T) {
	node := startKubelet(t)
	node.unitIDs = unitIDs(gpuCount)
	node.checkpoint()
	exporter := startExporter(t, node, "an id for each MiB", "")

	programs.Eventually(t, func() error {
		return scrape.Page(exporter.scrape(t)).Check(map[string]float64{`headroom_device_amount\{`: gpuCount * cardMiB})
	})
	timeChanges(t, node, []server{exporter}, 20)
	atMost(t, fmt.Sprintf("%d ids: peak resident MiB", len(node.unitIDs)), exporter.peakResidentMiB(t), maxResidentMiB)
}
