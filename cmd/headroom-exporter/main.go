// Command headroom-exporter reports who has which CPUs, memory and devices on
// one node, to Prometheus and to Headroom's aggregator.
package main

import (
	"os"

	"github.com/headroom/headroom/cmd/internal/cli"
)

func main() {
	shrinkRuntime()
	os.Exit(cli.Run(rootCommand()))
}
