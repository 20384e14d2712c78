package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// libraryPath has the image's C library, and the folders in which NVIDIA's runtime and GKE put the driver's libraries.
const libraryPath = "/lib:/usr/lib64:/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/local/nvidia/lib64"

var imageConfig = v1.Config{
	Entrypoint:   []string{"/usr/local/bin/headroom"},
	User:         "65532:65532",
	Env:          []string{"PATH=/usr/local/bin", "LD_LIBRARY_PATH=" + libraryPath},
	ExposedPorts: map[string]struct{}{"19410/tcp": {}, "19411/tcp": {}, "19412/tcp": {}},
}

// writeLayout writes one index with an image for each root. The same files always give the same digest.
func writeLayout(folder, tag string, roots []string) error {
	var index v1.ImageIndex = empty.Index
	for _, root := range roots {
		system, architecture, _ := strings.Cut(filepath.Base(root), "-")
		platform := v1.Platform{OS: system, Architecture: architecture}
		image, err := newImage(root, platform)
		if err != nil {
			return fmt.Errorf("%s: %w", root, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}

	written, err := layout.Write(folder, empty.Index)
	if err != nil {
		return err
	}
	return written.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag}))
}

func newImage(root string, platform v1.Platform) (v1.Image, error) {
	files, err := archive(os.DirFS(root))
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}

	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		Config:       imageConfig,
		RootFS:       v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// archive returns a tar file without owners or times. Its modes do not depend on the builder's umask.
func archive(root fs.FS) ([]byte, error) {
	var files bytes.Buffer
	writer := tar.NewWriter(&files)
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if path == "tmp" {
			return writer.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path, Mode: 0o1777})
		}
		if entry.IsDir() {
			return writer.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path, Mode: 0o755})
		}

		content, err := fs.ReadFile(root, path)
		if err != nil {
			return err
		}
		if err := writer.WriteHeader(&tar.Header{Name: path, Mode: 0o755, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err = writer.Write(content)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = writer.Close()
	return files.Bytes(), err
}

// push prints the reference with the digest of what it pushed.
func push(folder, reference string, out io.Writer) error {
	target, err := name.ParseReference(reference)
	if err != nil {
		return err
	}
	top, err := layout.ImageIndexFromPath(folder)
	if err != nil {
		return err
	}
	manifest, err := top.IndexManifest()
	if err != nil {
		return err
	}
	digest := manifest.Manifests[0].Digest
	index, err := top.ImageIndex(digest)
	if err != nil {
		return err
	}

	if err := remote.WriteIndex(target, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s@%s\n", reference, digest)
	return err
}
