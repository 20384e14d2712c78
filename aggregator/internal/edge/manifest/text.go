package manifest

import (
	"io"

	"github.com/headroom/headroom/internal/textfile"
)

// The limits of a file, as docs/reference/cli.md states them.
const (
	maxFileBytes   = 4 << 30
	maxYAMLBytes   = 256 << 20
	maxObjectBytes = 32 << 20
	maxValues      = 1_000_000
	maxDepth       = 100

	tooDeep = "nested deeper than the limit of 100 levels"
	useJSON = "a long list must be JSON, as from 'kubectl get -o json'"
)

// readWholeText reads a file that is not JSON, and so cannot be streamed.
func readWholeText(decoded io.Reader, source string) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(decoded, maxYAMLBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxYAMLBytes {
		return nil, &Error{Place: source, Problem: "larger than the limit of 256 MiB for a file that is not JSON; " + useJSON}
	}
	text, err = textfile.Normalize(text)
	if err != nil {
		return nil, &Error{Place: source, Problem: err.Error()}
	}
	return text, nil
}

// cappedReader fails once r has given more bytes than a file may have.
type cappedReader struct {
	r      io.Reader
	source string
	left   int64
}

func (c *cappedReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.left -= int64(n)
	if c.left < 0 {
		return 0, &Error{Place: c.source, Problem: "larger than the limit of 4 GiB for an object file; split it"}
	}
	return n, err
}
