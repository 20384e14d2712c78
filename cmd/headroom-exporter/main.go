// Command headroom-exporter reports who has which CPUs, memory and devices on
// one node, to Prometheus and to Headroom's aggregator.
package main

import (
	"os"
	"runtime"

	"github.com/headroom/headroom/cmd/internal/cli"
)

func main() {
	// The work fits in one thread. Go's caches and collectors for each of 256
	// CPUs would double the resident size, and wake CPUs that pods own.
	runtime.GOMAXPROCS(1)
	os.Exit(cli.Run(rootCommand()))
}
