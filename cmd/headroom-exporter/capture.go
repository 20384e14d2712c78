package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/headroom/headroom/cmd/internal/cli"
)

func captureCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "capture",
		Short: "Save what the exporter reads, for a bug report or offline advice",
		Long: `Write exactly what the exporter reads as a tar.gz archive, with no environment
variables or secrets. Both of Headroom's programs read it with --from.`,
		Example: `  # Save this node
  headroom-exporter capture -o node.tar.gz

  # Replace the names in a capture before sharing it
  headroom-exporter capture --from node.tar.gz --anonymize -o shared.tar.gz

  # Fetch a capture from another host
  ssh node7 sudo headroom-exporter capture > node7.tar.gz`,
		Args: cobra.NoArgs,
	}
	openNode := nodeFlags(cmd)
	// Not --output: HEADROOM_OUTPUT is the other program's format.
	path := cmd.Flags().StringP("output-file", "o", "-", "write to this `file`; - is standard output")
	anonymize := cmd.Flags().Bool("anonymize", false, "replace the names of the node, namespaces, pods and containers")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "-" && term.IsTerminal(int(os.Stdout.Fd())) {
			return cli.BadInput(errors.New("a capture is binary: name a file with -o, or redirect standard output"))
		}
		node, err := openNode()
		if err != nil {
			return markBadInput(err)
		}
		defer node.Close()
		// Made whole first, so that a failed capture does not replace a good one.
		var archive bytes.Buffer
		if err := node.WriteCapture(cmd.Context(), &archive, *anonymize); err != nil {
			return markBadInput(err)
		}
		if *path == "-" {
			_, err := archive.WriteTo(cmd.OutOrStdout())
			return err
		}
		return saveCapture(*path, archive.Bytes())
	}
	return cmd
}

func saveCapture(path string, archive []byte) error {
	err := os.WriteFile(path, archive, 0o600)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Op == "open" {
		return cli.BadInput(fmt.Errorf("--output-file: %w", err))
	}
	return err
}
