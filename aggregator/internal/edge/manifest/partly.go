package manifest

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// This file decodes custom kinds into types that declare only the fields that bear on placement.

// decodePartly notes and returns the fields that are neither declared nor ignored.
func (r *requestReader) decodePartly(o Object, target any, ignored []string) ([]string, *Error) {
	unknown, bad := decodeChecked(o.JSON, target)
	unknown = withoutIgnored(unknown, ignored)
	r.note(o.Place, unknownNotes(unknown)...)
	return unknown, bad
}

// decodeCustom is decodePartly that returns a workload without templates. Its controller leaves running pods as they are.
func (r *requestReader) decodeCustom(o Object, target any, ignored []string) (*customWorkload, *Error) {
	unknown, bad := r.decodePartly(o, target, ignored)
	return &customWorkload{kind: o.Kind, strategy: model.OnDelete, unknownFields: unknown}, bad
}

// withoutIgnored drops the status, and the paths that end in one of the ignored names.
// A path within a container is kept, since a container's fields are all declared.
func withoutIgnored(paths, ignored []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool {
		isInContainer := strings.Contains(path, ".containers[") || strings.Contains(path, ".initContainers[")
		name := path[strings.LastIndex(path, ".")+1:]
		return path == "status" || (slices.Contains(ignored, name) && !isInContainer)
	})
}
