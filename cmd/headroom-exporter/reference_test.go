package main

import (
	"testing"

	"github.com/headroom/headroom/cmd/internal/reference"
	"github.com/headroom/headroom/internal/golden"
)

func TestReferenceIsCurrent(t *testing.T) {
	const intro = "[The exporter](exporter.md) says what it reads and which rights it needs."
	golden.Compare(t, "../../docs/reference/headroom-exporter.md", reference.Page(rootCommand(), intro))
}
