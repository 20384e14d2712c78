// Command release packs built programs into an OCI image, pushes that image, and lists what the programs are made of.
// The Makefile runs it. It is a module of its own, so that Headroom does not depend on its libraries.
package main

import (
	"errors"
	"fmt"
	"os"
)

const usage = `usage:
  release image LAYOUT TAG ROOT...    write an OCI layout; each ROOT is a folder named OS-ARCH, with the image's files
  release push LAYOUT REFERENCE       push the layout, with the credentials of 'docker login'
  release sbom VERSION PROGRAM...     print a CycloneDX bill of materials; standard input has more MODULE@VERSION lines`

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) > 3 && args[0] == "image":
		return writeLayout(args[1], args[2], args[3:])
	case len(args) == 3 && args[0] == "push":
		return push(args[1], args[2], os.Stdout)
	case len(args) > 2 && args[0] == "sbom":
		return writeSBOM(args[1], args[2:], os.Stdin, os.Stdout)
	}
	return errors.New(usage)
}
