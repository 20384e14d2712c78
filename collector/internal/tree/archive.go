package tree

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/headroom/headroom/collector/internal/source"
)

const (
	maxBytes  = 512 << 20
	blockSize = 512 // What an entry costs in a tar file, and about what it costs here.
)

// ErrNotArchive says that a stream is no tar file, compressed or not.
var ErrNotArchive = errors.New("not a tar or tar.gz archive")

var errTooLarge = fmt.Errorf("%w of %d MiB for an unpacked capture", source.ErrLimit, maxBytes>>20)

// Unpack reads a tar or tar.gz stream into memory.
func Unpack(stream io.Reader) (*Memory, error) {
	input := bufio.NewReader(stream)
	if magic, _ := input.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(input)
		if err != nil {
			return nil, damaged(err)
		}
		input = bufio.NewReader(unzipped)
	}
	const magicAt = 257
	head, err := input.Peek(magicAt + len("ustar"))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, damaged(err)
	}
	if err != nil || string(head[magicAt:]) != "ustar" {
		return nil, ErrNotArchive
	}
	limited := &io.LimitedReader{R: input, N: maxBytes + 1}
	files, err := unpackTar(limited)
	if err == nil {
		_, err = io.Copy(io.Discard, limited) // gzip checks its sum only at the very end.
		err = damaged(err)
	}
	if limited.N == 0 {
		return nil, errTooLarge
	}
	return files, err
}

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the archive is cut short or damaged: %w", err)
}

func unpackTar(input *io.LimitedReader) (*Memory, error) {
	files := NewMemory()
	archive := tar.NewReader(input)
	room := int64(maxBytes)
	for {
		before := input.N
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// archive/tar takes a cut between two entries for the end.
			if before-input.N < 2*blockSize {
				return nil, damaged(io.ErrUnexpectedEOF)
			}
			return files, nil
		}
		if err != nil {
			return nil, damaged(err)
		}
		if header.Size > room {
			return nil, fmt.Errorf("%.200q: %w", header.Name, errTooLarge)
		}
		var mode fs.FileMode
		var data []byte
		switch header.Typeflag {
		case tar.TypeDir:
			mode = fs.ModeDir
		case tar.TypeSymlink:
			mode = fs.ModeSymlink
			data = []byte(header.Linkname)
		case tar.TypeLink:
			original, err := files.find("link", path.Clean(header.Linkname), false)
			if err != nil {
				return nil, fmt.Errorf("%.200q: %w", header.Name, err)
			}
			mode = original.mode
			data = original.data
		case tar.TypeReg, tar.TypeGNUSparse:
			data = make([]byte, header.Size)
			if _, err := io.ReadFull(archive, data); err != nil {
				return nil, fmt.Errorf("%.200q: %w", header.Name, damaged(err))
			}
		default:
			continue
		}
		made, err := files.Put(path.Clean(strings.ToValidUTF8(header.Name, "?")), mode, data)
		if err != nil {
			return nil, err
		}
		room -= header.Size + int64(made)*blockSize
		if room < 0 {
			return nil, errTooLarge
		}
	}
}

// Pack writes the tree as a tar.gz that holds no times and no user names.
func (m *Memory) Pack(w io.Writer) error {
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	err := m.Walk(func(name string, mode fs.FileMode, data []byte) error {
		switch mode {
		case fs.ModeDir:
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
		case fs.ModeSymlink:
			return archive.WriteHeader(&tar.Header{
				Typeflag: tar.TypeSymlink,
				Name:     name,
				Linkname: string(data),
				Mode:     0o777,
			})
		}
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o644}); err != nil {
			return err
		}
		_, err := archive.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return zipped.Close()
}
