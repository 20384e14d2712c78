package main

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/cmd/internal/cli"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// readShapes reads the files of serve's --shape.
func readShapes(paths []string, log *slog.Logger) (shapes []*headroomv1.PlacementRequest, _ error) {
	for _, path := range paths {
		if path == "-" {
			return nil, cli.BadInput(errors.New("--shape: takes a file, and not standard input"))
		}
		data, err := readRequest(path, nil)
		if err != nil {
			return nil, cli.BadInput(fmt.Errorf("--shape: %w", err))
		}
		request, notes, err := aggregator.ParseRequest(data, path)
		if err != nil {
			return nil, cli.BadInput(fmt.Errorf("--shape: %w", err))
		}
		for _, note := range notes {
			log.Warn("reading shapes", "note", note)
		}
		shapes = append(shapes, request)
	}
	return shapes, nil
}
