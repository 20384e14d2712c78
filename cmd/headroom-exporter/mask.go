package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

// maskCommand is run only by the chart's init container, so the help leaves it out.
//
// The chart masks each folder and file in the kubelet's root that holds secrets, by mounting an empty one over it.
// Those paths differ between distributions, and a container cannot start if a mount's target is missing on a read-only
// volume. So each of the chart's mounts targets a path in a folder of links. This command makes that path a link to the
// node's folder or file if the node has one, and an empty placeholder otherwise.
func maskCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    "link-masked-paths",
		Short:  "Link to each path in the kubelet's root that is masked in the exporter's container",
		Hidden: true,
		Args:   cobra.NoArgs,
	}
	targets := cmd.Flags().String("targets", "", "the kubelet's root `folder`, which the links point into")
	links := cmd.Flags().String("links", "", "`folder` to create the links in")
	folders := cmd.Flags().StringSlice("folders", nil, "`names` of the folders to mask")
	files := cmd.Flags().StringSlice("files", nil, "`names` of the files to mask")
	emptyFile := cmd.Flags().String("empty-file", "", "`path` for an empty file, which the chart mounts over the files of --files")

	cmd.RunE = func(*cobra.Command, []string) error {
		// The init container runs again after the node has restarted.
		if err := os.RemoveAll(*links); err != nil {
			return err
		}
		if err := os.MkdirAll(*links, 0o755); err != nil {
			return err
		}

		errs := []error{os.WriteFile(*emptyFile, nil, 0o644)}
		for _, name := range *folders {
			errs = append(errs, linkIfThere(filepath.Join(*targets, name), filepath.Join(*links, name), fs.ModeDir))
		}
		for _, name := range *files {
			errs = append(errs, linkIfThere(filepath.Join(*targets, name), filepath.Join(*links, name), 0))
		}
		return errors.Join(errs...)
	}
	return cmd
}

// linkIfThere links to a target of a type. For any other target, it makes an empty folder or file in place of the link.
func linkIfThere(target, link string, fileType fs.FileMode) error {
	info, err := os.Lstat(target)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case err == nil && info.Mode().Type() == fileType:
		return os.Symlink(target, link)
	case fileType.IsDir():
		return os.Mkdir(link, 0o755)
	}
	return os.WriteFile(link, nil, 0o644)
}
