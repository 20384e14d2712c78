package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/headroom/headroom/cmd/internal/cli"
)

func captureCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "capture",
		Short: "Save the node's state as the exporter reads it, for a bug report or for offline advice",
		Long: `Write exactly what the exporter reads as a tar.gz archive, with no environment
variables or secrets. The archive is called a capture. Both headroom and
headroom-exporter read a capture with --from.`,
		Example: `  # Save this node
  headroom-exporter capture -o node.tar.gz

  # Replace the names in a capture before sharing it
  headroom-exporter capture --from node.tar.gz --anonymize -o shared.tar.gz

  # Fetch a capture from another host
  ssh node7 sudo headroom-exporter capture > node7.tar.gz`,
		Args: cobra.NoArgs,
	}
	openNode := nodeFlags(cmd)
	// The flag is not called --output, since HEADROOM_OUTPUT sets the output format of the headroom command.
	path := cmd.Flags().StringP("output-file", "o", "-", "write the capture to this `file`; - is standard output")
	anonymize := cmd.Flags().Bool("anonymize", false, "replace every name and word in the capture that is not known to be safe to share")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "-" && term.IsTerminal(int(os.Stdout.Fd())) {
			return cli.BadInput(errors.New("a capture is binary: name a file with -o, or redirect standard output"))
		}
		node, err := openNode()
		if err != nil {
			return markBadInput(err)
		}
		defer node.Close()
		// The whole archive is built first, so that a failed capture does not replace a good one.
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

// saveCapture replaces a plain file in one step, so that a full disk leaves the
// earlier capture whole. A link, pipe or device is written through.
func saveCapture(path string, archive []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return cli.BadInput(fmt.Errorf("--output-file: %w", err))
		}
		_, err = file.Write(archive)
		return cmp.Or(err, file.Close())
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".capture-*")
	if err != nil {
		return cli.BadInput(fmt.Errorf("--output-file: cannot create %s: %w", path, cmp.Or(errors.Unwrap(err), err)))
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(archive)
	err = cmp.Or(err, draft.Close())
	if err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
