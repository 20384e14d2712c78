package main

import (
	"os"
	"runtime"
	"syscall"

	"github.com/headroom/headroom/cmd/internal/cli"
)

// fewProcessors is as many as cost no memory to speak of.
const fewProcessors = 8

// shrinkRuntime fits Go to an agent that runs on every node. The work needs
// one thread, and more would wake CPUs that pods own.
func shrinkRuntime() {
	// Before main, Go has set up each processor and never frees that: 10 MiB
	// for 256. Only starting afresh undoes it. If that fails, the cost stays.
	if runtime.GOMAXPROCS(1) > fewProcessors {
		if self, err := os.Executable(); err == nil && os.Setenv("GOMAXPROCS", "1") == nil {
			_ = syscall.Exec(self, os.Args, os.Environ())
		}
	}
	cli.PreferGCPercent(50)
}
