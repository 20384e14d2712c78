package main

import (
	"bufio"
	"debug/buildinfo"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/CycloneDX/cyclonedx-go"
)

// writeSBOM lists the Go modules that are linked into some programs, and Go's standard library.
// moreModules has a line MODULE@VERSION for each module of a program that is not among those.
func writeSBOM(version string, programs []string, moreModules io.Reader, out io.Writer) error {
	byURL := map[string]cyclonedx.Component{}
	add := func(module, version string) {
		url := "pkg:golang/" + module + "@" + version
		byURL[url] = cyclonedx.Component{Type: cyclonedx.ComponentTypeLibrary, Name: module, Version: version, PackageURL: url, BOMRef: url}
	}
	for _, program := range programs {
		info, err := buildinfo.ReadFile(program)
		if err != nil {
			return err
		}
		add("stdlib", info.GoVersion)
		for _, module := range info.Deps {
			add(module.Path, module.Version)
		}
	}
	lines := bufio.NewScanner(moreModules)
	for lines.Scan() {
		module, version, _ := strings.Cut(lines.Text(), "@")
		add(module, version)
	}
	if err := lines.Err(); err != nil {
		return err
	}

	var components []cyclonedx.Component
	for _, url := range slices.Sorted(maps.Keys(byURL)) {
		components = append(components, byURL[url])
	}
	bom := cyclonedx.NewBOM()
	bom.Metadata = &cyclonedx.Metadata{Component: &cyclonedx.Component{Type: cyclonedx.ComponentTypeApplication, Name: "headroom", Version: version}}
	bom.Components = &components
	return cyclonedx.NewBOMEncoder(out, cyclonedx.BOMFileFormatJSON).SetPretty(true).Encode(bom)
}
