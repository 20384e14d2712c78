package main

import (
	"os"
	"runtime"
	"syscall"

	"github.com/headroom/headroom/cmd/internal/cli"
)

// fewProcessors is the highest GOMAXPROCS whose memory cost is too small to matter.
const fewProcessors = 8

// shrinkRuntime fits Go to an agent that runs on every node. The work needs
// one thread, and more would wake CPUs that pods own.
func shrinkRuntime() {
	// Before main runs, Go sets up each processor and never frees that memory, which is 10 MiB for 256 processors.
	previous := runtime.GOMAXPROCS(1)
	if previous > fewProcessors {
		restartWithOneProcessor()
	}
	cli.PreferGCPercent(40)
}

// restartWithOneProcessor replaces this process with a new one. If that fails, the exporter goes on with more memory.
func restartWithOneProcessor() {
	self, err := os.Executable()
	if err != nil {
		return
	}
	if err := os.Setenv("GOMAXPROCS", "1"); err != nil {
		return
	}
	_ = syscall.Exec(self, os.Args, os.Environ())
}
