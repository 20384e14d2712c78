package main

import (
	"testing"

	"github.com/headroom/headroom/cmd/internal/reference"
	"github.com/headroom/headroom/internal/golden"
)

func TestReferenceIsCurrent(t *testing.T) {
	const intro = "[Inputs and outputs](cli.md) says where answers come from, how to describe a workload, and what the exit codes mean. " +
		"`headroom completion SHELL` prints completion for bash, zsh, fish or PowerShell, which also completes the names of nodes, classes and topologies."
	golden.Compare(t, "../../docs/reference/headroom.md", reference.Page(rootCommand(), intro))
}
